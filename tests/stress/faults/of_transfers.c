/* Scenarios of streams, copies and batches. */
#include "scene.h"

static void count_call(void *calls) { ++*(atomic_int *)calls; }

SCENARIO(HOST | FAKE, streams_are_made_joined_and_waited_for) {
  static atomic_int calls;
  gov_completion completion = 0;
  gov_native_stream native = 0;
  int32_t done = 0;
  stage_provider(s, 0, 0);
  STEP(gov_stream_create(s->provider, GOV_STREAM_GUARDS_FREES, &s->streams[1], &error));
  gov_stream *stream = s->streams[1];
  STEP_VOID(gov_stream_retain(stream));
  gov_stream_release(stream);
  STEP_TRUE(gov_provider_compute_stream(s->provider) != NULL);
  STEP_TRUE(gov_provider_copy_stream(s->provider) != NULL);
  calls = 0;
  STEP(gov_stream_launch_host(stream, count_call, &calls, &error));
  STEP(gov_stream_join(gov_provider_copy_stream(s->provider), stream, &error));
  STEP(gov_stream_mark(stream, &completion, &error));
  STEP(gov_stream_query(stream, completion, &done, &error));
  OK(gov_stream_mark(stream, &completion, &error));
  STEP(gov_stream_wait(stream, completion, GOV_FOREVER, &error));
  STEP(gov_stream_synchronize(stream, &error));
  EQUAL(calls, 1);
  STEP_TRUE(gov_stream_native(stream) != 0);
  native = gov_stream_native(stream);
  STEP_LEND(gov_stream_import(s->provider, native, 0, give_back, s, &s->streams[0], &error));
  STEP_DROP(gov_stream_release, s->streams[0]);
  wait_idle(s->provider);
  STEP_DROP(gov_stream_release, s->streams[1]);
}

SCENARIO(HOST | FAKE, buffers_are_filled_and_copied) {
  static const uint8_t sevens[8] = {7, 7, 7, 7, 7, 7, 7, 7};
  static uint8_t read[8];
  stage_provider(s, 0, 1);
  gov_stream *stream = s->streams[0];
  gov_buffer *b = s->buffers;
  /* A free must now ask whether it is capturing, so that a rollback can fail too. */
  CHECK(gov_stream_native(stream) != 0);
  STEP(gov_provider_allocate_zeroed(s->provider, 8, 1, 1, stream, 0, &b[0], &error));
  STEP(gov_provider_allocate_zeroed(s->provider, 8, 1, 1, NULL, 0, &b[1], &error));
  STEP(gov_provider_allocate_from_host(s->provider, sevens, 8, 1, 1, stream, 0, &b[2], &error));
  STEP(gov_stream_upload(stream, &b[1], 0, sevens, 1, &error));
  STEP(gov_stream_fill(stream, &b[1], 1, 9, 1, &error));
  STEP(gov_stream_copy(stream, &b[1], 2, &b[2], 0, 2, &error));
  STEP(gov_stream_download(stream, read, &b[1], 0, 8, &error));
  synchronize(stream);
  CHECK(memcmp(read, "\7\11\7\7\0\0\0\0", 8) == 0);
}

/* The stream is a guest of the pinned provider. */
SCENARIO(HOST | FAKE, batches_take_each_path) {
  const gov_dtype byte = {GOV_DTYPE_UINT, 8, 1};
  const int64_t shape[] = {4, 4};
  uint64_t bytes = 0;
  gov_completion completion = 0;
  stage_provider(s, 0, 1);
  stage_pinned(s);
  gov_stream *stream = s->streams[0];
  s->buffers[0] = allocate(s->provider, 256, stream);
  STEP(gov_provider_allocate(s->pinned, 256, 1, NULL, 0, &s->buffers[1], &error));
  const gov_address to = s->buffers[0].address;
  const gov_address from = s->buffers[1].address;
  memset((void *)from, 7, 256);
  STEP(gov_shape_bytes(shape, 2, &byte, &bytes, &error));
  const gov_range_copy ranges[] = {{to, from + 128, 64}, {to + 64, from, 176}};
  const gov_tensor_copy tensor = {{to + 240, shape, 2, byte}, {from, shape, 2, byte}};
  gov_batch batch = {sizeof batch, 0, GOV_DIRECTION_UPLOAD, GOV_PATH_KERNEL, ranges, 2, &tensor, 1};
  STEP(gov_stream_transfer(stream, &batch, &error));
  CHECK(holds(stream, s->buffers[0], 7));
  batch.path = GOV_PATH_DRIVER_BATCH;
  STEP(gov_stream_transfer_async(stream, &batch, &completion, &error));
  batch.path = GOV_PATH_PLAIN;
  STEP(gov_stream_transfer_async(stream, &batch, NULL, &error));
  STEP(gov_provider_deallocate(s->pinned, &s->buffers[1], stream, &error));
  STEP_DROP(gov_stream_release, s->streams[0]);
}
