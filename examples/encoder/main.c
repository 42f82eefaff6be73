/* Encodes random batches in F32 and F16, checks each against the reference, and lists the plans.
 * Usage: encoder [host|cuda] */
#include "reference.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { batch_count = 20 };

static gov_error error;

static void check(gov_status status) {
  if (status != GOV_OK) {
    (void)fprintf(stderr, "%s\n", error.message);
    exit(1);
  }
}

static void list_plans(gov_executor *executor) {
  for (uint32_t bucket = 0; bucket < encoder_bucket_count; ++bucket) {
    gov_plan_info plan = {.struct_size = sizeof plan};
    check(gov_executor_describe(executor, bucket, &plan, &error));
    if (plan.warm)
      printf("  bucket %2" PRId64 " x %2" PRId64 ": %6" PRIu64 " bytes, runs: %" PRIu64 "\n",
             plan.shape[0], plan.shape[1], plan.device_bytes, plan.runs);
  }
}

static bool encode_batches(gov_provider *provider, bool half) {
  static struct encoder_weights weights;
  uint32_t seed = 1;
  random_weights(&seed, &weights);
  gov_executor *executor = NULL;
  check(encoder_create_executor(provider, &weights, half, &executor, &error));

  double worst = 0;
  for (int index = 0; index < batch_count; ++index) {
    struct encoder_batch batch;
    struct encoder_output output;
    random_batch(&seed, &batch);
    check(encoder_run(executor, &batch, &output, &error));
    const double distance = reference_distance(&weights, &batch, &output);
    worst = distance > worst ? distance : worst;
  }
  const bool right = worst <= reference_tolerance(half);
  printf("%s: %d batches %s the reference, within %.1e\n", half ? "F16" : "F32", batch_count,
         right ? "match" : "DO NOT MATCH", worst);
  list_plans(executor);
  gov_executor_release(executor);
  return right;
}

int main(int argc, char **argv) {
  const bool on_host = argc == 2 && strcmp(argv[1], "host") == 0;
  if (argc > 2 || (argc == 2 && !on_host && strcmp(argv[1], "cuda") != 0)) {
    (void)fprintf(stderr, "Usage: encoder [host|cuda]\n");
    return 2;
  }
  const gov_provider_options options = {.struct_size = sizeof options,
                                        .device = {on_host ? GOV_DEVICE_HOST : GOV_DEVICE_CUDA, 0}};
  gov_provider *provider = NULL;
  check(gov_provider_create(&options, &provider, &error));
  const bool right_in_f32 = encode_batches(provider, false);
  const bool right_in_f16 = encode_batches(provider, true);
  gov_provider_release(provider);
  return right_in_f32 && right_in_f16 ? 0 : 1;
}
