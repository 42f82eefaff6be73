#include "counted.h"

#include "../fake/control.h"

_Atomic uint64_t host_allocations;

static _Thread_local int in_fake_driver;

void fake_cuda_runs(int runs) { in_fake_driver = runs; }

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
/* A sanitizer owns malloc, and calls this for each allocation. */
void __sanitizer_malloc_hook(const volatile void *pointer, size_t size) {
  (void)pointer;
  (void)size;
  host_allocations += !in_fake_driver;
}
#else
/* NOLINTBEGIN(bugprone-reserved-identifier): the C library's own names for its allocator */
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
/* NOLINTEND(bugprone-reserved-identifier) */

static void *counted(void *memory) {
  host_allocations += !in_fake_driver;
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
