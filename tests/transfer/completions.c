/* When a batch has ended, and what is in flight after a failure. */
#include "scene.h"

static bool is_done(gov_completion completion) {
  int32_t done = -1;
  OK(gov_stream_query(stream, completion, &done, &error));
  return done;
}

TEST(ANYWHERE, a_completion_covers_its_batch_and_no_later_work) {
  set_scene();
  const gov_buffer source = on_host(256, 1), target = on_device(256);
  const gov_range_copy copy = {target.address, source.address, 256};
  const gov_batch batch = batch_of(GOV_DIRECTION_UPLOAD, &copy, 1);
  gov_completion earlier = 0, later = 0;
  CHECK(gov_stream_native(stream) != 0);
  OK(gov_stream_transfer_async(stream, &batch, &earlier, &error));
  close_gate(stream);
  deallocate(provider, allocate(provider, MiB, stream), stream);
  OK(gov_stream_transfer_async(stream, &batch, &later, &error));
  OK(gov_stream_wait(stream, earlier, 10000 * MS, &error));
  CHECK(is_done(0) && is_done(earlier) && !is_done(later));
  REFUSED(TIMEOUT, "completion", gov_stream_wait(stream, later, MS, &error));
  REFUSED(INVALID_ARGUMENT, "not a completion", gov_stream_wait(stream, later + 1, 0, &error));
  open_gate_in(20);
  OK(gov_stream_wait(stream, later, GOV_FOREVER, &error));
  CHECK(!gate_is_shut() && is_done(later));
  CHECK(device_has(target, bytes_of(source), 256));
}

TEST(ANYWHERE, hundreds_of_outstanding_completions_all_end) {
  set_scene();
  gov_completion marks[200];
  close_gate(stream);
  for (size_t i = 0; i < COUNT(marks); ++i) {
    OK(gov_stream_mark(stream, &marks[i], &error));
    CHECK(!is_done(marks[i]));
  }
  open_gate();
  for (size_t i = 0; i < COUNT(marks); ++i)
    OK(gov_stream_wait(stream, marks[i], 10000 * MS, &error));
}

TEST(FAKE, a_copy_that_fails_midway_is_reported_with_none_left_in_flight) {
  set_scene();
  const gov_buffer source = on_host(1024, 1), target = on_device(1024);
  const gov_range_copy copies[] = {{target.address, source.address, 100},
                                   {target.address + 512, source.address, 100}};
  gov_batch batch = batch_of(GOV_DIRECTION_UPLOAD, copies, 2);
  batch.path = GOV_PATH_PLAIN;
  close_gate(stream);
  open_gate_in(30);
  fake()->fail_call("cuMemcpyHtoDAsync", 2, CUDA_ERROR_UNKNOWN);
  REFUSED(DRIVER, "cuMemcpyHtoDAsync failed with CUDA_ERROR_UNKNOWN (999)",
          gov_stream_transfer(stream, &batch, &error));
  CHECK(!gate_is_shut() && current_context() == NULL);

  fake()->fail_call("cuMemcpyHtoDAsync", 2, CUDA_ERROR_UNKNOWN);
  fake()->fail_call("cuStreamSynchronize", 1, CUDA_ERROR_INVALID_VALUE);
  REFUSED(DRIVER, "cuMemcpyHtoDAsync", gov_stream_transfer(stream, &batch, &error));
  OK(gov_stream_transfer(stream, &batch, &error));
}

TEST(FAKE | ALONE, a_completion_on_a_lost_device_says_so) {
  set_scene();
  use_context();
  gov_completion completion = 0;
  launch_fault(raw(stream));
  const gov_status status = gov_stream_mark(stream, &completion, &error);
  REFUSED(DEVICE_LOST, "lost",
          status != GOV_OK ? status : gov_stream_wait(stream, completion, GOV_FOREVER, &error));
}
