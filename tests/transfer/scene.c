#include "scene.h"

gov_provider *provider;
gov_provider *pinned;
gov_stream *stream;

void set_scene(void) {
  provider = make_provider(0);
  pinned = make_pinned(0);
  stream = make_stream(provider, 0);
}

gov_buffer on_device(uint64_t bytes) {
  gov_buffer buffer;
  OK(gov_provider_allocate_zeroed(provider, bytes, 1, 256, NULL, 0, &buffer, &error));
  return free_after_test(buffer);
}

gov_buffer on_host(uint64_t bytes, uint32_t seed) {
  const gov_buffer buffer = free_after_test(allocate(pinned, bytes, NULL));
  write_pattern(bytes_of(buffer), bytes, seed);
  return buffer;
}

uint8_t *pageable(uint64_t bytes, uint32_t seed) {
  uint8_t *memory = malloc(bytes + 1);
  after_test(free, memory);
  write_pattern(memory, bytes, seed);
  return memory;
}

uint8_t *bytes_of(gov_buffer buffer) { return (uint8_t *)buffer.address; }

void write_pattern(uint8_t *to, uint64_t bytes, uint32_t seed) {
  /* A prime period, so that no misplaced copy lands on equal bytes. */
  enum { period = 65521 };
  for (uint64_t i = 0; i < bytes && i < period; ++i)
    to[i] = (uint8_t)next_random(&seed);
  for (uint64_t at = period; at < bytes; at += period)
    memcpy(to + at, to, bytes - at < period ? bytes - at : period);
}

bool device_has(gov_buffer buffer, const void *expected, uint64_t bytes) {
  uint8_t *seen = malloc(bytes + 1);
  OK(gov_stream_download(stream, seen, &buffer, 0, bytes, &error));
  synchronize(stream);
  const bool same = memcmp(seen, expected, bytes) == 0;
  free(seen);
  return same;
}

gov_batch batch_of(uint32_t direction, const gov_range_copy *ranges, uint64_t count) {
  return (gov_batch){.struct_size = sizeof(gov_batch),
                     .direction = direction,
                     .ranges = ranges,
                     .range_count = count};
}

gov_status transfer_one(uint32_t direction, gov_address to, gov_address from, uint64_t bytes) {
  const gov_range_copy copy = {to, from, bytes};
  const gov_batch batch = batch_of(direction, &copy, 1);
  return gov_stream_transfer(stream, &batch, &error);
}
