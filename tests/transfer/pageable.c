/* Pageable memory, which large copies stage through pinned memory. */
#include "scene.h"

static gov_status copy_pageable(gov_stream *on, uint32_t direction, const gov_range_copy *copies,
                                size_t count) {
  gov_batch batch = batch_of(direction, copies, count);
  batch.flags = GOV_BATCH_PAGEABLE;
  return gov_stream_transfer_async(on, &batch, NULL, &error);
}

/* In three pieces of odd sizes, the last of them through pinned memory. */
static void expect_round_trip(gov_stream *on, uint64_t bytes) {
  const uint64_t cut = bytes / 3;
  const gov_buffer device = on_device(bytes + 8), tail = on_host(8, 3);
  uint8_t *source = pageable(bytes, 1), *result = pageable(bytes, 2);
  const gov_range_copy up[] = {{device.address + cut, (uintptr_t)source + cut, bytes - cut},
                               {device.address, (uintptr_t)source, cut},
                               {device.address + bytes, tail.address, 8}};
  const gov_range_copy down = {(uintptr_t)result, device.address, bytes};
  OK(copy_pageable(on, GOV_DIRECTION_UPLOAD, up, COUNT(up)));
  memset(source, 0, bytes);
  OK(copy_pageable(on, GOV_DIRECTION_DOWNLOAD, &down, 1));
  write_pattern(source, bytes, 1);
  CHECK(memcmp(source, result, bytes) == 0);
}

TEST(DRIVER, pageable_memory_is_done_with_when_the_call_returns) {
  set_scene();
  expect_round_trip(stream, 1001);
  expect_round_trip(stream, 41 * MiB + 7);
  expect_round_trip(import_stream(provider, CU_STREAM_PER_THREAD), 5 * MiB);
}

TEST(ANYWHERE, a_pageable_batch_waits_behind_the_streams_earlier_work) {
  set_scene();
  const gov_buffer device = on_device(6 * MiB);
  uint8_t *result = pageable(device.bytes, 1);
  const gov_range_copy down = {(uintptr_t)result, device.address, device.bytes};
  close_gate(stream);
  OK(gov_stream_fill(stream, &device, 0, 9, device.bytes, &error));
  open_gate_in(30);
  OK(copy_pageable(stream, GOV_DIRECTION_DOWNLOAD, &down, 1));
  CHECK(result[0] == 9 && result[device.bytes - 1] == 9);
}

TEST(FAKE | ALONE, staging_is_bounded_and_a_failure_in_it_spoils_nothing) {
  set_scene();
  const gov_buffer device = on_device(64 * MiB);
  uint8_t *source = pageable(device.bytes, 1);
  const gov_range_copy up = {device.address, (uintptr_t)source, device.bytes};
  fake()->fail_call("cuMemCreate", 1, CUDA_ERROR_OUT_OF_MEMORY);
  OK(copy_pageable(stream, GOV_DIRECTION_UPLOAD, &up, 1));
  EQUAL(fake()->usage().pinned_bytes, 0);
  fake()->fail_call("cuMemcpyHtoDAsync", 5, CUDA_ERROR_UNKNOWN);
  REFUSED(DRIVER, "cuMemcpyHtoDAsync", copy_pageable(stream, GOV_DIRECTION_UPLOAD, &up, 1));
  write_pattern(source, device.bytes, 2);
  OK(copy_pageable(stream, GOV_DIRECTION_UPLOAD, &up, 1));
  CHECK(device_has(device, source, device.bytes));
  EQUAL(fake()->usage().pinned_bytes, 32 * MiB);
}

static void upload_own(unsigned index, void *copies) {
  gov_stream *own = NULL;
  OK(gov_stream_create(provider, 0, &own, &error));
  OK(copy_pageable(own, GOV_DIRECTION_UPLOAD, (gov_range_copy *)copies + index, 1));
  gov_stream_release(own);
}

TEST(DRIVER, threads_upload_pageable_memory_at_once) {
  set_scene();
  const gov_buffer device = on_device(20 * MiB);
  const uint8_t *source = pageable(device.bytes, 1);
  gov_range_copy copies[4];
  for (size_t i = 0; i < COUNT(copies); ++i)
    copies[i] =
        (gov_range_copy){device.address + i * 5 * MiB, (uintptr_t)source + i * 5 * MiB, 5 * MiB};
  run_threads(COUNT(copies), upload_own, copies);
  CHECK(device_has(device, source, device.bytes));
}
