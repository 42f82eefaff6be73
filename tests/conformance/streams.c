/* What gov relies on in the driver's streams, events and contexts. */
#include "facts.h"

static unsigned long long id_of(CUstream stream) {
  unsigned long long id = 0;
  CU(StreamGetId(stream, &id));
  return id;
}

TEST(DRIVER, an_event_is_complete_until_recorded_behind_work) {
  use_context();
  CUstream stream = make_raw_stream();
  CUevent event = make_event();
  CU(EventQuery(event));
  close_raw_gate(stream);
  CU(EventRecord(event, stream));
  EQUAL(cu()->EventQuery(event), CUDA_ERROR_NOT_READY);
  open_gate();
  EVENTUALLY(cu()->EventQuery(event) == CUDA_SUCCESS);
}

TEST(DRIVER, a_wait_keeps_the_point_that_the_event_had) {
  use_context();
  CUstream gated = make_raw_stream();
  CUstream waiter = make_raw_stream();
  CUstream idle = make_raw_stream();
  CUevent event = make_event();
  CUevent after = make_event();
  close_raw_gate(gated);
  CU(EventRecord(event, gated));
  CU(StreamWaitEvent(waiter, event, 0));
  CU(EventRecord(event, idle));
  CU(EventRecord(after, waiter));
  EVENTUALLY(cu()->EventQuery(event) == CUDA_SUCCESS);
  EQUAL(cu()->EventQuery(after), CUDA_ERROR_NOT_READY);
}

TEST(DRIVER, a_destroyed_stream_runs_on_and_its_events_stay_good) {
  use_context();
  CUstream stream = make_raw_stream();
  CUevent event = make_event();
  const unsigned long long id = id_of(stream);
  close_raw_gate(stream);
  CU(EventRecord(event, stream));
  destroy_raw_stream(stream);
  CHECK(id_of(make_raw_stream()) != id);
  EQUAL(cu()->EventQuery(event), CUDA_ERROR_NOT_READY);
  open_gate();
  EVENTUALLY(cu()->EventQuery(event) == CUDA_SUCCESS);
}

TEST(DRIVER, a_destroyed_streams_handle_is_given_out_again) {
  use_context();
  CUstream stream = make_raw_stream();
  destroy_raw_stream(stream);
  CHECK(make_raw_stream() == stream);
}

static void read_per_thread_id(unsigned index, void *ids) {
  push_context(0);
  ((unsigned long long *)ids)[index] = id_of(CU_STREAM_PER_THREAD);
  pop_context();
}

TEST(DRIVER, the_per_thread_handle_is_a_different_stream_on_each_thread) {
  unsigned long long ids[2] = {0};
  run_threads(2, read_per_thread_id, ids);
  CHECK(ids[0] != ids[1]);
}

static void record_on_legacy(unsigned index, void *event) {
  (void)index;
  push_context(0);
  CU(EventRecord(event, CU_STREAM_LEGACY));
  pop_context();
}

TEST(DRIVER, an_event_on_the_legacy_stream_covers_other_threads_streams) {
  use_context();
  CUevent event = make_event();
  close_raw_gate(CU_STREAM_PER_THREAD);
  run_threads(1, record_on_legacy, event);
  sleep_ms(20);
  EQUAL(cu()->EventQuery(event), CUDA_ERROR_NOT_READY);
  open_gate();
  EVENTUALLY(cu()->EventQuery(event) == CUDA_SUCCESS);
}

TEST(DRIVER, explicit_streams_and_events_need_no_current_context) {
  CUcontext context = push_context(0);
  CUstream stream = NULL;
  CUevent event = NULL;
  CU(StreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CU(EventCreate(&event, CU_EVENT_DISABLE_TIMING));
  pop_context();
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  CU(StreamIsCapturing(stream, &status));
  EQUAL(status, CU_STREAM_CAPTURE_STATUS_NONE);
  CUcontext owner = NULL;
  CU(StreamGetCtx(stream, &owner));
  CHECK(owner == context);
  EQUAL(cu()->EventRecord(event, NULL), CUDA_ERROR_INVALID_CONTEXT);
  CU(EventRecord(event, stream));
  EVENTUALLY(cu()->EventQuery(event) == CUDA_SUCCESS);
  CU(EventDestroy(event));
  CU(StreamDestroy(stream));
}

TEST(DRIVER | ALONE, after_a_trap_every_event_call_fails_but_pages_still_work) {
  use_context();
  CUstream stream = make_raw_stream();
  CUstream other = make_raw_stream();
  CUevent never_recorded = make_event();
  launch_fault(stream);
  EQUAL(cu()->StreamSynchronize(stream), CUDA_ERROR_LAUNCH_FAILED);
  EQUAL(cu()->EventQuery(never_recorded), CUDA_ERROR_LAUNCH_FAILED);
  EQUAL(cu()->EventRecord(never_recorded, other), CUDA_ERROR_LAUNCH_FAILED);
  const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};
  CUmemGenericAllocationHandle page = 0;
  CU(MemCreate(&page, 2 * MiB, &on_device, 0));
  CU(MemRelease(page));
}
