/* Streams, their copies, and the calling thread's context. */
#include "eager.h"

static void count(void *counter) { ++*(atomic_int *)counter; }

TEST(ANYWHERE, copies_and_fills_land_at_their_offsets) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  const gov_buffer first = allocate_filled(provider, 9, stream, '.');
  const gov_buffer second = allocate_filled(provider, 9, stream, '-');
  char text[10] = {0};
  OK(gov_stream_upload(stream, &first, 2, "abcd", 4, &error));
  OK(gov_stream_copy(stream, &second, 1, &first, 3, 4, &error));
  OK(gov_stream_copy(stream, &second, 7, &second, 1, 2, &error));
  OK(gov_stream_fill(stream, &second, 5, '*', 1, &error));
  OK(gov_stream_download(stream, text, &second, 0, 9, &error));
  synchronize(stream);
  assert_string_equal(text, "-bcd.*-bc");
  deallocate(provider, first, stream);
  deallocate(provider, second, stream);
}

TEST(ANYWHERE, a_joined_stream_waits_for_the_work_so_far) {
  gov_stream *leader = make_stream(make_provider(0), 0);
  gov_stream *follower = make_stream(make_provider(0), 0);
  close_gate(leader);
  OK(gov_stream_join(follower, leader, &error));
  CHECK(gate_is_shut());
  open_gate_in(50);
  synchronize(follower);
  CHECK(!gate_is_shut());
}

TEST(ANYWHERE, a_release_does_not_wait_and_queued_work_still_runs) {
  static atomic_int ran;
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  close_gate(stream);
  OK(gov_stream_launch_host(stream, count, &ran, &error));
  drop_stream(stream);
  drop_provider(provider);
  CHECK(gate_is_shut() && ran == 0);
  open_gate();
  EVENTUALLY(ran == 1);
}

TEST(ANYWHERE, wait_idle_waits_for_a_released_streams_free_although_its_bytes_were_reused) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, GOV_STREAM_NO_CAPTURE);
  const gov_buffer first = allocate(provider, 4 * MiB, stream);
  close_gate(stream);
  deallocate(provider, first, stream);
  const gov_buffer second = allocate(provider, 4 * MiB, stream);
  free_after_test(second);
  EQUAL(second.address, first.address);
  drop_stream(stream);
  /* A new stream takes over the records of any that gov is done with. */
  make_stream(provider, 0);
  REFUSED(TIMEOUT, "has not reached", gov_provider_wait_idle(provider, 0, &error));
  open_gate();
  wait_idle(provider);
}

TEST(ANYWHERE, an_imported_stream_is_the_same_queue_and_its_owner_is_released_once) {
  static atomic_int released;
  gov_stream *original = make_stream(make_provider(0), 0);
  gov_provider *provider = make_provider(0);
  const gov_native_stream native = gov_stream_native(original);
  gov_stream *imported = NULL;
  REFUSED(INVALID_ARGUMENT, "flags",
          gov_stream_import(provider, native, 8, count, &released, &imported, &error));
  OK(gov_stream_import(provider, native, 0, count, &released, &imported, &error));
  EQUAL(gov_stream_native(imported), native);
  close_gate(original);
  open_gate_in(50);
  synchronize(imported);
  CHECK(!gate_is_shut());
  gov_stream_retain(imported);
  gov_stream_release(imported);
  EQUAL(released, 0);
  gov_stream_release(imported);
  EQUAL(released, 1);
  synchronize(original);
}

TEST(HOST, the_host_device_imports_only_its_own_streams) {
  gov_stream *imported = NULL;
  REFUSED(INVALID_ARGUMENT, "not a live stream",
          gov_stream_import(make_provider(0), 0x1234, 0, NULL, NULL, &imported, &error));
}

TEST(DRIVER, a_stream_of_govs_does_not_wait_for_the_legacy_stream) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  use_context();
  close_raw_gate(CU_STREAM_LEGACY);
  const gov_buffer buffer = allocate_filled(provider, 64, stream, 1);
  synchronize(stream);
  CHECK(gate_is_shut());
  deallocate(provider, buffer, stream);
}

static void use_everything(gov_device device, CUcontext expected) {
  gov_provider *provider = make_provider_on(device, 8 * MiB);
  gov_stream *stream = make_stream(provider, 0);
  gov_stream *legacy = import_stream(provider, NULL);
  gov_buffer buffer = allocate_filled(provider, MiB, stream, 1);
  CHECK(holds(stream, buffer, 1) && current_context() == expected);
  deallocate(provider, buffer, legacy);
  REFUSED(OVER_BUDGET, "limit", try_allocate(provider, GiB, stream, &buffer));
  CHECK(current_context() == expected);
  wait_idle(provider);
  EQUAL(trim(provider), 2 * MiB);
  drop_stream(stream);
  drop_stream(legacy);
  drop_provider(provider);
  CHECK(current_context() == expected);
}

TEST(DRIVER, calls_leave_the_current_context_as_they_found_it) {
  use_everything(test_device(), NULL);
  use_everything(test_device(), use_context());
}

TEST(FAKE | ALONE, using_one_device_makes_no_context_on_another) {
  const gov_device second = {GOV_DEVICE_CUDA, 1};
  use_everything(second, NULL);
  unsigned flags = 0;
  int active = 1;
  CU(DevicePrimaryCtxGetState(0, &flags, &active));
  EQUAL(active, 0);
  use_everything(second, use_context());
}

TEST(FAKE, a_trim_with_another_device_current_unmaps_nothing_early) {
  gov_provider *provider = make_provider_on((gov_device){GOV_DEVICE_CUDA, 1}, 0);
  gov_stream *legacy = import_stream(provider, NULL);
  use_context();
  close_gate(legacy);
  deallocate(provider, allocate_filled(provider, 4 * MiB, legacy, 1), legacy);
  EQUAL(trim(provider), 0);
  open_gate();
  wait_idle(provider);
  EQUAL(trim(provider), 4 * MiB);
}

TEST(FAKE, a_stream_of_another_device_is_refused) {
  gov_provider *provider = make_provider(0);
  gov_stream *foreign = make_stream(make_provider_on((gov_device){GOV_DEVICE_CUDA, 1}, 0), 0);
  gov_buffer buffer = {0};
  gov_stream *imported = NULL;
  REFUSED(WRONG_DEVICE, "CUDA device 1", try_allocate(provider, 1, foreign, &buffer));
  REFUSED(WRONG_DEVICE, "CUDA device 1",
          gov_stream_join(gov_provider_copy_stream(provider), foreign, &error));
  REFUSED(
      WRONG_DEVICE, "CUDA device 0",
      gov_stream_import(provider, gov_stream_native(foreign), 0, NULL, NULL, &imported, &error));
}

TEST(ANYWHERE, a_stream_orders_the_frees_of_any_provider_of_its_device) {
  gov_provider *other = make_provider(0);
  gov_stream *guest = make_stream(make_provider(0), 0);
  const gov_buffer first = allocate(other, 4 * MiB, guest);
  close_gate(guest);
  deallocate(other, first, guest);
  const gov_buffer elsewhere = allocate(other, 4 * MiB, NULL);
  const gov_buffer again = allocate(other, 4 * MiB, guest);
  CHECK(!overlap(first, elsewhere) && overlap(first, again));
  deallocate(other, elsewhere, NULL);
  deallocate(other, again, guest);
}
