/* The warm path makes no driver call and no host allocation. A program of its own, since it
 * replaces malloc to count the calls of every thread. */
#include "fixtures.h"

static _Atomic uint64_t host_allocations;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
/* A sanitizer owns malloc, and calls this for each allocation. */
void __sanitizer_malloc_hook(const volatile void *pointer, size_t size) {
  (void)pointer;
  (void)size;
  ++host_allocations;
}
#else
/* NOLINTBEGIN(bugprone-reserved-identifier): the C library's own names for its allocator */
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
/* NOLINTEND(bugprone-reserved-identifier) */

static void *counted(void *memory) {
  ++host_allocations;
  return memory;
}

void *malloc(size_t size) { return counted(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
void *realloc(void *old, size_t size) { return counted(__libc_realloc(old, size)); }
void *aligned_alloc(size_t align, size_t size) { return counted(__libc_memalign(align, size)); }
int posix_memalign(void **out, size_t align, size_t size) {
  *out = aligned_alloc(align, size);
  return *out ? 0 : 12;
}
#endif

struct cost {
  uint64_t host_allocations;
  uint64_t driver_calls;
};

static struct cost cost_of_churn(gov_provider *provider, gov_stream *stream, uint64_t largest) {
  const struct fake_control *driver = running_on(FAKE) ? fake() : NULL;
  const struct cost before = {host_allocations, driver ? driver->calls(NULL) : 0};
  gov_buffer slots[64] = {{0}};
  uint32_t seed = 1;
  for (unsigned step = 0; step < 20000; ++step) {
    gov_buffer *slot = &slots[next_random(&seed) % COUNT(slots)];
    if (slot->id != 0)
      deallocate(provider, *slot, stream);
    const uint64_t bytes = 64 + next_random(&seed) % (largest - 63);
    OK(gov_provider_allocate(provider, bytes, 256, stream, step % 4, slot, &error));
  }
  for (size_t i = 0; i < COUNT(slots); ++i)
    deallocate(provider, slots[i], stream);
  return (struct cost){host_allocations - before.host_allocations,
                       driver ? driver->calls(NULL) - before.driver_calls : 0};
}

static struct cost cost_once_warm(uint32_t flags, uint64_t largest) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, flags);
  CHECK(gov_stream_native(stream) != 0); /* as a host that launches kernels would */
  const struct cost cold = cost_of_churn(provider, stream, largest);
  CHECK(cold.host_allocations > 0 && (cold.driver_calls > 0 || !running_on(FAKE)));
  for (int pass = 0; pass < 3; ++pass)
    cost_of_churn(provider, stream, largest);
  return cost_of_churn(provider, stream, largest);
}

TEST(ANYWHERE, warm_churn_on_a_no_capture_stream_calls_neither_malloc_nor_the_driver) {
  const uint64_t largest[] = {4096, 8 * MiB};
  for (size_t i = 0; i < COUNT(largest); ++i) {
    const struct cost cost = cost_once_warm(GOV_STREAM_NO_CAPTURE, largest[i]);
    EQUAL(cost.host_allocations, 0);
    EQUAL(cost.driver_calls, 0);
  }
}

TEST(ANYWHERE, warm_churn_on_a_default_stream_adds_only_a_capture_check_to_each_call) {
  const struct cost cost = cost_once_warm(0, 4096);
  EQUAL(cost.host_allocations, 0);
  EQUAL(cost.driver_calls, running_on(FAKE) ? 2 * 20000 : 0);
}
