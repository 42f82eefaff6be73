/* What plans cost, and when they give it up. */
#include "model.h"

/* What the three plans commit, in whole pages. */
static const uint64_t cost[3] = {6 * MiB, 10 * MiB, 18 * MiB};
enum { ALL = 7 };

static uint64_t committed(gov_provider *provider) { return stats(provider).committed_bytes; }

/* Claims bytes, and returns them at once. */
static gov_status press(gov_budget *budget, uint64_t bytes) {
  gov_lease *lease = NULL;
  const gov_status status = gov_lease_take(budget, bytes, NULL, &lease, NULL, &error);
  gov_lease_release(lease);
  return status;
}

static void release_budget(void *budget) { gov_budget_release(budget); }

static gov_budget *make_parent(uint64_t limit) {
  const gov_budget_options options = {.struct_size = sizeof options, .limit_bytes = limit};
  gov_budget *budget = NULL;
  OK(gov_budget_create(&options, &budget, &error));
  after_test(release_budget, budget);
  return budget;
}

static gov_provider *provider_under(gov_budget *parent) {
  return make_provider_with((gov_provider_options){.device = test_device(), .budget = parent});
}

TEST(ANYWHERE, memory_is_the_largest_plans_and_not_the_sum) {
  const struct scene scene = make_scene(make_provider(0));
  for (uint32_t bucket = SMALL; bucket <= LARGE; ++bucket) {
    prepare(scene.executor, bucket);
    EQUAL(committed(scene.provider), cost[bucket]);
  }
  run_all(scene.executor);
  EQUAL(scene.model->enqueues, 3);
  EQUAL(stats(scene.provider).peak_committed_bytes, cost[LARGE]);
}

TEST(ANYWHERE, plans_are_charged_to_the_budget_and_counted_under_their_tag) {
  gov_budget *parent = make_parent(0);
  gov_provider *provider = provider_under(parent);
  struct model *model = make_model(1, MiB);
  gov_executor_options options = options_for(model, three_buckets, 3);
  OK(gov_tag_intern("plans", &options.tag, &error));
  gov_executor *executor = make_executor(provider, model, options);
  prepare(executor, MEDIUM);
  gov_budget_stats charged = {.struct_size = sizeof charged};
  OK(gov_budget_read_stats(parent, &charged, &error));
  EQUAL(charged.used_bytes, cost[MEDIUM]);
  gov_tag_stats tagged = {.struct_size = sizeof tagged};
  OK(gov_provider_tag_stats(provider, options.tag, &tagged, &error));
  EQUAL(tagged.live_bytes, plan_of(executor, MEDIUM).device_bytes);
}

TEST(ANYWHERE, evicting_frees_only_what_no_other_plan_needs) {
  const struct scene scene = warm_scene(make_provider(0));
  OK(gov_executor_evict(scene.executor, MEDIUM, &error));
  OK(gov_executor_evict(scene.executor, MEDIUM, &error));
  EQUAL(committed(scene.provider), cost[LARGE]);
  OK(gov_executor_evict(scene.executor, LARGE, &error));
  EQUAL(committed(scene.provider), cost[SMALL]);
  EQUAL(warm_set(scene.executor), 1 << SMALL);
  run_all(scene.executor);
  EQUAL(scene.model->enqueues, 5);
}

TEST(ANYWHERE, pressure_evicts_the_largest_plans_and_use_builds_them_again) {
  const struct scene scene = warm_scene(make_provider(20 * MiB));
  const gov_buffer buffer = allocate(scene.provider, 8 * MiB, NULL);
  EQUAL(warm_set(scene.executor), 1 << SMALL | 1 << MEDIUM);
  RUN(scene.executor, 4);
  deallocate(scene.provider, buffer, NULL);
  run_all(scene.executor);
  EQUAL(plan_of(scene.executor, MEDIUM).builds, 1);
  EQUAL(plan_of(scene.executor, LARGE).builds, 2);
  OK(press(gov_provider_budget(scene.provider), 20 * MiB));
  EQUAL(warm_set(scene.executor), 0);
  run_all(scene.executor);
}

TEST(ANYWHERE, no_plan_is_evicted_during_a_run) {
  const struct scene scene = warm_scene(make_provider(20 * MiB));
  const int64_t size = 1;
  const gov_run run = begin(scene.executor, &size);
  REFUSED(OVER_BUDGET, NULL, press(gov_provider_budget(scene.provider), 8 * MiB));
  REFUSED(BUSY, "in a run", gov_executor_evict(scene.executor, LARGE, &error));
  EQUAL(warm_set(scene.executor), ALL);
  launch_and_check(scene.executor, &run, &size);
  gov_executor_end(scene.executor);
  OK(press(gov_provider_budget(scene.provider), 8 * MiB));
}

TEST(ANYWHERE, an_executor_can_refuse_eviction) {
  gov_provider *provider = make_provider(20 * MiB);
  struct model *model = make_model(1, MiB);
  gov_executor_options options = options_for(model, three_buckets, 3);
  options.flags = GOV_EXECUTOR_NO_EVICTION;
  gov_executor *executor = make_executor(provider, model, options);
  prepare(executor, LARGE);
  REFUSED(OVER_BUDGET, NULL, press(gov_provider_budget(provider), 8 * MiB));
  EQUAL(warm_set(executor), 1 << LARGE);
}

TEST(ANYWHERE, one_executors_build_evicts_anothers_plans_by_priority) {
  gov_provider *provider = make_provider(2 * cost[LARGE]);
  gov_executor *executors[3];
  for (int i = 0; i < 3; ++i) {
    struct model *model = make_model(1, MiB);
    gov_executor_options options = options_for(model, three_buckets, 3);
    options.eviction_priority = i;
    executors[i] = make_executor(provider, model, options);
    RUN(executors[i], 8);
  }
  EQUAL(warm_set(executors[0]), 1 << LARGE);
  EQUAL(warm_set(executors[1]), 0);
}

TEST(ANYWHERE, plans_stay_good_through_sleep_and_wake) {
  const struct scene scene = warm_scene(make_provider(0));
  const gov_sleep_options keep_nothing = {
      .struct_size = sizeof keep_nothing, .flags = GOV_SLEEP_DISCARD, .timeout_ns = GOV_FOREVER};
  for (int keep = 0; keep < 2; ++keep) {
    OK(gov_provider_sleep(scene.provider, keep ? NULL : &keep_nothing, NULL, &error));
    EQUAL(committed(scene.provider), 0);
    gov_run run = {.struct_size = sizeof run};
    REFUSED(ASLEEP, NULL, gov_executor_begin(scene.executor, three_buckets, &run, &error));
    REFUSED(ASLEEP, NULL, gov_executor_prepare(scene.executor, SMALL, &error));
    OK(gov_provider_wake(scene.provider, NULL, NULL, &error));
    run_all(scene.executor);
  }
  EQUAL(scene.model->enqueues, 3);
}

TEST(ANYWHERE, a_run_that_a_sleep_interrupts_launches_after_the_wake) {
  const struct scene scene = make_scene(make_provider(0));
  const gov_run run = begin(scene.executor, three_buckets);
  OK(gov_provider_sleep(scene.provider, NULL, NULL, &error));
  REFUSED(ASLEEP, NULL, gov_executor_launch(scene.executor, &error));
  OK(gov_provider_wake(scene.provider, NULL, NULL, &error));
  launch_and_check(scene.executor, &run, three_buckets);
}

TEST(ANYWHERE, pressure_leaves_sleeping_plans_alone_as_they_hold_nothing) {
  gov_budget *parent = make_parent(20 * MiB);
  const struct scene scene = warm_scene(provider_under(parent));
  OK(gov_provider_sleep(scene.provider, NULL, NULL, &error));
  gov_lease *lease = NULL;
  OK(gov_lease_take(parent, 16 * MiB, NULL, &lease, NULL, &error));
  REFUSED(OVER_BUDGET, NULL, press(parent, 8 * MiB));
  REFUSED(OVER_BUDGET, NULL, gov_provider_wake(scene.provider, NULL, NULL, &error));
  gov_lease_release(lease);
  EQUAL(warm_set(scene.executor), ALL);
  OK(gov_provider_wake(scene.provider, NULL, NULL, &error));
  run_all(scene.executor);
}

static gov_status status_in_notice;

static void press_in_notice(void *parent, gov_address address, uint64_t bytes) {
  (void)address;
  (void)bytes;
  if (status_in_notice == GOV_OK)
    status_in_notice = press(parent, 8 * MiB);
}

static void release_region(void *region) { gov_region_release(region); }

TEST(ANYWHERE, pressure_in_the_middle_of_a_sleep_evicts_nothing_in_vain) {
  gov_budget *parent = make_parent(20 * MiB);
  const struct scene scene = warm_scene(provider_under(parent));
  const gov_region_options options = {.struct_size = sizeof options,
                                      .capacity_bytes = 1,
                                      .notice = press_in_notice,
                                      .context = parent};
  gov_region *region = NULL;
  OK(gov_region_create(scene.provider, &options, &region, &error));
  after_test(release_region, region);
  OK(gov_region_resize(region, 1, NULL, NULL, NULL, &error));
  OK(gov_provider_sleep(scene.provider, NULL, NULL, &error));
  EQUAL(status_in_notice, GOV_ERROR_OVER_BUDGET);
  EQUAL(warm_set(scene.executor), ALL);
}

TEST(ANYWHERE, a_plan_that_is_evicted_in_its_sleep_is_not_woken) {
  const struct scene scene = warm_scene(make_provider(0));
  OK(gov_provider_sleep(scene.provider, NULL, NULL, &error));
  OK(gov_executor_evict(scene.executor, LARGE, &error));
  OK(gov_provider_wake(scene.provider, NULL, NULL, &error));
  EQUAL(committed(scene.provider), cost[MEDIUM]);
  run_all(scene.executor);
}
