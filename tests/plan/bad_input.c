/* Bad arguments and bad descriptions are named, and gov does not take the model. */
#include "model.h"

static gov_provider *provider;
static struct model *model;
static gov_executor_options options;
static gov_model_vtable vtable;

static void start_afresh(void) {
  model = make_model(1, 1);
  options = options_for(model, three_buckets, 3);
  vtable = model_vtable;
}

static gov_status create(void) {
  gov_executor *executor = NULL;
  const gov_status status =
      gov_executor_create(provider, &options, &vtable, model, &executor, &error);
  CHECK(executor == NULL);
  EQUAL(model->destructions, 0);
  return status;
}

#define REFUSED_WITH(change, status, words)                                                        \
  (start_afresh(), (change), REFUSED(status, words, create()))

TEST(ANYWHERE, bad_options_are_refused) {
  provider = make_provider(0);
  static const int64_t negative[] = {1, 2, -3}, vast[] = {INT64_MAX, INT64_MAX, 1};
  REFUSED_WITH(options.struct_size = 0, INVALID_ARGUMENT, "struct_size");
  REFUSED_WITH(options.flags = 2, INVALID_ARGUMENT, "options->flags");
  REFUSED_WITH(options.buckets = NULL, INVALID_ARGUMENT, "options->buckets");
  REFUSED_WITH(options.bucket_count = 0, INVALID_ARGUMENT, "needs a bucket");
  REFUSED_WITH(options.rank = 0, INVALID_ARGUMENT, "a dimension");
  REFUSED_WITH(options.tensor_count = UINT64_MAX, INVALID_ARGUMENT, "2^30 tensors");
  REFUSED_WITH(options.tag = UINT32_MAX, INVALID_ARGUMENT, "tag");
  REFUSED_WITH(options.pinned = provider, INVALID_ARGUMENT, "must be a pinned provider");
  REFUSED_WITH(options.buckets = negative, INVALID_ARGUMENT, "bucket 2 has a negative");
  REFUSED_WITH((options.buckets = vast, options.rank = 3, options.bucket_count = 1),
               INVALID_ARGUMENT, "overflows");
  REFUSED_WITH(vtable.flags = 1, INVALID_ARGUMENT, "vtable->flags");
  REFUSED_WITH(vtable.describe = NULL, INVALID_ARGUMENT, "vtable->describe");
  REFUSED_WITH(vtable.enqueue = NULL, INVALID_ARGUMENT, "vtable->enqueue");
  REFUSED_WITH(provider = make_pinned(0), INVALID_ARGUMENT, "`provider` must not");
  REFUSED_WITH(provider = NULL, INVALID_ARGUMENT, "provider");
}

TEST(ANYWHERE, a_bad_description_names_its_bucket_and_tensor) {
  provider = make_provider(0);
  REFUSED_WITH(model->describe_status = GOV_ERROR_UNSUPPORTED, UNSUPPORTED,
               "bucket 0: the model's describe failed: no such shape");
  REFUSED_WITH(model->spare.role = 3, CALLBACK, "bucket 0: tensor 6 has an unknown role");
  REFUSED_WITH(model->spare.reserved = 1, CALLBACK, "`reserved`");
  REFUSED_WITH(model->spare.align = 3, CALLBACK, "alignment");
  REFUSED_WITH(model->spare.align = 4 * MiB, CALLBACK, "alignment");
  REFUSED_WITH(model->spare.bytes = UINT64_MAX, CALLBACK, "2^60");
  REFUSED_WITH(model->spare.end = UINT64_MAX, CALLBACK, "2^60");
  REFUSED_WITH(model->spare.bytes = 1, CALLBACK, "never live");
  EQUAL(stats(provider).live_buffers, 0);
}

TEST(ANYWHERE, staging_over_the_pinned_limit_is_refused) {
  provider = make_provider(0);
  const gov_plan_tensor input = {.bytes = 8 * MiB, .role = GOV_PLAN_INPUT};
  REFUSED_WITH((model->spare = input, options.pinned = make_pinned(4 * MiB)), OVER_BUDGET, NULL);
}

TEST(DRIVER, a_pinned_provider_of_another_device_is_refused) {
  provider = make_provider_on((gov_device){GOV_DEVICE_HOST, 0}, 0);
  REFUSED_WITH(options.pinned = make_pinned(0), WRONG_DEVICE, "options->pinned");
}

TEST(ANYWHERE, an_arena_that_is_asleep_or_closed_makes_no_executor) {
  provider = make_provider(0);
  REFUSED_WITH(OK(gov_provider_sleep(provider, NULL, NULL, &error)), ASLEEP, NULL);
  OK(gov_provider_wake(provider, NULL, NULL, &error));
  REFUSED_WITH(OK(gov_provider_close(provider, 0, GOV_FOREVER, &error)), CLOSED, NULL);
}

TEST(ANYWHERE, null_arguments_and_unknown_buckets_are_refused) {
  const struct scene scene = make_scene(make_provider(0));
  gov_executor *executor = scene.executor;
  gov_run run = {.struct_size = sizeof run}, unsized = {0};
  gov_plan_info info = {.struct_size = sizeof info};
  uint32_t bucket = 0;
  start_afresh();
  REFUSED(INVALID_ARGUMENT, "out",
          gov_executor_create(scene.provider, &options, &vtable, model, NULL, &error));
  REFUSED(INVALID_ARGUMENT, "options",
          gov_executor_create(scene.provider, NULL, &vtable, model, &executor, &error));
  REFUSED(INVALID_ARGUMENT, "vtable",
          gov_executor_create(scene.provider, &options, NULL, model, &executor, &error));
  REFUSED(INVALID_ARGUMENT, "executor", gov_executor_choose(NULL, three_buckets, &bucket, &error));
  REFUSED(INVALID_ARGUMENT, "sizes", gov_executor_choose(executor, NULL, &bucket, &error));
  REFUSED(INVALID_ARGUMENT, "bucket", gov_executor_choose(executor, three_buckets, NULL, &error));
  REFUSED(INVALID_ARGUMENT, "executor", gov_executor_begin(NULL, three_buckets, &run, &error));
  REFUSED(INVALID_ARGUMENT, "sizes", gov_executor_begin(executor, NULL, &run, &error));
  REFUSED(INVALID_ARGUMENT, "run", gov_executor_begin(executor, three_buckets, NULL, &error));
  REFUSED(INVALID_ARGUMENT, "run", gov_executor_begin(executor, three_buckets, &unsized, &error));
  REFUSED(INVALID_ARGUMENT, "executor", gov_executor_launch(NULL, &error));
  REFUSED(INVALID_ARGUMENT, "executor", gov_executor_prepare(NULL, 0, &error));
  REFUSED(INVALID_ARGUMENT, "executor", gov_executor_evict(NULL, 0, &error));
  REFUSED(INVALID_ARGUMENT, "out", gov_executor_describe(executor, 0, NULL, &error));
  REFUSED(INVALID_ARGUMENT, "no bucket 3", gov_executor_prepare(executor, 3, &error));
  REFUSED(INVALID_ARGUMENT, "no bucket 3", gov_executor_evict(executor, 3, &error));
  REFUSED(INVALID_ARGUMENT, "no bucket 3", gov_executor_describe(executor, 3, &info, &error));
  gov_executor_end(NULL);
  gov_executor_retain(NULL);
  gov_executor_release(NULL);
  CHECK(gov_executor_stream(NULL) == NULL);
  EQUAL(warm_set(executor), 0);
  RUN(executor, 1);
}
