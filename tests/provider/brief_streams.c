/* Buffers that outlive their streams, as when a framework imports a stream for each call. */
#include "fixtures.h"

#include <malloc.h>

enum { STREAMS = 2000 };

static gov_buffer buffers[STREAMS];

static uint64_t host_bytes(void) {
  const struct mallinfo2 info = mallinfo2();
  return info.uordblks + info.hblkhd;
}

static void allocate_on_brief_streams(gov_provider *provider, gov_stream *lasting, bool waits) {
  for (size_t i = 0; i < STREAMS; ++i) {
    gov_stream *brief = NULL;
    OK(gov_stream_import(provider, gov_stream_native(lasting), 0, NULL, NULL, &brief, &error));
    buffers[i] = allocate(provider, 256, brief);
    gov_stream_release(brief);
    if (waits)
      synchronize(lasting);
  }
}

static void free_them(gov_provider *provider, gov_stream *stream) {
  EQUAL(stats(provider).live_buffers, STREAMS);
  for (size_t i = 0; i < STREAMS; ++i)
    deallocate(provider, buffers[i], i % 2 ? stream : NULL);
  wait_idle(provider);
  trim(provider);
  const gov_stats end = stats(provider);
  CHECK(end.committed_bytes == 0 && end.live_bytes == 0 && end.frees == end.allocations);
}

TEST(ANYWHERE, a_buffer_keeps_under_a_kilobyte_of_its_released_stream) {
  gov_provider *provider = make_provider(0);
  gov_stream *lasting = make_stream(provider, 0);
  deallocate(provider, allocate(provider, 256, lasting), lasting);
  const uint64_t before = host_bytes();
  allocate_on_brief_streams(provider, lasting, true);
  CHECK(host_bytes() < before + STREAMS * KiB);
  free_them(provider, lasting);
}

TEST(FAKE, released_streams_that_are_still_busy_do_not_slow_the_next) {
  gov_provider *provider = make_provider(0);
  gov_stream *lasting = make_stream(provider, 0);
  close_gate(lasting);
  const uint64_t queries = fake()->calls("cuEventQuery");
  allocate_on_brief_streams(provider, lasting, false);
  CHECK(fake()->calls("cuEventQuery") - queries < 20 * STREAMS);
  open_gate();
  free_them(provider, lasting);
}

TEST(ANYWHERE, a_buffer_of_a_released_stream_is_not_reused_under_that_streams_work) {
  gov_provider *provider = make_provider(0);
  gov_stream *lasting = make_stream(provider, 0), *brief = NULL;
  OK(gov_stream_import(provider, gov_stream_native(lasting), 0, NULL, NULL, &brief, &error));
  const gov_buffer buffer = allocate(provider, 4 * MiB, brief);
  close_gate(lasting);
  gov_stream_release(brief);
  gov_stream *next = make_stream(provider, 0);
  deallocate(provider, buffer, NULL);
  CHECK(!overlap(free_after_test(allocate(provider, 4 * MiB, next)), buffer));
  EQUAL(stats(provider).pending_bytes, 4 * MiB);
}
