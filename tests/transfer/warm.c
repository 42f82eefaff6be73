/* A warm batch makes no host allocation. */
#include "counted.h"
#include "scene.h"

static uint64_t allocations_of(const gov_batch *batch) {
  const uint64_t before = host_allocations;
  for (int round = 0; round < 10; ++round) {
    gov_completion completion = 0;
    OK(gov_stream_transfer_async(stream, batch, &completion, &error));
    OK(gov_stream_wait(stream, completion, GOV_FOREVER, &error));
    OK(gov_stream_transfer(stream, batch, &error));
  }
  return host_allocations - before;
}

/* A host stream has two lists of tasks, which grow to the longest backlog that each has seen. */
static void warm_up(const gov_batch *batch) {
  for (int round = 0; round < 12 && running_on(HOST); ++round) {
    close_gate(stream);
    OK(gov_stream_transfer_async(stream, batch, NULL, &error));
    open_gate();
    synchronize(stream);
    if (round % 2)
      OK(transfer_one(batch->direction, batch->ranges->to, batch->ranges->from, 1));
  }
  for (int round = 0; round < 10; ++round)
    allocations_of(batch);
}

static void expect_none_once_warm(size_t count, uint64_t bytes) {
  static gov_range_copy copies[1024];
  const gov_buffer host = on_host(2 * count * bytes, 1), device = on_device(host.bytes);
  for (size_t i = 0; i < count; ++i) {
    const uint64_t at = 2 * bytes * (count - 1 - i);
    copies[i] = (gov_range_copy){device.address + at, host.address + at, bytes};
  }
  const gov_batch batch = batch_of(GOV_DIRECTION_UPLOAD, copies, count);
  warm_up(&batch);
  EQUAL(allocations_of(&batch), 0);
}

TEST(ANYWHERE, a_warm_batch_of_small_entries_makes_no_host_allocation) {
  set_scene();
  expect_none_once_warm(1, 4 * KiB);
  expect_none_once_warm(1024, 4 * KiB);
}

TEST(ANYWHERE, a_warm_batch_of_large_entries_makes_no_host_allocation) {
  set_scene();
  expect_none_once_warm(8, 512 * KiB);
}

TEST(ANYWHERE, the_counter_counts_what_gov_allocates) {
  const uint64_t before = host_allocations;
  set_scene();
  CHECK(host_allocations > before);
}
