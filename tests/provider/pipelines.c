/* Memory that one stream allocates and another frees must come back while that one stays busy. */
#include "fixtures.h"

#include <semaphore.h>

enum { DEPTH = 4, ITEMS = 200 };

/* Each item's work ends only when the test allows it, so the consumer is never seen idle. */
static sem_t permits;
static void consume(void *unused) {
  (void)unused;
  sem_wait(&permits);
}

static void let_everything_through(void *consumer) {
  for (int i = 0; i < ITEMS; ++i)
    sem_post(&permits);
  synchronize(consumer);
}

/* Gives the peak of committed bytes. Sizes vary from `least` to `most`. */
static uint64_t run_pipeline(uint64_t least, uint64_t most, uint32_t flags, uint64_t limit) {
  gov_provider *provider = make_provider(limit);
  gov_stream *producer = make_stream(provider, flags), *consumer = make_stream(provider, flags);
  gov_completion done[DEPTH] = {0};
  uint32_t seed = 1;
  gov_stream_native(producer);
  gov_stream_native(consumer);
  EQUAL(sem_init(&permits, 0, 0), 0);
  after_test(let_everything_through, consumer);
  for (int item = 0; item < ITEMS; ++item) {
    if (item >= DEPTH) {
      sem_post(&permits);
      OK(gov_stream_wait(consumer, done[item % DEPTH], 20000 * MS, &error));
    }
    gov_buffer buffer;
    OK(try_allocate(provider, least + next_random(&seed) % (most - least + 1), producer, &buffer));
    OK(gov_stream_join(consumer, producer, &error));
    OK(gov_stream_launch_host(consumer, consume, NULL, &error));
    deallocate(provider, buffer, consumer);
    OK(gov_stream_mark(consumer, &done[item % DEPTH], &error));
  }
  let_everything_through(consumer);
  drop_stream(consumer);
  return stats(provider).peak_committed_bytes;
}

TEST(ANYWHERE, a_pipeline_commits_at_most_three_times_what_it_has_in_flight) {
  const uint64_t sizes[] = {512 * KiB, 4 * MiB, 40 * MiB};
  for (size_t i = 0; i < COUNT(sizes); ++i) {
    const uint64_t bound = 3 * DEPTH * sizes[i];
    CHECK(run_pipeline(sizes[i], sizes[i], GOV_STREAM_NO_CAPTURE, 0) <= bound);
    CHECK(run_pipeline(sizes[i], sizes[i], 0, 0) <= bound);
    CHECK(run_pipeline(sizes[i] / 2, sizes[i], GOV_STREAM_NO_CAPTURE, 0) <= bound);
  }
}

TEST(ANYWHERE, a_pipeline_of_small_buffers_stays_in_one_page) {
  EQUAL(run_pipeline(16 * KiB, 64 * KiB, GOV_STREAM_NO_CAPTURE, 0), 2 * MiB);
}

TEST(ANYWHERE, a_pipeline_leaves_the_rest_of_a_limit_alone) {
  CHECK(run_pipeline(4 * MiB, 4 * MiB, GOV_STREAM_NO_CAPTURE, GiB) <= 3 * DEPTH * 4 * MiB);
}
