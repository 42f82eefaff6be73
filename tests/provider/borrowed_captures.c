/* Borrowed handles in captures, and those that are borrowed for good. */
#include "borrowed_scene.h"

static CUstream begin_on(CUstream handle) {
  after_test(abandon_capture, handle);
  CU(StreamBeginCapture(handle, CU_STREAM_CAPTURE_MODE_GLOBAL));
  return handle;
}

TEST(DRIVER, a_capture_on_a_borrowed_handle_keeps_its_memory_even_after_the_handle_dies) {
  set_borrowing_scene(0);
  for (int frees_later = 0; frees_later < 2; ++frees_later) {
    CUstream handle = make_raw_stream();
    const gov_buffer earlier = allocate_and_free_on((uintptr_t)handle, 4 * MiB);
    gov_stream *stream = borrow((uintptr_t)begin_on(handle), 0);
    const gov_buffer scratch = allocate_filled(provider, 4 * MiB, stream, 1);
    if (!frees_later)
      deallocate(provider, scratch, stream);
    CUgraphExec graph = end_capture(handle);
    destroy_raw_stream(handle);
    if (frees_later)
      deallocate(provider, scratch, stream);
    CHECK(!overlap(scratch, earlier));
    expect_held_by(graph, scratch);
  }
}

TEST(DRIVER, a_use_that_is_recorded_in_such_a_capture_holds_an_older_buffer) {
  set_borrowing_scene(0);
  CUstream handle = make_raw_stream();
  gov_stream *stream = borrow((uintptr_t)handle, 0);
  const gov_buffer input = allocate(provider, 4 * MiB, stream);
  OK(gov_provider_record_use(provider, &input, borrow((uintptr_t)begin_on(handle), 0), &error));
  CU(MemsetD8Async(input.address, 1, input.bytes, handle));
  deallocate(provider, input, stream);
  expect_held_by(end_capture(handle), input);
}

TEST(DRIVER, a_later_graph_of_a_borrowed_handle_does_not_hold_an_earlier_ones_buffer) {
  set_borrowing_scene(0);
  CUstream handle = make_raw_stream();
  gov_stream *stream = borrow((uintptr_t)begin_on(handle), 0);
  const gov_buffer output = allocate_filled(provider, 4 * MiB, stream, 1);
  CU(GraphExecDestroy(end_capture(handle)));
  borrow((uintptr_t)begin_on(handle), 0);
  CUgraphExec later = end_capture(handle);
  borrow((uintptr_t)handle, 0);
  deallocate(provider, output, stream);
  expect_everything_back();
  CU(GraphExecDestroy(later));
}

TEST(DRIVER, captures_on_a_borrowed_handle_share_a_pool) {
  set_borrowing_scene(0);
  gov_pool *pool = make_pool();
  CUstream handle = make_raw_stream();
  CUgraphExec graphs[2];
  gov_buffer scratch[2];
  for (size_t i = 0; i < COUNT(graphs); ++i) {
    gov_stream *stream = borrow((uintptr_t)begin_on(handle), 0);
    scratch[i] = from_pool(pool, 4 * MiB, stream);
    CU(MemsetD8Async(scratch[i].address, 1, 4 * MiB, handle));
    deallocate(provider, scratch[i], stream);
    graphs[i] = end_capture(handle);
  }
  EQUAL(scratch[1].address, scratch[0].address);
  destroy_raw_stream(handle);
  drop_pool(pool);
  CU(GraphExecDestroy(graphs[1]));
  expect_held_by(graphs[0], scratch[0]);
}

/* Such a stream is what a thread has if another ends the capture just after the borrowing. */
TEST(DRIVER, a_stream_from_a_capture_that_has_ended_reuses_nothing_but_is_waited_for) {
  set_borrowing_scene(0);
  CUstream handle = make_raw_stream();
  gov_stream *stream = borrow((uintptr_t)begin_on(handle), 0);
  CU(GraphExecDestroy(end_capture(handle)));
  borrow((uintptr_t)handle, 0);
  const gov_buffer first = allocate(provider, 4 * MiB, stream);
  deallocate(provider, first, stream);
  const gov_buffer second = allocate(provider, 4 * MiB, stream);
  CHECK(!overlap(first, second));
  close_raw_gate(handle);
  deallocate(provider, second, other);
  synchronize(other);
  EQUAL(trim(provider), 0);
}

static void expect_no_wait_for_the_device(CUstream capturing) {
  gov_buffer buffer;
  REFUSED(OVER_BUDGET, "limit", try_allocate(provider, 4 * MiB, other, &buffer));
  REFUSED(TIMEOUT, "pending", gov_provider_wait_idle(provider, 5 * MS, &error));
  CU(GraphExecDestroy(end_capture(capturing)));
}

TEST(DRIVER, the_device_is_not_waited_for_during_a_capture_that_is_announced_or_seen) {
  set_borrowing_scene(4 * MiB);
  CUstream dying = make_raw_stream(), unseen = make_raw_stream();
  allocate_and_free_on((uintptr_t)dying, 4 * MiB);
  destroy_raw_stream(dying);
  begin();
  expect_no_wait_for_the_device(raw(captured));

  OK(gov_provider_begin_capture(provider, &error));
  expect_no_wait_for_the_device(begin_on(unseen));
  OK(gov_provider_end_capture(provider, &error));

  gov_buffer buffer;
  REFUSED(OVER_BUDGET, "limit",
          try_allocate(provider, 4 * MiB, borrow((uintptr_t)begin_on(unseen), 0), &buffer));
  CU(GraphExecDestroy(end_capture(unseen)));
  free_after_test(allocate(provider, 4 * MiB, other));
}

static void wait_or_end_the_announcement(unsigned index, void *unused) {
  (void)unused;
  if (index == 0) {
    wait_idle(provider);
    return;
  }
  sleep_ms(30);
  OK(gov_provider_end_capture(provider, &error));
}

TEST(ANYWHERE, a_wait_for_a_borrowed_streams_frees_goes_on_once_an_announcement_ends) {
  set_borrowing_scene(0);
  allocate_and_free_on(gov_stream_native(make_stream(lender, 0)), 4 * MiB);
  OK(gov_provider_begin_capture(provider, &error));
  run_threads(2, wait_or_end_the_announcement, NULL);
  EQUAL(trim(provider), 4 * MiB);
}

TEST(DRIVER, the_legacy_stream_is_borrowed_for_good_under_both_of_its_handles) {
  set_borrowing_scene(0);
  gov_stream *legacy = borrow(0, GOV_STREAM_ANNOUNCES_CAPTURES | GOV_STREAM_GUARDS_FREES);
  CHECK(legacy == borrow((uintptr_t)CU_STREAM_LEGACY, 0) && legacy == borrow(0, 0));
  const gov_buffer own = allocate_filled(provider, 2 * MiB, legacy, 2);
  const gov_buffer plain = allocate(provider, 2 * MiB, NULL);
  CHECK(holds(legacy, own, 2));
  close_gate(legacy);
  deallocate(provider, own, legacy);
  deallocate(provider, plain, NULL);
  EQUAL(stats(provider).pending_bytes, 4 * MiB);
  open_gate();
  EVENTUALLY(stats(provider).pending_bytes == 0);
}

TEST(ANYWHERE, a_lasting_handle_keeps_its_first_flags_and_needs_no_further_borrowing) {
  gov_stream *owner = make_stream(make_provider(0), 0);
  set_borrowing_scene(0);
  const gov_native_stream handle = gov_stream_native(owner);
  gov_stream *stream = borrow(handle, GOV_STREAM_LASTING | GOV_STREAM_ANNOUNCES_CAPTURES);
  deallocate(provider, allocate(provider, 4 * MiB, stream), stream);
  const uint64_t calls = running_on(FAKE) ? fake()->calls(NULL) : 0;
  CHECK(stream == borrow(handle, 0) && stream == borrow(handle, GOV_STREAM_LASTING));
  allocate_and_free_on(handle, 4 * MiB);
  CHECK(!running_on(FAKE) || fake()->calls(NULL) == calls);
  EVENTUALLY(stats(provider).pending_bytes == 0);
  deallocate(lender, allocate(lender, 256, stream), stream);
}

TEST(DRIVER, a_lasting_handle_is_the_same_stream_in_a_capture_and_reuses_its_frees_there) {
  use_context();
  CUstream handle = make_raw_stream();
  set_borrowing_scene(0);
  gov_stream *stream =
      borrow((uintptr_t)handle, GOV_STREAM_LASTING | GOV_STREAM_ANNOUNCES_CAPTURES);
  OK(gov_provider_begin_capture(provider, &error));
  CHECK(borrow((uintptr_t)begin_on(handle), 0) == stream);
  const gov_buffer scratch = allocate_and_free_on((uintptr_t)handle, 4 * MiB);
  CU(MemsetD8Async(scratch.address, 1, scratch.bytes, handle));
  EQUAL(allocate_and_free_on((uintptr_t)handle, 4 * MiB).address, scratch.address);
  CUgraphExec graph = end_capture(handle);
  OK(gov_provider_end_capture(provider, &error));
  expect_held_by(graph, scratch);
}

TEST(ANYWHERE, a_buffer_from_before_its_handle_became_lasting_still_waits_for_it) {
  gov_stream *owner = make_stream(make_provider(0), 0);
  set_borrowing_scene(0);
  const gov_buffer buffer = allocate(provider, 4 * MiB, borrow(gov_stream_native(owner), 0));
  close_gate(owner);
  deallocate(provider, buffer, borrow(gov_stream_native(owner), GOV_STREAM_LASTING));
  EQUAL(trim(provider), 0);
  open_gate();
  expect_everything_back();
}
