/* Plans in an injected allocator's memory, where there are no regions. */
#include "eager.h"
#include "model.h"

TEST(ANYWHERE, an_injected_allocator_serves_one_buffer_until_the_last_plan_goes) {
  gov_provider *provider = make_provider(0);
  const struct eager *eager = inject_eager(provider);
  gov_executor *executor = make_scene(provider).executor;
  EQUAL(eager->allocations, 0);
  run_all(executor);
  EQUAL(eager->allocations, 1);
  for (uint32_t bucket = SMALL; bucket <= LARGE; ++bucket) {
    EQUAL(stats(provider).live_buffers, 1);
    OK(gov_executor_evict(executor, bucket, &error));
  }
  EVENTUALLY(eager->releases == 1);
  run_all(executor);
  drop_executor(executor);
  EVENTUALLY(eager->releases == 2);
}

static void end_delay(void *unused) {
  (void)unused;
  fake()->settings->destructor_delay_ms = 0;
}

TEST(ANYWHERE, pressure_evicts_plans_in_an_injected_allocators_memory) {
  /* A real driver tells of a graph's end some time after it is destroyed. */
  if (running_on(FAKE)) {
    fake()->settings->destructor_delay_ms = 5;
    after_test(end_delay, NULL);
  }
  gov_provider *provider = make_provider(20 * MiB);
  inject_eager(provider);
  gov_executor *executor = warm_scene(provider).executor;
  deallocate(provider, allocate(provider, 8 * MiB, NULL), NULL);
  EQUAL(warm_set(executor), 0);
  run_all(executor);
}

TEST(ANYWHERE, a_closed_provider_gives_no_memory_to_a_plan) {
  gov_provider *provider = make_provider(0);
  const struct eager *eager = inject_eager(provider);
  gov_executor *executor = make_scene(provider).executor;
  OK(gov_provider_close(provider, 0, GOV_FOREVER, &error));
  REFUSED(CLOSED, NULL, gov_executor_prepare(executor, SMALL, &error));
  EQUAL(eager->allocations, 0);
}
