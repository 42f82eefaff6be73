/* A call that fails says why, and leaves everything usable. */
#include "model.h"

#include <stdio.h>

/* The small plan is warm, and a build of the large one has failed. */
static void expect_as_before(struct scene scene, uint64_t committed) {
  scene.model->meddle = NULL;
  EQUAL(warm_set(scene.executor), 1 << SMALL);
  EQUAL(stats(scene.provider).committed_bytes, committed);
  synchronize(gov_executor_stream(scene.executor));
  RUN(scene.executor, 2);
  RUN(scene.executor, 8);
  EQUAL(plan_of(scene.executor, SMALL).builds, 1);
  EQUAL(plan_of(scene.executor, LARGE).builds, 1);
}

static void expect_failed_build(gov_status (*meddle)(struct model *, const gov_plan_capture *,
                                                     gov_error *),
                                gov_status status, const char *words) {
  const struct scene scene = make_scene(make_provider(0));
  RUN(scene.executor, 2);
  const uint64_t committed = stats(scene.provider).committed_bytes;
  scene.model->meddle = meddle;
  scene.model->context = make_stream(scene.provider, 0);
  gov_run run = {.struct_size = sizeof run};
  check_status(gov_executor_prepare(scene.executor, LARGE, &error), status, words, __FILE__,
               __LINE__);
  check_status(gov_executor_begin(scene.executor, (int64_t[]){8}, &run, &error), status, words,
               __FILE__, __LINE__);
  expect_as_before(scene, committed);
}

static gov_status give_up(struct model *model, const gov_plan_capture *capture,
                          gov_error *refusal) {
  (void)model;
  (void)snprintf(refusal->message, sizeof refusal->message, "no kernel for bucket %u",
                 capture->bucket);
  return GOV_ERROR_UNSUPPORTED;
}

TEST(ANYWHERE, a_failed_enqueue_keeps_its_status_and_words) {
  expect_failed_build(give_up, GOV_ERROR_UNSUPPORTED, "enqueue failed: no kernel for bucket 2");
}

static gov_status wait_through_gov(struct model *model, const gov_plan_capture *capture,
                                   gov_error *refusal) {
  (void)model;
  return gov_stream_synchronize(capture->stream, refusal);
}

TEST(ANYWHERE, an_enqueue_cannot_wait_for_its_stream) {
  expect_failed_build(wait_through_gov, GOV_ERROR_CAPTURING, "would break");
}

static gov_status break_in_silence(struct model *model, const gov_plan_capture *capture,
                                   gov_error *refusal) {
  if (running_on(HOST))
    gov_stream_join(model->context, capture->stream, refusal);
  else
    cu()->StreamSynchronize(raw(capture->stream));
  return GOV_OK;
}

TEST(ANYWHERE, a_capture_that_enqueue_broke_in_silence_is_noticed) {
  expect_failed_build(break_in_silence, GOV_ERROR_CAPTURING, "broke the capture");
}

static gov_status reenter(struct model *model, const gov_plan_capture *capture,
                          gov_error *refusal) {
  return gov_executor_evict(model->context, capture->bucket, refusal);
}

TEST(ANYWHERE, an_enqueue_finds_its_own_executor_busy) {
  const struct scene scene = make_scene(make_provider(0));
  scene.model->meddle = reenter;
  scene.model->context = scene.executor;
  REFUSED(BUSY, "a build", gov_executor_prepare(scene.executor, SMALL, &error));
}

TEST(ANYWHERE, a_refused_claim_builds_nothing) {
  const struct scene scene = make_scene(make_provider(12 * MiB));
  RUN(scene.executor, 2);
  const uint64_t committed = stats(scene.provider).committed_bytes;
  REFUSED(OVER_BUDGET, "raise the limit", gov_executor_prepare(scene.executor, LARGE, &error));
  EQUAL(scene.model->enqueues, 1);
  OK(gov_provider_set_limit(scene.provider, 0, &error));
  expect_as_before(scene, committed);
}

TEST(FAKE, a_driver_failure_at_any_point_of_a_build_changes_nothing) {
  static const char *const calls[] = {"cuMemCreate",
                                      "cuMemMap",
                                      "cuMemSetAccess",
                                      "cuStreamSynchronize",
                                      "cuStreamBeginCapture",
                                      "cuUserObjectCreate",
                                      "cuGraphRetainUserObject",
                                      "cuMemcpyHtoDAsync",
                                      "cuMemcpyDtoDAsync",
                                      "cuMemcpyDtoHAsync",
                                      "cuGraphInstantiateWithFlags"};
  for (size_t i = 0; i < COUNT(calls); ++i) {
    const struct scene scene = make_scene(make_provider(0));
    RUN(scene.executor, 2);
    const uint64_t committed = stats(scene.provider).committed_bytes;
    fake()->fail_call(calls[i], 1, CUDA_ERROR_INVALID_VALUE);
    const gov_status status = gov_executor_prepare(scene.executor, LARGE, &error);
    fake()->fail_call(calls[i], 0, 0);
    if (status != GOV_ERROR_DRIVER)
      failed(__FILE__, __LINE__, "a failed %s gave %s", calls[i], gov_status_name(status));
    expect_as_before(scene, committed);
    drop_executor(scene.executor);
  }
}

TEST(FAKE, a_failed_launch_can_be_tried_again) {
  gov_executor *executor = make_scene(make_provider(0)).executor;
  const gov_run run = begin(executor, three_buckets);
  fake()->fail_call("cuGraphLaunch", 1, CUDA_ERROR_INVALID_VALUE);
  REFUSED(DRIVER, "cuGraphLaunch", gov_executor_launch(executor, &error));
  launch_and_check(executor, &run, three_buckets);
}

TEST(DRIVER | ALONE, a_lost_device_fails_the_launch_and_the_model_is_still_destroyed) {
  const struct scene scene = make_scene(make_provider(0));
  begin(scene.executor, three_buckets);
  use_context();
  launch_fault(raw(gov_executor_stream(scene.executor)));
  REFUSED(DEVICE_LOST, NULL, gov_executor_launch(scene.executor, &error));
  gov_executor_end(scene.executor);
  REFUSED(DEVICE_LOST, NULL, gov_executor_prepare(scene.executor, LARGE, &error));
  drop_executor(scene.executor);
  EQUAL(scene.model->destructions, 1);
}

TEST(ANYWHERE, calls_out_of_turn_are_refused) {
  gov_executor *executor = make_scene(make_provider(0)).executor;
  gov_executor_end(executor);
  REFUSED(INVALID_ARGUMENT, "no run has begun", gov_executor_launch(executor, &error));
  const gov_run run = begin(executor, three_buckets);
  gov_run second = {.struct_size = sizeof second};
  REFUSED(BUSY, "in a run", gov_executor_begin(executor, (int64_t[]){1}, &second, &error));
  REFUSED(BUSY, "in a run", gov_executor_prepare(executor, LARGE, &error));
  launch_and_check(executor, &run, three_buckets);
  gov_executor_end(executor);
  REFUSED(INVALID_ARGUMENT, "no run has begun", gov_executor_launch(executor, &error));
}
