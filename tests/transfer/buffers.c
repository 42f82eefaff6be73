/* Zeroed and from-host allocation, and the two ways to drop a buffer. */
#include "scene.h"

#include <pthread.h>

TEST(ANYWHERE, a_zeroed_buffer_is_zero_even_in_reused_memory) {
  set_scene();
  static const uint8_t zeros[4000];
  gov_buffer buffer;
  for (int manner = 0; manner < 4; ++manner) {
    gov_provider *from = manner & 1 ? pinned : provider;
    const gov_buffer dirty = allocate(from, 4000, NULL);
    OK(gov_stream_fill(stream, &dirty, 0, 0xff, 4000, &error));
    OK(gov_provider_deallocate_sync(from, &dirty, &error));
    OK(gov_provider_allocate_zeroed(from, 1000, 4, 4, manner & 2 ? stream : NULL, 0, &buffer,
                                    &error));
    CHECK(buffer.bytes == 4000 && overlap(buffer, dirty));
    CHECK(from == pinned ? !memcmp(bytes_of(buffer), zeros, 4000)
                         : device_has(buffer, zeros, 4000));
    OK(gov_provider_deallocate_sync(from, &buffer, &error));
  }
}

TEST(ANYWHERE, the_source_of_a_from_host_buffer_can_change_once_the_call_returns) {
  set_scene();
  const uint8_t *expected = pageable(4000, 1);
  uint8_t *sources[] = {pageable(4000, 1), bytes_of(on_host(4000, 1))};
  gov_buffer buffer;
  for (size_t i = 0; i < COUNT(sources); ++i) {
    close_gate(stream);
    open_gate_in(30);
    OK(gov_provider_allocate_from_host(provider, sources[i], 500, 8, 8, stream, 0, &buffer,
                                       &error));
    memset(sources[i], 0, 4000);
    CHECK(device_has(buffer, expected, 4000));
    deallocate(provider, buffer, stream);
  }
  OK(gov_provider_allocate_from_host(pinned, expected, 4000, 1, 1, NULL, 0, &buffer, &error));
  CHECK(memcmp(bytes_of(buffer), expected, 4000) == 0);
  deallocate(pinned, buffer, NULL);
}

TEST(ANYWHERE, empty_buffers_work_in_every_operation) {
  set_scene();
  gov_buffer a, b;
  OK(gov_provider_allocate_zeroed(provider, 0, 4, 4, stream, 0, &a, &error));
  OK(gov_provider_allocate_from_host(provider, NULL, 0, 4, 4, stream, 0, &b, &error));
  OK(gov_stream_upload(stream, &a, 0, NULL, 0, &error));
  OK(gov_stream_download(stream, NULL, &a, 0, 0, &error));
  OK(gov_stream_copy(stream, &a, 0, &b, 0, 0, &error));
  OK(gov_stream_fill(stream, &a, 0, 0, 0, &error));
  OK(transfer_one(GOV_DIRECTION_WITHIN, a.address, b.address, 0));
  EQUAL(stats(provider).live_buffers, 2);
  deallocate(provider, a, stream);
  OK(gov_provider_deallocate_sync(provider, &b, &error));
}

TEST(ANYWHERE, a_count_that_overflows_is_refused_before_anything_is_allocated) {
  set_scene();
  gov_buffer buffer;
  REFUSED(
      INVALID_ARGUMENT, "overflows",
      gov_provider_allocate_zeroed(provider, SIZE_MAX / 4 + 2, 4, 4, stream, 0, &buffer, &error));
  REFUSED(
      INVALID_ARGUMENT, "overflows",
      gov_provider_allocate_from_host(pinned, "", SIZE_MAX, SIZE_MAX, 4, NULL, 0, &buffer, &error));
  REFUSED(INVALID_ARGUMENT, "`from` is null",
          gov_provider_allocate_from_host(provider, NULL, 1, 1, 1, NULL, 0, &buffer, &error));
  EQUAL(stats(provider).peak_committed_bytes + stats(pinned).peak_committed_bytes, 0);
}

TEST(FAKE, a_buffer_that_cannot_be_filled_is_not_kept) {
  set_scene();
  gov_buffer buffer;
  fake()->fail_call("cuMemsetD8Async", 1, CUDA_ERROR_UNKNOWN);
  REFUSED(DRIVER, "cuMemsetD8Async",
          gov_provider_allocate_zeroed(provider, 1, 1, 1, stream, 0, &buffer, &error));
  EQUAL(stats(provider).live_buffers, 0);
}

static atomic_bool dropped;

static void *drop_waiting(void *buffer) {
  OK(gov_provider_deallocate_sync(provider, buffer, &error));
  dropped = true;
  return NULL;
}

TEST(ANYWHERE, the_waiting_free_waits_for_a_stream_that_it_was_never_told_of) {
  set_scene();
  gov_buffer buffer = allocate(provider, MiB, stream);
  if (running_on(DRIVER)) {
    use_context();
    close_raw_gate(make_raw_stream());
  } else {
    close_gate(make_stream(pinned, 0));
  }
  pthread_t thread;
  dropped = false;
  EQUAL(pthread_create(&thread, NULL, drop_waiting, &buffer), 0);
  sleep_ms(100);
  const bool dropped_early = dropped;
  open_gate();
  EVENTUALLY(dropped);
  pthread_join(thread, NULL);
  CHECK(!dropped_early);
}

TEST(ANYWHERE, a_stream_ordered_free_returns_at_once_and_orders_its_stream) {
  set_scene();
  gov_stream *freer = make_stream(provider, 0);
  const gov_buffer ordered = allocate(provider, MiB, stream), loose = allocate(provider, MiB, NULL);
  close_gate(stream);
  deallocate(provider, loose, stream);
  deallocate(provider, ordered, freer);
  CHECK(gate_is_shut());
  open_gate_in(100);
  synchronize(freer);
  CHECK(!gate_is_shut());
}

TEST(FAKE, after_a_stream_ordered_free_fails_the_waiting_free_reclaims_the_buffer) {
  set_scene();
  gov_stream *freer = make_stream(provider, 0);
  const gov_buffer buffer = allocate(provider, MiB, stream);
  fake()->fail_call("cuEventRecord", 1, CUDA_ERROR_UNKNOWN);
  REFUSED(DRIVER, "cuEventRecord", gov_provider_deallocate(provider, &buffer, freer, &error));
  EQUAL(stats(provider).live_bytes, MiB);
  OK(gov_provider_deallocate_sync(provider, &buffer, &error));
  EQUAL(stats(provider).live_bytes, 0);
  REFUSED(UNKNOWN_BUFFER, "not live", gov_provider_deallocate(provider, &buffer, freer, &error));
  CHECK(holds(stream, on_device(64), 0));
}

/* The fake aborts on an unmap under queued work, and a GPU faults. */
TEST(ANYWHERE, a_buffer_dropped_at_once_outlives_the_copy_into_it) {
  set_scene();
  const gov_buffer source = on_device(4 * MiB);
  for (int round = 0; round < 64; ++round) {
    const gov_buffer target = allocate(provider, 4 * MiB, stream);
    OK(gov_stream_copy(stream, &target, 0, &source, 0, 4 * MiB, &error));
    if (round % 2)
      deallocate(provider, target, stream);
    else
      OK(gov_provider_deallocate_sync(provider, &target, &error));
    trim(provider);
  }
  wait_idle(provider);
  trim(provider);
  EQUAL(stats(provider).committed_bytes, 4 * MiB);
}
