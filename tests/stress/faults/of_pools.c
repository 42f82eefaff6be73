/* Scenarios of pools, announced captures and borrowed streams. */
#include "scene.h"

#define FROM_POOL(index, size, on, address)                                                        \
  STEP(gov_pool_allocate(                                                                          \
      s->pool, SIZED(gov_allocation_request, .bytes = (size), .align = 256, .stream = (on)),       \
      address, &s->buffers[index], NULL, &error))
#define FREE(index, on) STEP(gov_provider_deallocate(s->provider, &s->buffers[index], on, &error))
#define BORROW(index, handle, flags)                                                               \
  STEP(gov_stream_borrow(s->provider, handle, flags, &s->streams[index], &error))

SCENARIO(HOST | FAKE, a_pool_serves_and_is_released) {
  stage_provider(s, 0, 2);
  STEP(gov_pool_create(s->provider, &s->pool, &error));
  STEP_VOID(gov_pool_retain(s->pool));
  gov_pool_release(s->pool);
  FROM_POOL(0, 3 * MiB, s->streams[0], 0);
  FROM_POOL(1, 256, s->streams[1], 0);
  FREE(0, s->streams[0]);
  STEP_TRUE(gov_pool_free_bytes(s->pool) == 3 * MiB);
  FROM_POOL(2, MiB, s->streams[0], s->buffers[0].address + MiB);
  STEP(gov_provider_reset_peaks(s->provider, &error));
  FREE(1, s->streams[0]);
  STEP_DROP(gov_pool_release, s->pool);
  FREE(2, s->streams[0]);
  STEP(gov_provider_wait_idle(s->provider, GOV_FOREVER, &error));
}

SCENARIO(FAKE, a_pool_serves_an_announced_capture) {
  stage_provider(s, 0, 0);
  OK(gov_stream_create(s->provider, GOV_STREAM_ANNOUNCES_CAPTURES, &s->streams[0], &error));
  OK(gov_pool_create(s->provider, &s->pool, &error));
  gov_stream *stream = s->streams[0];
  deallocate(s->provider, allocate(s->provider, 256, stream), stream);
  STEP(gov_provider_begin_capture(s->provider, &error));
  s->capturing = raw(stream);
  CU(StreamBeginCapture(s->capturing, CU_STREAM_CAPTURE_MODE_GLOBAL));
  FROM_POOL(0, 64, stream, 0);
  FREE(0, stream);
  push_context(0);
  s->graph = end_capture(s->capturing);
  pop_context();
  s->capturing = NULL;
  STEP(gov_provider_end_capture(s->provider, &error));
  STEP_DROP(gov_pool_release, s->pool);
}

SCENARIO(HOST | FAKE, handles_are_borrowed_and_one_dies) {
  stage_provider(s, 2 * MiB, 1);
  BORROW(1, gov_stream_native(s->streams[0]), 0);
  BORROW(2, gov_stream_native(gov_provider_copy_stream(s->provider)), GOV_STREAM_LASTING);
  s->buffers[0] = allocate(s->provider, 2 * MiB, s->streams[1]);
  gov_stream_release(s->streams[0]);
  s->streams[0] = NULL;
  FREE(0, s->streams[1]);
  STEP_DROP(gov_stream_release, s->streams[1]);
  STEP_OR(OVER_BUDGET, gov_provider_allocate(s->provider, 2 * MiB, 256, s->streams[2], 0,
                                             &s->buffers[1], &error));
}

SCENARIO(FAKE, a_handle_passes_to_another_stream_which_captures) {
  stage_provider(s, 0, 1);
  OK(gov_stream_borrow(s->provider, gov_stream_native(s->streams[0]), 0, &s->streams[1], &error));
  deallocate(s->provider, allocate(s->provider, 64, s->streams[1]), s->streams[1]);
  gov_stream_release(s->streams[0]);
  OK(gov_stream_create(s->provider, 0, &s->streams[0], &error));
  BORROW(2, gov_stream_native(s->streams[0]), 0);
  STEP_DROP(gov_stream_release, s->streams[1]);
  STEP(gov_provider_wait_idle(s->provider, GOV_FOREVER, &error));
  s->capturing = raw(s->streams[0]);
  CU(StreamBeginCapture(s->capturing, CU_STREAM_CAPTURE_MODE_GLOBAL));
  BORROW(3, gov_stream_native(s->streams[0]), 0);
  STEP(gov_provider_allocate(s->provider, 64, 256, s->streams[3], 0, &s->buffers[0], &error));
  FREE(0, s->streams[3]);
}
