/* Streams that end during a capture, and frees that cannot ask the driver about one. */
#include "capture_scene.h"

static void keep_handle(void *unused) { (void)unused; }

static gov_stream *import_owned(CUstream handle) {
  gov_stream *stream = NULL;
  OK(gov_stream_import(provider, (gov_native_stream)handle, 0, keep_handle, NULL, &stream, &error));
  return stream;
}

/* The buffer is the stream's own, or the stream only uses it. */
static void release_in_a_capture(gov_stream *stream, bool by_use) {
  CUstream handle = raw(stream);
  const gov_buffer buffer = allocate(provider, 4 * MiB, by_use ? other : stream);
  OK(gov_provider_record_use(provider, &buffer, stream, &error));
  CU(StreamBeginCapture(handle, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CU(MemsetD8Async(buffer.address, 1, buffer.bytes, handle));
  gov_stream_release(stream);
  deallocate(provider, buffer, by_use ? other : NULL);
  expect_held_by(end_capture(handle), buffer);
}

TEST(DRIVER, a_graph_holds_what_is_freed_after_its_stream_was_released_in_the_capture) {
  set_scene(0);
  for (int by_use = 0; by_use < 2; ++by_use)
    release_in_a_capture(import_owned(make_raw_stream()), by_use);
}

TEST(DRIVER, the_same_holds_for_a_stream_of_another_provider) {
  set_scene(0);
  gov_stream *guest = NULL;
  OK(gov_stream_import(make_provider(0), (gov_native_stream)make_raw_stream(), 0, keep_handle, NULL,
                       &guest, &error));
  release_in_a_capture(guest, false);
}

TEST(DRIVER, a_wait_for_the_device_does_not_end_the_graph_of_a_borrowed_stream) {
  set_scene(0);
  CUstream handle = make_raw_stream();
  gov_stream *stream = import_stream(provider, handle);
  const gov_buffer buffer = allocate(provider, 4 * MiB, stream);
  CU(StreamBeginCapture(handle, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CU(MemsetD8Async(buffer.address, 1, buffer.bytes, handle));
  drop_stream(stream);
  deallocate(provider, buffer, NULL);
  CUgraphExec graph = end_capture(handle);
  const gov_buffer any = allocate(provider, 1, NULL);
  OK(gov_provider_deallocate_sync(provider, &any, &error));
  expect_held_by(graph, buffer);
}

struct late_free {
  gov_buffer buffer;
  gov_stream *stream;
  bool waits;
};

static void free_it(void *argument) {
  const struct late_free *call = argument;
  if (call->waits)
    OK(gov_provider_deallocate_sync(provider, &call->buffer, &error));
  else
    deallocate(provider, call->buffer, call->stream);
}

TEST(DRIVER, a_graph_holds_what_a_host_function_frees_during_its_capture) {
  set_scene(0);
  const struct late_free forms[] = {{.stream = NULL}, {.stream = captured}, {.waits = true}};
  for (size_t i = 0; i < COUNT(forms); ++i) {
    struct late_free call = forms[i];
    call.buffer = allocate(provider, 4 * MiB, captured);
    begin();
    CU(MemsetD8Async(call.buffer.address, 1, call.buffer.bytes, raw(captured)));
    OK(gov_stream_launch_host(other, free_it, &call, &error));
    synchronize(other);
    expect_held_by(end_capture(raw(captured)), call.buffer);
  }
}

TEST(DRIVER, a_host_functions_free_is_not_held_by_a_capture_that_has_ended) {
  set_scene(0);
  begin();
  deallocate(provider, allocate(provider, 256, captured), captured);
  CUgraphExec graph = end_capture(raw(captured));
  struct late_free call = {.buffer = allocate(provider, 4 * MiB, captured)};
  const uint64_t before = stats(provider).graph_bytes;
  OK(gov_stream_launch_host(other, free_it, &call, &error));
  synchronize(other);
  wait_idle(provider);
  EQUAL(stats(provider).graph_bytes, before);
  CU(GraphExecDestroy(graph));
}

TEST(DRIVER, a_later_streams_graph_does_not_hold_a_buffer_of_an_earlier_stream) {
  set_scene(0);
  gov_stream *earlier = make_stream(provider, 0);
  CU(StreamBeginCapture(raw(earlier), CU_STREAM_CAPTURE_MODE_GLOBAL));
  const gov_buffer buffer = allocate_filled(provider, 4 * MiB, earlier, 1);
  CU(GraphExecDestroy(end_capture(raw(earlier))));
  drop_stream(earlier);
  CU(CtxSynchronize());
  sleep_ms(100); /* the driver tells of a graph's end a little later */
  wait_idle(provider);

  gov_stream *later = make_stream(provider, 0);
  CU(StreamBeginCapture(raw(later), CU_STREAM_CAPTURE_MODE_GLOBAL));
  deallocate(provider, buffer, NULL);
  CUgraphExec graph = end_capture(raw(later));
  expect_everything_back();
  CU(GraphExecDestroy(graph));
}

TEST(DRIVER, a_join_does_not_pull_a_no_capture_stream_into_a_capture) {
  set_scene(0);
  gov_stream *outsider = make_stream(provider, GOV_STREAM_NO_CAPTURE);
  begin();
  REFUSED(CAPTURING, "GOV_STREAM_NO_CAPTURE", gov_stream_join(outsider, captured, &error));
  CU(GraphExecDestroy(end_capture(raw(captured))));
  OK(gov_stream_join(outsider, captured, &error));
}
