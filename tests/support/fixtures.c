#include "fixtures.h"

static void release_provider(void *provider) { gov_provider_release(provider); }
static void release_stream(void *stream) { gov_stream_release(stream); }

gov_provider *make_provider_with(gov_provider_options options) {
  options.struct_size = sizeof options;
  gov_provider *provider = NULL;
  OK(gov_provider_create(&options, &provider, &error));
  after_test(release_provider, provider);
  return provider;
}

gov_provider *make_provider_on(gov_device device, uint64_t limit) {
  return make_provider_with((gov_provider_options){.device = device, .limit_bytes = limit});
}

gov_provider *make_pinned(uint64_t limit) {
  return make_provider_with((gov_provider_options){
      .flags = GOV_PROVIDER_PINNED, .device = test_device(), .limit_bytes = limit});
}

gov_provider *make_provider(uint64_t limit) { return make_provider_on(test_device(), limit); }

gov_stream *make_stream(gov_provider *provider, uint32_t flags) {
  gov_stream *stream = NULL;
  OK(gov_stream_create(provider, flags, &stream, &error));
  after_test(release_stream, stream);
  return stream;
}

gov_stream *import_stream(gov_provider *provider, CUstream native) {
  gov_stream *stream = NULL;
  OK(gov_stream_import(provider, (uintptr_t)native, 0, NULL, NULL, &stream, &error));
  after_test(release_stream, stream);
  return stream;
}

void drop_provider(gov_provider *provider) {
  cancel_after_test(provider);
  gov_provider_release(provider);
}

void drop_stream(gov_stream *stream) {
  cancel_after_test(stream);
  gov_stream_release(stream);
}

gov_buffer allocate(gov_provider *provider, uint64_t bytes, gov_stream *stream) {
  gov_buffer buffer = {0};
  OK(gov_provider_allocate(provider, bytes, 256, stream, 0, &buffer, &error));
  return buffer;
}

gov_buffer allocate_filled(gov_provider *provider, uint64_t bytes, gov_stream *stream,
                           uint8_t value) {
  const gov_buffer buffer = allocate(provider, bytes, stream);
  OK(gov_stream_fill(stream, &buffer, 0, value, bytes, &error));
  return buffer;
}

gov_status try_allocate(gov_provider *provider, uint64_t bytes, gov_stream *stream,
                        gov_buffer *out) {
  const gov_allocation_request request = {
      .struct_size = sizeof request, .bytes = bytes, .align = 256, .stream = stream};
  return gov_provider_allocate_with(provider, &request, out, NULL, &error);
}

void deallocate(gov_provider *provider, gov_buffer buffer, gov_stream *stream) {
  OK(gov_provider_deallocate(provider, &buffer, stream, &error));
}

static void free_if_live(void *copy) {
  const gov_buffer *buffer = copy;
  gov_buffer live;
  gov_provider *owner = NULL;
  if (gov_buffer_find(buffer->address, &live, &owner, NULL) == GOV_OK && live.id == buffer->id)
    deallocate(owner, live, NULL);
  free(copy);
}

gov_buffer free_after_test(gov_buffer buffer) {
  after_test(free_if_live, memcpy(malloc(sizeof buffer), &buffer, sizeof buffer));
  return buffer;
}

void synchronize(gov_stream *stream) { OK(gov_stream_synchronize(stream, &error)); }

void wait_idle(gov_provider *provider) { OK(gov_provider_wait_idle(provider, 20000 * MS, &error)); }

uint64_t trim(gov_provider *provider) {
  uint64_t released = 0;
  OK(gov_provider_trim(provider, 0, &released, &error));
  return released;
}

gov_stats stats(gov_provider *provider) {
  gov_stats out = {.struct_size = sizeof out};
  OK(gov_provider_stats(provider, &out, &error));
  return out;
}

bool holds(gov_stream *stream, gov_buffer buffer, uint8_t value) {
  uint8_t ends[2][256];
  const uint64_t bytes = buffer.bytes < sizeof ends[0] ? buffer.bytes : sizeof ends[0];
  memset(ends, ~value, sizeof ends);
  OK(gov_stream_download(stream, ends[0], &buffer, 0, bytes, &error));
  OK(gov_stream_download(stream, ends[1], &buffer, buffer.bytes - bytes, bytes, &error));
  synchronize(stream);
  for (uint64_t i = 0; i < bytes; ++i)
    if (ends[0][i] != value || ends[1][i] != value)
      return false;
  return true;
}

bool overlap(gov_buffer a, gov_buffer b) {
  return a.address < b.address + b.bytes && b.address < a.address + a.bytes;
}

void use_a_stream_and_leave(unsigned index, void *provider) {
  (void)index;
  gov_stream *stream = NULL;
  OK(gov_stream_create(provider, 0, &stream, &error));
  deallocate(provider, allocate(provider, 256 * MiB, stream), stream);
  gov_stream_release(stream);
}

uint8_t *pinned_scratch(void) {
  static uint8_t plain[4096];
  static void *pinned;
  if (running_on(DRIVER) && !pinned) {
    push_context(0);
    CU(MemHostAlloc(&pinned, sizeof plain, 0));
    pop_context();
  }
  return memset(pinned ? pinned : plain, 0, sizeof plain);
}
