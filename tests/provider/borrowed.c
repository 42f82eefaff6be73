/* Borrowed handles that may die, or be given to another stream, at any time. */
#include "borrowed_scene.h"

#include <malloc.h>

TEST(ANYWHERE, a_borrowed_handle_gives_one_stream_which_reuses_its_frees_at_once) {
  set_borrowing_scene(0);
  gov_stream *owner = make_stream(lender, 0);
  const gov_native_stream handle = gov_stream_native(owner);
  CHECK(borrow(handle, 0) == borrow(handle, 0));
  CHECK(borrow(handle, 0) != borrow(gov_stream_native(make_stream(lender, 0)), 0));
  EQUAL(gov_stream_native(borrow(handle, 0)), handle);
  close_gate(owner);
  const gov_buffer first = allocate_and_free_on(handle, 4 * MiB);
  EQUAL(allocate_and_free_on(handle, 4 * MiB).address, first.address);
  CHECK(!overlap(first, free_after_test(allocate(provider, 4 * MiB, other))));
}

TEST(ANYWHERE, others_get_a_borrowed_streams_free_once_its_handle_is_borrowed_again) {
  set_borrowing_scene(0);
  gov_stream *owner = make_stream(lender, 0);
  allocate_and_free_on(gov_stream_native(owner), 4 * MiB);
  synchronize(owner);
  EQUAL(stats(provider).pending_bytes, 4 * MiB);
  borrow(gov_stream_native(owner), 0);
  EVENTUALLY(stats(provider).pending_bytes == 0);
}

static void free_it(void *buffer) { deallocate(provider, *(gov_buffer *)buffer, NULL); }

TEST(ANYWHERE, no_kind_of_free_touches_a_dead_handle_and_each_waits_for_its_work) {
  set_borrowing_scene(0);
  gov_stream *owner = make_stream(lender, 0);
  gov_stream *stream = borrow(gov_stream_native(owner), 0);
  gov_pool *pool = make_pool();
  gov_buffer own[4];
  for (size_t i = 0; i < COUNT(own); ++i)
    own[i] = allocate(provider, 2 * MiB, stream);
  const gov_buffer pooled = from_pool(pool, 2 * MiB, stream);
  const gov_buffer used = allocate(provider, 2 * MiB, other);
  const gov_buffer foreign = allocate(provider, 2 * MiB, other);
  OK(gov_provider_record_use(provider, &used, stream, &error));
  OK(gov_stream_launch_host(other, free_it, &own[3], &error));
  synchronize(other);
  close_gate(owner);
  drop_stream(owner);

  deallocate(provider, own[0], stream);
  deallocate(provider, own[1], other);
  deallocate(provider, own[2], NULL);
  deallocate(provider, pooled, stream);
  deallocate(provider, used, other);
  deallocate(provider, foreign, stream);
  drop_pool(pool);
  drop_stream(stream);
  EQUAL(trim(provider), 0);
  EQUAL(stats(provider).pending_bytes, 14 * MiB);
  open_gate_in(30);
  wait_idle(provider);
  CHECK(!gate_is_shut());
  EQUAL(trim(provider), 14 * MiB);
}

TEST(FAKE | ALONE, a_stream_that_gets_a_dead_ones_handle_does_not_get_its_busy_memory) {
  set_borrowing_scene(0);
  CUstream dead = make_raw_stream();
  gov_stream *stream = borrow((uintptr_t)dead, 0);
  const gov_buffer late = allocate(provider, 2 * MiB, stream);
  const gov_buffer early = allocate_and_free_on((uintptr_t)dead, 2 * MiB);
  close_raw_gate(dead);
  destroy_raw_stream(dead);
  CUstream heir = make_raw_stream();
  CHECK(heir == dead && borrow((uintptr_t)heir, 0) != stream);
  deallocate(provider, late, stream);
  drop_stream(stream);
  for (int round = 0; round < 2; ++round) {
    const gov_buffer next =
        free_after_test(allocate(provider, 2 * MiB, borrow((uintptr_t)heir, 0)));
    CHECK(!overlap(next, early) && !overlap(next, late));
    CU(StreamSynchronize(heir));
    EQUAL(trim(provider), 0);
  }
  CHECK(stats(provider).pending_bytes == 4 * MiB && stats(provider).graph_bytes == 0);
  open_gate();
  wait_idle(provider);
  EQUAL(trim(provider), 4 * MiB);
}

static void leave_a_free_on_a_dead_handle(uint64_t bytes) {
  gov_stream *owner = NULL;
  OK(gov_stream_create(lender, 0, &owner, &error));
  allocate_and_free_on(gov_stream_native(owner), bytes);
  gov_stream_release(owner);
}

TEST(ANYWHERE, a_claim_at_the_limit_gets_the_frees_of_a_dead_handle) {
  set_borrowing_scene(4 * MiB);
  for (int round = 0; round < 3; ++round)
    leave_a_free_on_a_dead_handle(4 * MiB);
  free_after_test(allocate(provider, 4 * MiB, other));
}

TEST(ANYWHERE, the_same_holds_with_an_injected_allocator) {
  set_borrowing_scene(4 * MiB);
  const struct eager *eager = inject_eager(provider);
  for (int round = 0; round < 3; ++round)
    leave_a_free_on_a_dead_handle(4 * MiB);
  free_after_test(allocate(provider, 4 * MiB, other));
  EQUAL(eager->releases, 3);
}

TEST(ANYWHERE, an_isolated_free_on_a_borrowed_stream_is_released_before_it_returns) {
  set_borrowing_scene(0);
  OK(gov_provider_configure(provider, "isolate=on", &error));
  leave_a_free_on_a_dead_handle(4096);
  EQUAL(stats(provider).committed_bytes, 0);
}

TEST(ANYWHERE, the_frees_of_dead_handles_keep_a_provider_from_neither_sleep_nor_close) {
  set_borrowing_scene(0);
  leave_a_free_on_a_dead_handle(4 * MiB);
  OK(gov_provider_sleep(provider, NULL, NULL, &error));
  OK(gov_provider_wake(provider, NULL, NULL, &error));
  EQUAL(stats(provider).committed_bytes, 0);
  for (int round = 0; round < 3; ++round)
    leave_a_free_on_a_dead_handle(4 * MiB);
  OK(gov_provider_close(provider, 0, GOV_FOREVER, &error));
  EQUAL(stats(provider).committed_bytes, 0);
}

TEST(FAKE | ALONE, a_released_provider_ends_although_a_dead_handle_has_frees) {
  lender = make_provider(0);
  provider = make_provider(0);
  leave_a_free_on_a_dead_handle(4 * MiB);
  OK(gov_provider_begin_capture(provider, &error));
  drop_provider(provider);
  EVENTUALLY(fake()->usage().page_bytes == 0 && fake()->usage().streams == 2);
}

static uint64_t host_bytes(void) {
  const struct mallinfo2 info = mallinfo2();
  return info.uordblks + info.hblkhd;
}

TEST(FAKE | ALONE, many_short_lived_handles_take_bounded_memory_and_few_waits) {
  set_borrowing_scene(0);
  uint64_t warm = 0;
  for (int round = 0; round < 1200; ++round) {
    warm = round == 300 ? host_bytes() : warm;
    leave_a_free_on_a_dead_handle(256 * KiB);
  }
  CHECK(host_bytes() <= warm + MiB);
  CHECK(stats(provider).peak_committed_bytes < 64 * MiB);
  CHECK(fake()->calls("cuCtxSynchronize") <= 10);
}

TEST(FAKE | ALONE, large_frees_of_dead_handles_do_not_fill_the_device) {
  set_borrowing_scene(0);
  for (int round = 0; round < 24; ++round)
    leave_a_free_on_a_dead_handle(FAKE_DEVICE_BYTES / 32);
  CHECK(stats(provider).peak_committed_bytes <= FAKE_DEVICE_BYTES / 4);
}

TEST(FAKE | ALONE, an_allocation_grows_with_no_wait_while_an_announcement_forbids_the_drain) {
  set_borrowing_scene(0);
  OK(gov_provider_begin_capture(provider, &error));
  for (int round = 0; round < 7; ++round)
    leave_a_free_on_a_dead_handle(FAKE_DEVICE_BYTES / 32);
  OK(gov_provider_end_capture(provider, &error));
  CHECK(stats(provider).waited_ns == 0 && fake()->calls("cuCtxSynchronize") == 0);
}

static void use_the_threads_own_stream(unsigned index, void *unused) {
  (void)index;
  (void)unused;
  const gov_buffer first = allocate_and_free_on((uintptr_t)CU_STREAM_PER_THREAD, 256 * KiB);
  EQUAL(allocate_and_free_on((uintptr_t)CU_STREAM_PER_THREAD, 256 * KiB).address, first.address);
}

TEST(FAKE | ALONE, the_streams_of_threads_that_have_ended_are_dropped) {
  set_borrowing_scene(0);
  for (int round = 0; round < 400; ++round)
    run_threads(1, use_the_threads_own_stream, NULL);
  CHECK(stats(provider).peak_committed_bytes < 64 * MiB);
}

static void borrow_on_this_thread(unsigned index, void *out) {
  (void)index;
  OK(gov_stream_borrow(provider, (uintptr_t)CU_STREAM_PER_THREAD, GOV_STREAM_LASTING, out, &error));
}

TEST(DRIVER, each_thread_borrows_a_per_thread_stream_of_its_own) {
  set_borrowing_scene(0);
  gov_stream *theirs = NULL;
  run_threads(1, borrow_on_this_thread, (void *)&theirs);
  gov_stream *mine = borrow((uintptr_t)CU_STREAM_PER_THREAD, 0);
  CHECK(mine != theirs && mine == borrow((uintptr_t)CU_STREAM_PER_THREAD, GOV_STREAM_LASTING));
  gov_buffer buffer;
  REFUSED(INVALID_ARGUMENT, "another thread's", try_allocate(provider, 256, theirs, &buffer));
  buffer = allocate_filled(provider, 4 * MiB, mine, 4);
  CHECK(holds(mine, buffer, 4));
  deallocate(provider, buffer, theirs);
  gov_stream_release(theirs);
  expect_everything_back();
}

static void churn_on_brief_handles(unsigned index, void *unused) {
  (void)unused;
  for (int round = 0; round < 40; ++round) {
    gov_stream *owner = NULL, *stream = NULL;
    OK(gov_stream_create(lender, 0, &owner, &error));
    OK(gov_stream_borrow(provider, gov_stream_native(owner), 0, &stream, &error));
    const gov_buffer buffer = allocate_filled(provider, 64 * KiB, stream, (uint8_t)index);
    CHECK(holds(stream, buffer, (uint8_t)index));
    OK(gov_stream_fill(stream, &buffer, 0, 0xff, buffer.bytes, &error));
    gov_stream_release(owner);
    deallocate(provider, buffer, stream);
    gov_stream_release(stream);
    if (round % 4 == 0)
      wait_idle(provider);
  }
}

TEST(ANYWHERE, threads_borrow_destroy_and_wait_at_the_same_time) {
  set_borrowing_scene(0);
  run_threads(4, churn_on_brief_handles, NULL);
  expect_everything_back();
}

TEST(ANYWHERE, borrowing_names_what_is_wrong_with_a_call) {
  set_borrowing_scene(0);
  const gov_native_stream handle = gov_stream_native(make_stream(lender, 0));
  gov_stream *stream = NULL;
  gov_buffer buffer;
  REFUSED(INVALID_ARGUMENT, "provider", gov_stream_borrow(NULL, handle, 0, &stream, &error));
  REFUSED(INVALID_ARGUMENT, "out", gov_stream_borrow(provider, handle, 0, NULL, &error));
  REFUSED(INVALID_ARGUMENT, "flags", gov_stream_borrow(provider, handle, 16, &stream, &error));
  REFUSED(INVALID_ARGUMENT, "GOV_STREAM_LASTING",
          gov_stream_borrow(provider, handle, GOV_STREAM_NO_CAPTURE, &stream, &error));
  REFUSED(INVALID_ARGUMENT, "borrowed from another provider",
          try_allocate(lender, 256, borrow(handle, 0), &buffer));
}

TEST(FAKE | ALONE, a_handle_that_passes_to_another_device_is_refused) {
  set_borrowing_scene(0);
  CUstream handle = make_raw_stream();
  allocate_and_free_on((uintptr_t)handle, 256);
  destroy_raw_stream(handle);
  push_context(1);
  CHECK(make_raw_stream() == handle);
  pop_context();
  gov_stream *stream = NULL;
  REFUSED(WRONG_DEVICE, NULL, gov_stream_borrow(provider, (uintptr_t)handle, 0, &stream, &error));
}
