/* Copies between devices. Only the fake driver is sure to have two. */
#include "fixtures.h"

static const gov_device first = {GOV_DEVICE_CUDA, 0}, second = {GOV_DEVICE_CUDA, 1};

TEST(FAKE | ALONE, a_copy_between_devices_needs_no_peer_access_as_a_plain_copy_does) {
  fake()->settings->has_peer_access = 0;
  gov_provider *here = make_provider_on(first, 0), *there = make_provider_on(second, 0);
  gov_stream *streams[] = {make_stream(here, 0), make_stream(there, 0)};
  const gov_buffer from = free_after_test(allocate(here, 5 * MiB, streams[0]));
  const gov_buffer to = free_after_test(allocate_filled(there, 5 * MiB, streams[1], 0));
  use_context();
  EQUAL(cu()->MemcpyDtoDAsync(to.address, from.address, to.bytes, raw(streams[0])),
        CUDA_ERROR_INVALID_VALUE);
  for (size_t i = 0; i < COUNT(streams); ++i) {
    const uint8_t value = (uint8_t)(7 + i);
    OK(gov_stream_fill(streams[0], &from, 0, value, from.bytes, &error));
    synchronize(streams[0]);
    synchronize(streams[1]);
    close_gate(streams[i]);
    OK(gov_copy_between_devices(streams[i], to.address, &second, from.address, &first, to.bytes,
                                &error));
    CHECK(gate_is_shut() && *(const uint8_t *)to.address != value);
    open_gate();
    synchronize(streams[i]);
    CHECK(holds(streams[1], to, value));
  }
  REFUSED(
      WRONG_DEVICE, "`to` is on CUDA device 1, and not on CUDA device 0",
      gov_copy_between_devices(streams[0], to.address, &first, from.address, &first, 1, &error));
  REFUSED(WRONG_DEVICE, "neither side",
          gov_copy_between_devices(streams[1], from.address + 1, &first, from.address, &first, 1,
                                   &error));
}

TEST(DRIVER, a_copy_between_devices_takes_memory_of_another_runtime) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  const gov_buffer from = free_after_test(allocate_filled(provider, 5 * MiB, stream, 7));
  const gov_buffer to = free_after_test(allocate_filled(provider, 5 * MiB, stream, 0));
  CUdeviceptr foreign = 0;
  use_context();
  CU(MemAlloc(&foreign, from.bytes));
  OK(gov_copy_between_devices(stream, foreign, &first, from.address, &first, from.bytes, &error));
  OK(gov_copy_between_devices(stream, to.address, &first, foreign, &first, to.bytes, &error));
  CHECK(holds(stream, to, 7));
  CU(MemFree(foreign));
}

TEST(ANYWHERE, a_copy_between_devices_is_checked_and_may_stay_on_one) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  const gov_device own = test_device(), absent = {own.kind, 99};
  const gov_device other = {running_on(HOST) ? GOV_DEVICE_CUDA : GOV_DEVICE_HOST, 0};
  const gov_buffer buffer = free_after_test(allocate_filled(provider, KiB, stream, 0));
  const gov_address to = buffer.address;
  const gov_address from = free_after_test(allocate_filled(provider, KiB, stream, 7)).address;
  REFUSED(INVALID_ARGUMENT, "`from_device`",
          gov_copy_between_devices(stream, to, &own, from, NULL, 1, &error));
  REFUSED(INVALID_ARGUMENT, "there is no",
          gov_copy_between_devices(stream, to, &absent, from, &own, 1, &error));
  REFUSED(WRONG_DEVICE, "another kind",
          gov_copy_between_devices(stream, to, &own, from, &other, 1, &error));
  REFUSED(INVALID_ARGUMENT, "`to` is 0",
          gov_copy_between_devices(stream, 0, &own, from, &own, 1, &error));
  REFUSED(INVALID_ARGUMENT, "past the end",
          gov_copy_between_devices(stream, to, &own, from + 1, &own, KiB, &error));
  REFUSED(INVALID_ARGUMENT, "overlap",
          gov_copy_between_devices(stream, to, &own, to + 1, &own, 2, &error));
  OK(gov_copy_between_devices(stream, 0, &own, 0, &own, 0, &error));
  CHECK(holds(stream, buffer, 0));
  OK(gov_copy_between_devices(stream, to, &own, from, &own, KiB, &error));
  CHECK(holds(stream, buffer, 7));
  OK(gov_provider_sleep(provider, NULL, NULL, &error));
  REFUSED(ASLEEP, "asleep", gov_copy_between_devices(stream, to, &own, from, &own, 1, &error));
}
