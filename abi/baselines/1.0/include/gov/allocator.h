/* Injection: a host's own eager allocator in place of the arena. */
#ifndef GOV_ALLOCATOR_H
#define GOV_ALLOCATOR_H

#include "status.h"

/* Callbacks may run at the same time on several threads, with the device's primary context current
 * and in relaxed capture mode. `error` is never null: a callback that fails returns a status and
 * may write a message and a native code there, all of which reach the caller. */
typedef struct gov_allocator_vtable {
  uint32_t struct_size;
  uint32_t flags; /* none is defined */

  /* Called once for each allocation, with its size and alignment unchanged, 0 included. The memory
   * must be usable at once. A misaligned address is handed straight back to `deallocate`. */
  gov_status (*allocate)(void *self, size_t bytes, size_t align, gov_address *out,
                         gov_error *error);

  /* Called once for each free, on the provider's own thread, after the work that could touch the
   * memory has ended, with the size and alignment that `allocate` got. Memory that it fails to
   * release is quarantined: still charged, and counted. It may block; but cuMemFree waits for the
   * whole device, and kernel launches on other threads wait with it. */
  gov_status (*deallocate)(void *self, gov_address address, size_t bytes, size_t align,
                           gov_error *error);

  /* Says which device the memory is on. */
  void (*device)(void *self, gov_device *out);

  /* Optional. Called once, after every other callback, and only if the injection succeeded. */
  void (*destroy)(void *self);
} gov_allocator_vtable;

GOV_BEGIN_DECLS

/* Replaces the arena, or an allocator that has served nothing, which is then destroyed. The table
 * is copied, and slots that this version does not know are ignored. On success gov owns `self`
 * until `destroy`; a refusal changes nothing, and `self` stays the caller's.
 * Errors: WRONG_DEVICE; ALREADY_SERVING once the provider has ever served memory; CALLBACK; CLOSED.
 * Since 1.0. */
GOV_API gov_status gov_provider_set_allocator(gov_provider *provider,
                                              const gov_allocator_vtable *vtable, void *self,
                                              gov_error *error);

GOV_END_DECLS

#endif
