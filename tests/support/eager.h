/* An eager allocator that counts its calls and can misbehave: cuMemAlloc, or the C library's. */
#ifndef GOV_TESTS_EAGER_H
#define GOV_TESTS_EAGER_H

#include "fixtures.h"

#include <pthread.h>

struct eager {
  gov_device device;
  uint64_t skew; /* added to every address */
  atomic_bool refuse_release;
  void (*on_allocate)(struct eager *);
  void (*on_release)(struct eager *);
  void *context;

  atomic_uint allocations, releases, destructions;
  atomic_uint calls_after_destroy;
  _Atomic size_t released_bytes, released_align; /* of the latest release */
  _Atomic pthread_t release_thread;
};

extern const gov_allocator_vtable eager_vtable;

/* It outlives the test, as a provider may. */
struct eager *make_eager(void);
struct eager *inject_eager(gov_provider *provider);

#endif
