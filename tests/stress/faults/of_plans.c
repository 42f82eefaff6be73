/* Scenarios of layouts and executors. */
#include "scene.h"

/* The quick answer is above the lower bound here, so the search runs. */
SCENARIO(HOST, a_layout_is_searched_for) {
  (void)s;
  gov_layout_item items[16];
  uint64_t offsets[COUNT(items)];
  uint32_t seed = 37;
  for (size_t i = 0; i < COUNT(items); ++i) {
    const uint64_t begin = next_random(&seed) % 8;
    items[i] = (gov_layout_item){1 + next_random(&seed) % 100, 1, begin, 0};
    items[i].end = begin + 1 + next_random(&seed) % 4;
  }
  gov_layout_result result = {.struct_size = sizeof result};
  const gov_layout_options *options = SIZED(gov_layout_options, .effort = 5000);
  STEP(gov_layout_compute(items, COUNT(items), options, offsets, &result, &error));
  CHECK(result.effort_spent != 0 && result.arena_bytes >= result.lower_bound_bytes);
}

/* A model that copies its input to its output. */
static gov_status describe(void *self, const int64_t *shape, gov_plan_tensor *tensors,
                           uint64_t count, gov_error *failure) {
  (void)self;
  (void)count;
  (void)failure;
  tensors[0] = (gov_plan_tensor){(uint64_t)shape[0], 0, 0, 1, GOV_PLAN_INPUT, 0};
  tensors[1] = (gov_plan_tensor){(uint64_t)shape[0], 0, 0, 1, GOV_PLAN_OUTPUT, 0};
  return GOV_OK;
}

static gov_status enqueue(void *self, const gov_plan_capture *capture, gov_error *failure) {
  (void)self;
  const gov_range_copy copy = {capture->tensors[1], capture->tensors[0],
                               (uint64_t)capture->shape[0]};
  const gov_batch *batch =
      SIZED(gov_batch, .direction = GOV_DIRECTION_WITHIN, .ranges = &copy, .range_count = 1);
  return gov_stream_transfer_async(capture->stream, batch, NULL, failure);
}

static const gov_model_vtable model = {sizeof model, 0, describe, enqueue, give_back};
static const int64_t bucket = 16;

static gov_executor_options options_with(gov_provider *pinned) {
  return *SIZED(gov_executor_options, .buckets = &bucket, .bucket_count = 1, .rank = 1,
                .tensor_count = 2, .pinned = pinned);
}

static void run_once(struct scene *s) {
  gov_run run = {.struct_size = sizeof run};
  /* The injected allocator gives this for any failure of the driver's. */
  STEP_OR(OUT_OF_MEMORY, gov_executor_begin(s->executor, &bucket, &run, &error));
  *(uint8_t *)run.host[0] = 7;
  STEP(gov_executor_launch(s->executor, &error));
  EQUAL(*(uint8_t *)run.host[1], 7);
  STEP_VOID(gov_executor_end(s->executor));
}

SCENARIO(HOST | FAKE, an_executor_is_made_and_run) {
  const gov_executor_options options = options_with(NULL);
  uint32_t chosen = 0;
  stage_provider(s, 0, 0);
  STEP_LEND(gov_executor_create(s->provider, &options, &model, s, &s->executor, &error));
  STEP_VOID(gov_executor_retain(s->executor));
  gov_executor_release(s->executor);
  STEP_TRUE(gov_executor_stream(s->executor) != NULL);
  STEP(gov_executor_choose(s->executor, &bucket, &chosen, &error));
  STEP(gov_executor_prepare(s->executor, chosen, &error));
  STEP(gov_executor_describe(s->executor, chosen, SIZED(gov_plan_info, .warm = 0), &error));
  run_once(s);
  STEP_DROP(gov_executor_release, s->executor);
}

/* Whatever the failed build left undone falls to the release. */
SCENARIO(FAKE, an_executor_is_released_after_a_failed_build) {
  stage_provider(s, 0, 0);
  stage_pinned(s);
  const gov_executor_options options = options_with(s->pinned);
  OK(lend(gov_executor_create(s->provider, &options, &model, s, &s->executor, &error)));
  fake()->fail_call("cuStreamEndCapture", 1, CUDA_ERROR_UNKNOWN);
  REFUSED(DRIVER, "cuStreamEndCapture", gov_executor_prepare(s->executor, 0, &error));
  STEP_DROP(gov_executor_release, s->executor);
}

SCENARIO(HOST | FAKE, a_plan_runs_in_an_injected_allocators_memory) {
  stage_provider(s, 0, 0);
  stage_pinned(s);
  const gov_executor_options options = options_with(s->pinned);
  OK(gov_provider_set_allocator(s->provider, &eager_vtable, &s->eager, &error));
  OK(lend(gov_executor_create(s->provider, &options, &model, s, &s->executor, &error)));
  run_once(s);
  STEP(gov_executor_evict(s->executor, 0, &error));
  STEP_DROP(gov_executor_release, s->executor);
}
