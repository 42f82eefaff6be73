#include "pool_scene.h"

void set_plain_scene(uint64_t limit) {
  provider = make_provider(limit);
  captured = make_stream(provider, GOV_STREAM_NO_CAPTURE);
  other = make_stream(provider, GOV_STREAM_NO_CAPTURE);
}

static void release_pool(void *pool) { gov_pool_release(pool); }

gov_pool *make_pool(void) {
  gov_pool *pool = NULL;
  OK(gov_pool_create(provider, &pool, &error));
  after_test(release_pool, pool);
  return pool;
}

void drop_pool(gov_pool *pool) {
  cancel_after_test(pool);
  gov_pool_release(pool);
}

gov_status from_pool_at(gov_pool *pool, gov_address address, uint64_t bytes, gov_stream *stream,
                        gov_buffer *out) {
  const gov_allocation_request request = {.struct_size = sizeof request,
                                          .bytes = bytes,
                                          .align = 256,
                                          .stream = stream,
                                          .timeout_ns = 20000 * MS};
  return gov_pool_allocate(pool, &request, address, out, NULL, &error);
}

gov_buffer from_pool(gov_pool *pool, uint64_t bytes, gov_stream *stream) {
  gov_buffer buffer = {0};
  OK(from_pool_at(pool, 0, bytes, stream, &buffer));
  return buffer;
}
