/* Which bucket a run takes, when its plan is built, and what the run sees. */
#include "model.h"

static gov_executor *executor_with(uint32_t rank, const int64_t *buckets, uint32_t count) {
  struct model *model = make_model(rank, 1);
  return make_executor(make_provider(0), model, options_for(model, buckets, count));
}

TEST(ANYWHERE, a_run_takes_the_least_bucket_that_holds_it_in_every_dimension) {
  gov_executor *executor = executor_with(2, (int64_t[]){16, 64, 1, 100, 8, 8, 2, 4}, 4);
  EQUAL(RUN(executor, 0, 0), 3);
  EQUAL(RUN(executor, 2, 4), 3);
  EQUAL(RUN(executor, 3, 1), 2);
  EQUAL(RUN(executor, 1, 5), 2);
  EQUAL(RUN(executor, 1, 9), 1);
  EQUAL(RUN(executor, 2, 9), 0);
  EQUAL(RUN(executor, 16, 64), 0);
}

TEST(ANYWHERE, of_buckets_with_equal_products_the_first_is_taken) {
  EQUAL(RUN(executor_with(2, (int64_t[]){9, 9, 8, 2, 2, 8, 4, 4}, 4), 2, 2), 1);
  EQUAL(RUN(executor_with(2, (int64_t[]){9, 9, 2, 8, 8, 2, 4, 4}, 4), 2, 2), 1);
}

TEST(ANYWHERE, sizes_that_fit_no_bucket_are_refused_by_name) {
  gov_executor *executor = executor_with(2, (int64_t[]){8, 2, 2, 8}, 2);
  gov_run run = {.struct_size = sizeof run};
  uint32_t bucket = 7;
  REFUSED(INVALID_ARGUMENT, "3 x 3 fit no bucket",
          gov_executor_choose(executor, (int64_t[]){3, 3}, &bucket, &error));
  EQUAL(bucket, 7);
  REFUSED(INVALID_ARGUMENT, "1 x 9 fit no bucket",
          gov_executor_begin(executor, (int64_t[]){1, 9}, &run, &error));
  REFUSED(INVALID_ARGUMENT, "negative",
          gov_executor_begin(executor, (int64_t[]){1, -1}, &run, &error));
  EQUAL(RUN(executor, 1, 8), 1);
}

TEST(ANYWHERE, buckets_have_any_number_of_dimensions) {
  static const uint32_t ranks[] = {1, 3, 40};
  for (size_t i = 0; i < COUNT(ranks); ++i) {
    int64_t buckets[80];
    for (uint32_t at = 0; at < 2 * ranks[i]; ++at)
      buckets[at] = at == ranks[i] - 1 ? 5 : 1;
    gov_executor *executor = executor_with(ranks[i], buckets, 2);
    EQUAL(run_with(executor, buckets), 0);
    EQUAL(run_with(executor, buckets + ranks[i]), 1);
  }
}

TEST(ANYWHERE, a_bucket_with_a_zero_dimension_runs) {
  EQUAL(RUN(executor_with(2, (int64_t[]){4, 4, 0, 9}, 2), 0, 3), 1);
}

TEST(ANYWHERE, a_plan_is_built_on_first_use_and_once) {
  const struct scene scene = make_scene(make_provider(0));
  uint32_t bucket = 0;
  OK(gov_executor_choose(scene.executor, (int64_t[]){3}, &bucket, &error));
  EQUAL(bucket, MEDIUM);
  EQUAL(scene.model->descriptions, 3);
  EQUAL(scene.model->enqueues, 0);
  EQUAL(stats(scene.provider).committed_bytes, 0);
  RUN(scene.executor, 3);
  RUN(scene.executor, 4);
  EQUAL(scene.model->enqueues, 1);
  EQUAL(warm_set(scene.executor), 1 << MEDIUM);
}

TEST(ANYWHERE, a_plan_can_be_built_ahead_of_time) {
  const struct scene scene = make_scene(make_provider(0));
  prepare(scene.executor, LARGE);
  prepare(scene.executor, LARGE);
  EQUAL(warm_set(scene.executor), 1 << LARGE);
  EQUAL(plan_of(scene.executor, LARGE).runs, 0);
  RUN(scene.executor, 5);
  EQUAL(scene.model->enqueues, 1);
}

TEST(ANYWHERE, the_listing_gives_each_buckets_shape_bytes_and_counts) {
  gov_executor *executor = make_scene(make_provider(0)).executor;
  RUN(executor, 3);
  RUN(executor, 4);
  const gov_plan_info warm = plan_of(executor, MEDIUM), cold = plan_of(executor, LARGE);
  EQUAL(warm.shape[0], 4);
  EQUAL(warm.builds, 1);
  EQUAL(warm.runs, 2);
  EQUAL(warm.device_bytes / MiB, 8);
  EQUAL(warm.staging_bytes, 4 * 256);
  EQUAL(cold.shape[0], 8);
  EQUAL(cold.warm + cold.device_bytes + cold.staging_bytes + cold.builds + cold.runs, 0);
}

TEST(ANYWHERE, tensors_are_aligned_and_share_memory_only_if_never_live_together) {
  const struct scene scene = make_scene(make_provider(0));
  prepare(scene.executor, MEDIUM);
  gov_buffer at[TENSORS];
  for (int i = 0; i < TENSORS; ++i) {
    at[i] = (gov_buffer){.address = scene.model->tensors[i],
                         .bytes = i >= FIRST && i <= THIRD ? 4 * MiB : 4};
    EQUAL(at[i].address % 256, 0);
  }
  CHECK(overlap(at[FIRST], at[THIRD]));
  CHECK(!overlap(at[INPUT], at[FIRST]) && !overlap(at[FIRST], at[SECOND]));
  CHECK(!overlap(at[SECOND], at[THIRD]) && !overlap(at[THIRD], at[OUTPUT]));

  struct model *model = make_model(1, MiB);
  model->spare = (gov_plan_tensor){.bytes = 1, .align = 2 * MiB, .end = 4};
  RUN(make_executor(scene.provider, model, options_for(model, three_buckets, 3)), 8);
  EQUAL(model->tensors[SPARE] % (2 * MiB), 0);
}

TEST(ANYWHERE, only_inputs_and_outputs_are_staged_and_in_the_callers_pinned_provider) {
  gov_provider *pinned = make_pinned(0), *owner = NULL;
  struct model *model = make_model(1, MiB);
  gov_executor_options options = options_for(model, three_buckets, 3);
  options.pinned = pinned;
  gov_executor *executor = make_executor(make_provider(0), model, options);
  const gov_run run = begin(executor, (int64_t[]){3});
  EQUAL(run.shape[0], 4);
  EQUAL(run.host[FIRST], 0);
  gov_buffer staging;
  OK(gov_buffer_find(run.host[OUTPUT], &staging, &owner, &error));
  CHECK(owner == pinned);
  EQUAL(stats(pinned).live_bytes, plan_of(executor, MEDIUM).staging_bytes);
  drop_executor(executor);
  EQUAL(stats(pinned).live_bytes, 0);
}

TEST(ANYWHERE, a_run_can_be_launched_again) {
  gov_executor *executor = make_scene(make_provider(0)).executor;
  const int64_t size = 7;
  const gov_run run = begin(executor, &size);
  launch_and_check(executor, &run, &size);
  launch_and_check(executor, &run, &size);
  EQUAL(plan_of(executor, LARGE).runs, 2);
}

static void count_call(void *calls) { ++*(atomic_uint *)calls; }

static gov_status add_host_function(struct model *model, const gov_plan_capture *capture,
                                    gov_error *refusal) {
  return gov_stream_launch_host(capture->stream, count_call, model->context, refusal);
}

TEST(ANYWHERE, a_host_function_runs_at_each_launch_and_not_in_the_build) {
  static atomic_uint calls;
  const struct scene scene = make_scene(make_provider(0));
  scene.model->meddle = add_host_function;
  scene.model->context = &calls;
  prepare(scene.executor, SMALL);
  synchronize(gov_executor_stream(scene.executor));
  EQUAL(calls, 0);
  RUN(scene.executor, 1);
  RUN(scene.executor, 2);
  EQUAL(calls, 2);
}

TEST(ANYWHERE, a_launch_waits_behind_work_that_its_stream_was_joined_to) {
  const struct scene scene = make_scene(make_provider(0));
  gov_stream *other = make_stream(scene.provider, 0);
  RUN(scene.executor, 1);
  close_gate(other);
  OK(gov_stream_join(gov_executor_stream(scene.executor), other, &error));
  open_gate_in(50);
  RUN(scene.executor, 1);
  CHECK(!gate_is_shut());
}

TEST(FAKE, a_warm_run_is_one_graph_launch_and_one_wait) {
  static const char *const unused[] = {"cuMemcpyHtoDAsync",    "cuMemcpyDtoHAsync",
                                       "cuMemcpyDtoDAsync",    "cuLaunchKernel",
                                       "cuStreamBeginCapture", "cuMemCreate"};
  gov_executor *executor = make_scene(make_provider(0)).executor;
  RUN(executor, 3);
  const uint64_t launches = fake()->calls("cuGraphLaunch");
  const uint64_t waits = fake()->calls("cuStreamSynchronize");
  uint64_t before[COUNT(unused)];
  for (size_t i = 0; i < COUNT(unused); ++i)
    before[i] = fake()->calls(unused[i]);
  RUN(executor, 4);
  EQUAL(fake()->calls("cuGraphLaunch"), launches + 1);
  EQUAL(fake()->calls("cuStreamSynchronize"), waits + 1);
  for (size_t i = 0; i < COUNT(unused); ++i)
    EQUAL(fake()->calls(unused[i]), before[i]);
  CHECK(current_context() == NULL);
}
