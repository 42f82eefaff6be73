/* A kernel's right and wrong uses of a buffer, for checker.py to run under a memory checker. */
#include "fixtures.h"
#include "work.h"

static void use(uint64_t bytes_past_the_end, bool freed) {
  unsigned long long *fault = prepare_work();
  const gov_device device = test_device();
  gov_provider *provider = NULL;
  OK(gov_provider_global(&device, &provider, &error));
  gov_stream *stream = gov_provider_compute_stream(provider);
  const gov_buffer buffer = allocate(provider, 1000, stream);
  const gov_buffer neighbour = allocate(provider, 1000, stream);
  if (freed)
    deallocate(provider, buffer, stream);
  queue_probe(stream, (struct probe){.address = buffer.address,
                                     .bytes = buffer.bytes + bytes_past_the_end,
                                     .stride = 4,
                                     .written = 1,
                                     .fault = fault});
  synchronize(stream);
  if (!freed)
    deallocate(provider, buffer, stream);
  deallocate(provider, neighbour, stream);
  gov_provider_release(provider);
}

TEST(ANYWHERE, clean) { use(0, false); }
TEST(ANYWHERE, overrun) { use(4, false); }
TEST(ANYWHERE, use_after_free) { use(0, true); }
