/* Injection: a host's own allocator in place of the arena. */
#ifndef GOV_ALLOCATOR_H
#define GOV_ALLOCATOR_H

#include "stream.h"

/* The two stream-ordered slots run on the caller's thread as it is: gov neither makes the context
 * current nor relaxes the capture mode, which saves three driver calls each time. A 1.0 library
 * refuses this flag. Since 1.1. */
#define GOV_ALLOCATOR_BARE_STREAM_CALLS 0x1U

/* Callbacks may run at the same time on several threads, with the device's primary context current
 * and in relaxed capture mode. `error` is never null: a callback that fails returns a status and
 * may write a message and a native code there, all of which reach the caller. */
typedef struct gov_allocator_vtable {
  uint32_t struct_size;
  uint32_t flags; /* GOV_ALLOCATOR_* */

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

  /* The stream-ordered slots are optional, but come as a pair. Each is called in place of its plain
   * slot, on the caller's thread, where one stream gives all the order that is needed. Memory from
   * either allocating slot can come back through either freeing slot. `stream` is the native
   * handle, good during the call. It is not capturing, and the slot must not wait for it. A message
   * must end with a null byte.
   *
   * The plain slots still serve where there is no stream, in a capture, for a borrowed handle that
   * may die, in a pinned provider, and in a 1.0 library. `deallocate` also gets a free that is made
   * in a host function or on a lost device, or that has to outlast the work of further streams. */

  /* As `allocate`, but the memory need only be usable by work that is queued on `stream` from now
   * on. A misaligned address is handed straight back to `deallocate_on_stream`. Since 1.1. */
  gov_status (*allocate_on_stream)(void *self, size_t bytes, size_t align, gov_native_stream stream,
                                   gov_address *out, gov_error *error);

  /* Takes back memory that the work queued so far on `stream` may still touch. Its bytes are
   * refunded when this returns. To decline, return GOV_ERROR_UNSUPPORTED with nothing done:
   * `deallocate` then gets the memory once that work has ended. After any other failure it is
   * quarantined, and the provider's failure callback is told. Since 1.1. */
  gov_status (*deallocate_on_stream)(void *self, gov_address address, size_t bytes, size_t align,
                                     gov_native_stream stream, gov_error *error);

  /* Optional. Gives idle memory back to the device until the allocator holds at most `keep_bytes`,
   * live memory included, or has none idle. It writes how much went to `released_bytes`, which
   * starts at 0, and should not wait for a stream. gov_provider_trim calls it. So does a claim, on
   * its own thread and with `keep_bytes` 0, that this allocator or the full device has refused.
   * Idle memory is charged to no budget, so a claim at a limit does not. Since 1.1. */
  gov_status (*trim)(void *self, size_t keep_bytes, size_t *released_bytes, gov_error *error);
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
