#include "model.h"

#include <stdio.h>

const int64_t three_buckets[3] = {2, 4, 8};

static uint64_t product_of(const struct model *model, const int64_t *shape) {
  uint64_t product = 1;
  for (uint32_t i = 0; i < model->rank; ++i)
    product *= (uint64_t)shape[i];
  return product;
}

static gov_status describe(void *self, const int64_t *shape, gov_plan_tensor *tensors,
                           uint64_t count, gov_error *refusal) {
  static const gov_plan_tensor zeroed[TENSORS];
  struct model *model = self;
  ++model->descriptions;
  if (model->describe_status != GOV_OK || count != TENSORS ||
      memcmp(tensors, zeroed, sizeof zeroed) != 0) {
    (void)snprintf(refusal->message, sizeof refusal->message, "no such shape");
    return model->describe_status != GOV_OK ? model->describe_status : GOV_ERROR_INTERNAL;
  }
  const uint64_t bytes = product_of(model, shape);
  tensors[INPUT] = (gov_plan_tensor){.bytes = bytes, .role = GOV_PLAN_INPUT};
  for (uint64_t step = 0; step < 3; ++step)
    tensors[FIRST + step] =
        (gov_plan_tensor){.bytes = bytes * model->scale, .begin = step, .end = step + 2};
  tensors[OUTPUT] = (gov_plan_tensor){.bytes = bytes, .begin = 3, .role = GOV_PLAN_OUTPUT};
  tensors[SIZES] =
      (gov_plan_tensor){.bytes = model->rank * sizeof *shape, .begin = 3, .role = GOV_PLAN_OUTPUT};
  tensors[SPARE] = model->spare;
  return GOV_OK;
}

static gov_status copy(gov_stream *stream, gov_range_copy range, gov_error *refusal) {
  const gov_batch batch = {.struct_size = sizeof batch,
                           .direction = GOV_DIRECTION_WITHIN,
                           .ranges = &range,
                           .range_count = 1};
  return gov_stream_transfer_async(stream, &batch, NULL, refusal);
}

/* The bytes pass through the far end of each scratch tensor, where a missing page would be. */
static gov_status enqueue(void *self, const gov_plan_capture *capture, gov_error *refusal) {
  struct model *model = self;
  ++model->enqueues;
  memcpy(model->tensors, capture->tensors, sizeof model->tensors);
  const uint64_t bytes = product_of(model, capture->shape);
  gov_address from = capture->tensors[INPUT];
  gov_status status = GOV_OK;
  for (int tensor = FIRST; tensor <= OUTPUT && status == GOV_OK; ++tensor) {
    const gov_address to =
        capture->tensors[tensor] + (tensor == OUTPUT ? 0 : bytes * (model->scale - 1));
    status = copy(capture->stream, (gov_range_copy){to, from, bytes}, refusal);
    from = to;
  }
  const gov_range_copy sizes = {capture->tensors[SIZES], capture->sizes,
                                model->rank * sizeof(int64_t)};
  if (status == GOV_OK)
    status = copy(capture->stream, sizes, refusal);
  return status == GOV_OK && model->meddle ? model->meddle(model, capture, refusal) : status;
}

static void destroy(void *self) { ++((struct model *)self)->destructions; }

const gov_model_vtable model_vtable = {sizeof model_vtable, 0, describe, enqueue, destroy};

struct model *make_model(uint32_t rank, uint64_t scale) {
  static struct model all[256];
  static size_t used;
  CHECK(used < COUNT(all));
  all[used].rank = rank;
  all[used].scale = scale;
  return &all[used++];
}

gov_executor_options options_for(const struct model *model, const int64_t *buckets,
                                 uint32_t count) {
  return (gov_executor_options){.struct_size = sizeof(gov_executor_options),
                                .buckets = buckets,
                                .bucket_count = count,
                                .rank = model->rank,
                                .tensor_count = TENSORS};
}

static void release_executor(void *executor) { gov_executor_release(executor); }

gov_executor *make_executor(gov_provider *provider, struct model *model,
                            gov_executor_options options) {
  gov_executor *executor = NULL;
  OK(gov_executor_create(provider, &options, &model_vtable, model, &executor, &error));
  after_test(release_executor, executor);
  return executor;
}

void drop_executor(gov_executor *executor) {
  cancel_after_test(executor);
  gov_executor_release(executor);
}

struct scene make_scene(gov_provider *provider) {
  struct model *model = make_model(1, MiB);
  return (struct scene){provider, model,
                        make_executor(provider, model, options_for(model, three_buckets, 3))};
}

gov_plan_info plan_of(gov_executor *executor, uint32_t bucket) {
  gov_plan_info info = {.struct_size = sizeof info};
  OK(gov_executor_describe(executor, bucket, &info, &error));
  return info;
}

unsigned warm_set(gov_executor *executor) {
  unsigned set = 0;
  for (uint32_t bucket = 0; bucket < COUNT(three_buckets); ++bucket)
    set |= plan_of(executor, bucket).warm << bucket;
  return set;
}

void prepare(gov_executor *executor, uint32_t bucket) {
  OK(gov_executor_prepare(executor, bucket, &error));
}

gov_run begin(gov_executor *executor, const int64_t *sizes) {
  gov_run run = {.struct_size = sizeof run};
  OK(gov_executor_begin(executor, sizes, &run, &error));
  return run;
}

void launch_and_check(gov_executor *executor, const gov_run *run, const int64_t *sizes) {
  static atomic_uint launches;
  uint8_t *input = (uint8_t *)run->host[INPUT], *output = (uint8_t *)run->host[OUTPUT];
  const unsigned salt = ++launches;
  for (uint64_t i = 0; i < run->tensors[INPUT].bytes; ++i) {
    input[i] = (uint8_t)(salt + 7 * i);
    output[i] = (uint8_t)~input[i];
  }
  OK(gov_executor_launch(executor, &error));
  for (uint64_t i = 0; i < run->tensors[OUTPUT].bytes; ++i)
    EQUAL(output[i], (uint8_t)(salt + 7 * i));
  EQUAL(memcmp((const void *)run->host[SIZES], sizes, run->tensors[SIZES].bytes), 0);
}

uint32_t run_with(gov_executor *executor, const int64_t *sizes) {
  const gov_run run = begin(executor, sizes);
  launch_and_check(executor, &run, sizes);
  gov_executor_end(executor);
  return run.bucket;
}

struct scene warm_scene(gov_provider *provider) {
  const struct scene scene = make_scene(provider);
  for (uint32_t bucket = SMALL; bucket <= LARGE; ++bucket)
    prepare(scene.executor, bucket);
  return scene;
}

void run_all(gov_executor *executor) {
  for (uint32_t bucket = SMALL; bucket <= LARGE; ++bucket)
    EQUAL(RUN(executor, three_buckets[bucket]), bucket);
}
