/* Claims that wait at a limit have a deadline, and are served in order. */
#include "scene.h"

#include <pthread.h>

struct waiter {
  pthread_t thread;
  gov_budget *budget;
  uint64_t bytes;
  _Atomic(gov_lease *) lease;
};

static void *wait_for_lease(void *self) {
  struct waiter *waiter = self;
  const gov_claim_options options = {sizeof options, GOV_CLAIM_WAIT, 20000 * MS};
  gov_lease *lease = NULL;
  OK(gov_lease_take(waiter->budget, waiter->bytes, &options, &lease, NULL, &error));
  waiter->lease = lease;
  return NULL;
}

static void finish(void *self) {
  struct waiter *waiter = self;
  pthread_join(waiter->thread, NULL);
  gov_lease_release(waiter->lease);
  free(waiter);
}

/* Returns once it is in the queue of `at`. */
static struct waiter *start_waiter(gov_budget *budget, gov_budget *at, uint64_t bytes) {
  const uint64_t before = budget_stats(at).waiters;
  struct waiter *waiter = calloc(1, sizeof *waiter);
  waiter->budget = budget;
  waiter->bytes = bytes;
  EQUAL(pthread_create(&waiter->thread, NULL, wait_for_lease, waiter), 0);
  after_test(finish, waiter);
  EVENTUALLY(budget_stats(at).waiters == before + 1);
  return waiter;
}

TEST(HOST, a_waiter_fails_at_its_deadline_and_leaves_the_queue) {
  gov_budget *root = make_budget("root", NULL, 10, 0);
  const gov_claim_options options = {sizeof options, GOV_CLAIM_WAIT, 30 * MS};
  gov_lease *lease = take_lease(root, 5);
  const uint64_t began = now_ns();
  REFUSED(OVER_BUDGET, "`root`", gov_lease_grow(lease, 6, &options, NULL, &error));
  CHECK(now_ns() - began >= 30 * MS);
  OK(try_lease(root, 5, 0));
}

TEST(HOST, waiters_are_served_in_order_even_if_a_later_one_would_fit) {
  gov_budget *root = make_budget("root", NULL, 100, 0);
  gov_budget *sure = make_budget("sure", root, 0, 10);
  gov_lease *held = take_lease(root, 80);
  const struct waiter *large = start_waiter(make_budget("a", root, 0, 0), root, 60);
  const struct waiter *small = start_waiter(make_budget("b", root, 0, 0), root, 5);
  REFUSED(OVER_BUDGET, "behind an earlier claim", try_lease(root, 1, 0));
  OK(try_lease(sure, 10, 0));
  REFUSED(OVER_BUDGET, "behind an earlier claim", try_lease(sure, 11, 0));
  OK(gov_lease_shrink(held, 50, &error));
  EVENTUALLY(large->lease != NULL);
  CHECK(small->lease == NULL);
  OK(gov_lease_shrink(held, 5, &error));
  EVENTUALLY(small->lease != NULL);
}

static atomic_bool large_served;

/* Each small thread always has a buffer or is about to, so the pages are never all free by luck. */
static void compete(unsigned index, void *provider) {
  gov_stream *stream = NULL;
  OK(gov_stream_create(provider, GOV_STREAM_NO_CAPTURE, &stream, &error));
  gov_allocation_request request = {.struct_size = sizeof request,
                                    .flags = GOV_CLAIM_WAIT,
                                    .bytes = index == 0 ? 8 * MiB : 4 * KiB,
                                    .align = 1,
                                    .stream = stream,
                                    .timeout_ns = 20000 * MS};
  if (index == 0)
    EVENTUALLY(stats(provider).allocations > 20);
  while (!large_served) {
    gov_buffer buffer;
    OK(gov_provider_allocate_with(provider, &request, &buffer, NULL, &error));
    sleep_ms(1);
    if (index == 0)
      large_served = true;
    deallocate(provider, buffer, stream);
  }
  gov_stream_release(stream);
}

TEST(ANYWHERE, warm_small_allocations_cannot_starve_a_large_one) {
  run_threads(5, compete, make_provider(8 * MiB));
  CHECK(large_served);
}
