/* Single ways to fail, which no sweep and no other suite states for certain. */
#include "fault.h"
#include "fixtures.h"

TEST(HOST | FAKE | ALONE, threads_that_come_and_go_leave_the_bookkeeping_flat) {
  gov_provider *provider = make_provider(0);
  for (int i = 0; i < 2; ++i)
    run_threads(1, use_a_stream_and_leave, provider);
  const int64_t blocks = live_blocks;
  const int64_t mapped = mapped_bytes;
  CHECK(blocks > 0 && mapped > 0);
  for (int i = 0; i < 200; ++i)
    run_threads(1, use_a_stream_and_leave, provider);
  EQUAL(live_blocks, blocks);
  EQUAL(mapped_bytes, mapped);
}

/* The fake driver aborts on a destroyed stream's handle, and on an unmap under queued work. */
TEST(FAKE | ALONE, a_destroyed_streams_handle_is_never_touched_and_its_use_still_holds) {
  gov_provider *provider = make_provider(0);
  use_context();
  CUstream dying = make_raw_stream();
  gov_stream *user = import_stream(provider, dying);
  const gov_buffer buffer = allocate(provider, 2 * MiB, NULL);
  close_gate(user);
  CU(MemsetD8Async(buffer.address, 1, 1, dying));
  OK(gov_provider_record_use(provider, &buffer, user, &error));
  drop_stream(user);
  destroy_raw_stream(dying);
  deallocate(provider, buffer, NULL);
  EQUAL(trim(provider), 0);
  CHECK(!overlap(buffer, free_after_test(allocate(provider, 2 * MiB, NULL))));
  open_gate();
  wait_idle(provider);
  EQUAL(trim(provider), 2 * MiB);
}

static uint64_t count_and_give_nothing(void *calls, uint64_t wanted) {
  (void)wanted;
  ++*(unsigned *)calls;
  return 0;
}

static void remove_reclaimer(void *reclaimer) { OK(gov_reclaimer_remove(reclaimer, &error)); }

TEST(HOST | FAKE, a_size_that_wraps_asks_no_reclaimer_and_trims_nothing) {
  static unsigned calls;
  gov_provider *provider = make_provider(8 * MiB);
  gov_reclaimer *reclaimer = NULL;
  gov_buffer buffer;
  OK(gov_reclaimer_add(gov_provider_budget(provider), NULL, 0, count_and_give_nothing, &calls,
                       &reclaimer, &error));
  after_test(remove_reclaimer, reclaimer);
  free_after_test(allocate(provider, 2 * MiB, NULL));
  deallocate(provider, allocate(provider, 4 * MiB, NULL), NULL);
  wait_idle(provider);
  for (size_t below = 0; below < 4 * MiB; below = below * 16 + 1)
    REFUSED(INVALID_ARGUMENT, "wrapped",
            gov_provider_allocate(provider, SIZE_MAX - below, 256, NULL, 0, &buffer, &error));
  EQUAL(calls, 0);
  EQUAL(stats(provider).committed_bytes, 6 * MiB);
  REFUSED(OVER_BUDGET, "limit", try_allocate(provider, 8 * MiB, NULL, &buffer));
  CHECK(calls != 0);
}

static int fail_each_wait(const char *call) {
  return strcmp(call, "cuStreamSynchronize") == 0 ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

TEST(FAKE | ALONE, a_wake_that_cannot_wait_unmaps_nothing_under_its_copies) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = gov_provider_copy_stream(provider);
  const gov_buffer kept = free_after_test(allocate_filled(provider, 64, stream, 7));
  OK(gov_provider_sleep(provider, NULL, NULL, &error));
  close_gate(stream);
  fake()->screen_calls(fail_each_wait);
  REFUSED(DRIVER, "cuStreamSynchronize", gov_provider_wake(provider, NULL, NULL, &error));
  fake()->screen_calls(NULL);
  open_gate();
  OK(gov_provider_wake(provider, NULL, NULL, &error));
  CHECK(holds(stream, kept, 7));
}

TEST(FAKE | ALONE, a_region_grows_again_over_a_page_that_would_not_unmap) {
  gov_provider *provider = make_provider(0);
  const gov_region_options options = {.struct_size = sizeof options, .capacity_bytes = 2 * MiB};
  gov_region *region = NULL;
  OK(gov_region_create(provider, &options, &region, &error));
  OK(gov_region_resize(region, 2 * MiB, NULL, NULL, NULL, &error));
  fake()->fail_call("cuMemUnmap", 1, CUDA_ERROR_UNKNOWN);
  OK(gov_region_resize(region, 0, NULL, NULL, NULL, &error));
  wait_idle(provider);
  EQUAL(stats(provider).quarantined_bytes, 2 * MiB);
  OK(gov_region_resize(region, 2 * MiB, NULL, NULL, NULL, &error));
  gov_region_release(region);
}
