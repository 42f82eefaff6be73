/* The example encoder, once warm, makes no host allocation on any thread. */
#include "counted.h"
#include "fixtures.h"
#include "reference.h"

enum { batch_count = 20 };

static struct encoder_weights weights;
static struct encoder_batch batches[batch_count];
static struct encoder_output outputs[batch_count];

static void release_executor(void *executor) { gov_executor_release(executor); }

static gov_executor *make_encoder(bool half) {
  uint32_t seed = 7;
  random_weights(&seed, &weights);
  for (int i = 0; i < batch_count; ++i)
    random_batch(&seed, &batches[i]);
  gov_executor *executor = NULL;
  OK(encoder_create_executor(make_provider(0), &weights, half, &executor, &error));
  after_test(release_executor, executor);
  return executor;
}

static uint64_t allocations_of_a_pass(gov_executor *executor) {
  memset(outputs, 0, sizeof outputs);
  const uint64_t before = host_allocations;
  for (int i = 0; i < batch_count; ++i)
    OK(encoder_run(executor, &batches[i], &outputs[i], &error));
  return host_allocations - before;
}

/* Gives how many are warm. */
static unsigned list(gov_executor *executor, gov_plan_info *plans) {
  unsigned warm = 0;
  for (uint32_t bucket = 0; bucket < encoder_bucket_count; ++bucket) {
    plans[bucket].struct_size = sizeof *plans;
    OK(gov_executor_describe(executor, bucket, &plans[bucket], &error));
    warm += plans[bucket].warm;
  }
  return warm;
}

static void expect_none_once_warm(bool half) {
  gov_executor *executor = make_encoder(half);
  gov_plan_info before[encoder_bucket_count], after[encoder_bucket_count];
  CHECK(allocations_of_a_pass(executor) > 0);
  CHECK(list(executor, before) >= 4);
  EQUAL(allocations_of_a_pass(executor), 0);
  list(executor, after);
  for (int bucket = 0; bucket < encoder_bucket_count; ++bucket) {
    EQUAL(after[bucket].warm, before[bucket].warm);
    EQUAL(after[bucket].device_bytes, before[bucket].device_bytes);
    EQUAL(after[bucket].builds, before[bucket].builds);
    EQUAL(after[bucket].runs, 2 * before[bucket].runs);
  }
  for (int i = 0; i < batch_count; ++i)
    CHECK(reference_distance(&weights, &batches[i], &outputs[i]) <= reference_tolerance(half));
}

/* Alone, so that no other test's clean-up is counted. */
TEST(ANYWHERE | ALONE, twenty_warm_batches_in_f32_make_no_host_allocation) {
  expect_none_once_warm(false);
}

TEST(ANYWHERE | ALONE, twenty_warm_batches_in_f16_make_no_host_allocation) {
  expect_none_once_warm(true);
}

static void allocate_once(void *counted) {
  const uint64_t before = host_allocations;
  void *volatile memory = malloc(1);
  *(uint64_t *)counted = host_allocations - before;
  free(memory);
}

TEST(ANYWHERE, the_counter_counts_on_this_thread_and_on_a_streams) {
  uint64_t here = 0, there = 0;
  allocate_once(&here);
  gov_stream *stream = make_stream(make_provider(0), 0);
  OK(gov_stream_launch_host(stream, allocate_once, &there, &error));
  synchronize(stream);
  CHECK(here != 0 && there != 0);
}

TEST(ANYWHERE, the_reference_tells_f16_from_f32_and_notices_one_wrong_token) {
  gov_executor *executor = make_encoder(true);
  struct encoder_batch *batch = &batches[0];
  OK(encoder_run(executor, batch, outputs, &error));
  const double distance = reference_distance(&weights, batch, outputs);
  CHECK(distance > reference_tolerance(false) && distance <= reference_tolerance(true));
  batch->tokens[0][0] ^= 1;
  CHECK(reference_distance(&weights, batch, outputs) > reference_tolerance(true));
}

TEST(ANYWHERE, the_encoder_refuses_a_batch_that_its_kernels_would_misread) {
  gov_executor *executor = make_encoder(false);
  struct encoder_batch batch = {.rows = encoder_most_rows + 1};
  REFUSED(INVALID_ARGUMENT, "up to 16 rows", encoder_run(executor, &batch, outputs, &error));
  batch.rows = 1;
  REFUSED(INVALID_ARGUMENT, "1 to 64 tokens", encoder_run(executor, &batch, outputs, &error));
  batch.lengths[0] = 1;
  batch.tokens[0][0] = encoder_vocabulary;
  REFUSED(INVALID_ARGUMENT, "unknown token", encoder_run(executor, &batch, outputs, &error));
}
