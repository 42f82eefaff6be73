#include "borrowed_scene.h"

gov_provider *lender;

/* Otherwise the provider's end could wait for the device during the next test's capture. */
static void settle(void *unused) {
  (void)unused;
  wait_idle(provider);
}

void set_borrowing_scene(uint64_t limit) {
  lender = make_provider(0);
  if (running_on(DRIVER))
    set_scene(limit);
  else
    set_plain_scene(limit);
  after_test(settle, NULL);
}

static void release_stream(void *stream) { gov_stream_release(stream); }

gov_stream *borrow(gov_native_stream handle, uint32_t flags) {
  gov_stream *stream = NULL;
  OK(gov_stream_borrow(provider, handle, flags, &stream, &error));
  after_test(release_stream, stream);
  return stream;
}

gov_buffer allocate_and_free_on(gov_native_stream handle, uint64_t bytes) {
  gov_stream *stream = NULL;
  OK(gov_stream_borrow(provider, handle, 0, &stream, &error));
  const gov_buffer buffer = allocate(provider, bytes, stream);
  deallocate(provider, buffer, stream);
  gov_stream_release(stream);
  return buffer;
}
