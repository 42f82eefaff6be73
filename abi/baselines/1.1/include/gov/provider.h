/* A provider serves one device's memory, from the built-in arena or from an injected allocator. */
#ifndef GOV_PROVIDER_H
#define GOV_PROVIDER_H

#include "status.h"

/* The provider is a pool of pinned host memory for its device. A buffer's address is a host
 * pointer, which the device can use too. The host can write to it at once, whatever stream it was
 * allocated on. Making the first for a device waits for the work there, to load the kernel of
 * batch.h. */
#define GOV_PROVIDER_PINNED 0x1U

typedef struct gov_provider_options {
  uint32_t struct_size;
  uint32_t flags; /* GOV_PROVIDER_* */
  gov_device device;
  uint64_t limit_bytes; /* on committed bytes; 0 is no limit */
  gov_budget *budget;   /* a parent to charge as well, of the right tier; or null */
  const char *name;     /* for messages and reports; copied, and null is "provider" */
} gov_provider_options;

/* For gov_provider_close: close even with buffers live or frees pending. */
#define GOV_CLOSE_ABANDON 0x1U

/* Told of a failure that no caller is there to see. `failure` is good during the call. */
typedef void (*gov_failure_callback)(void *context, const gov_error *failure);

GOV_BEGIN_DECLS

/* Makes a provider, of which the caller owns one reference. Null options mean CUDA device 0 with
 * no limit. No memory is committed yet. The first provider of a GPU retains its primary context,
 * which can take a second; gov keeps it for the life of the process and never resets it.
 * Errors: NO_DRIVER. Since 1.0. */
GOV_API gov_status gov_provider_create(const gov_provider_options *options, gov_provider **out,
                                       gov_error *error);

/* Gives a new reference to a device's process-wide provider, which the first call creates and
 * which lives as long as the process, with the settings of GOV_CONFIG. A null device is CUDA device
 * 0. Errors: NO_DRIVER. Since 1.0. */
GOV_API gov_status gov_provider_global(const gov_device *device, gov_provider **out,
                                       gov_error *error);

/* Makes this the process-wide provider of its device. gov takes a reference of its own.
 * Errors: ALREADY_SERVING if the device has another. Since 1.0. */
GOV_API gov_status gov_provider_install_global(gov_provider *provider, gov_error *error);

/* Adds a reference. Null is ignored. Since 1.0. */
GOV_API void gov_provider_retain(gov_provider *provider);

/* Drops a reference. Null is ignored. While a buffer is live, the pointer stays good for freeing
 * it. With nothing live or pending, the last release runs an injected allocator's `destroy` before
 * it returns; otherwise that happens after the last free has completed. Since 1.0. */
GOV_API void gov_provider_release(gov_provider *provider);

/* Ends the provider's service, for a host that is about to unload its callbacks. Waits for pending
 * frees and for running callbacks, gives idle memory back, and runs an injected allocator's
 * `destroy`. After that neither the allocator nor the failure callback is called again, and
 * allocating gives CLOSED. The reference must still be released. Closing twice does nothing.
 *
 * With GOV_CLOSE_ABANDON it closes whatever is left when the time-out ends. Buffers can still be
 * freed, but an injected allocator's are then quarantined and never handed back to it.
 * Errors: BUSY if buffers are live, held by a graph or being allocated; TIMEOUT, WOULD_DEADLOCK.
 * Since 1.0. */
GOV_API gov_status gov_provider_close(gov_provider *provider, uint32_t flags, uint64_t timeout_ns,
                                      gov_error *error);

/* Gives the provider's device. Since 1.0. */
GOV_API gov_status gov_provider_device(const gov_provider *provider, gov_device *out,
                                       gov_error *error);

/* 1 if it was made with GOV_PROVIDER_PINNED; 0 if not, and for null. Since 1.0. */
GOV_API int32_t gov_provider_is_pinned(const gov_provider *provider);

/* 1 if memory comes from the arena; 0 after an injection, and for null. Since 1.0. */
GOV_API int32_t gov_provider_commits_on_demand(const gov_provider *provider);

/* Changes the limit on committed bytes; 0 is no limit. Idle memory above it is given back, now and
 * at later allocations and waits. Live buffers are never taken away, so committed bytes can stay
 * above a lowered limit, but they do not grow there. Since 1.0. */
GOV_API gov_status gov_provider_set_limit(gov_provider *provider, uint64_t limit_bytes,
                                          gov_error *error);

/* Waits until every free made before the call has completed. It does not wait for memory that a
 * graph holds. It may record an event on any stream with such frees: do not begin a capture on one
 * meanwhile. Small frees from before a capture can take until its end, unless
 * gov_stream_synchronize came between. Errors: TIMEOUT, WOULD_DEADLOCK. Since 1.0. */
GOV_API gov_status gov_provider_wait_idle(gov_provider *provider, uint64_t timeout_ns,
                                          gov_error *error);

/* Gives idle pages back to the device until at most `keep_bytes` are committed, or none is left.
 * It never waits for pending frees: call gov_provider_wait_idle first to include them.
 * `released_bytes` may be null. Since 1.0.
 *
 * Since 1.1, it also releases the host pages that spilling has kept, which `released_bytes` does
 * not count. With an injected allocator it calls that allocator's `trim`, if there is one, and
 * gives whatever error that returns. */
GOV_API gov_status gov_provider_trim(gov_provider *provider, uint64_t keep_bytes,
                                     uint64_t *released_bytes, gov_error *error);

/* Lets another device read and write the arena's and the regions' memory, now and as they grow.
 * Errors: UNSUPPORTED if that device cannot reach this one, or an allocator is injected. Since 1.0.
 */
GOV_API gov_status gov_provider_grant_access(gov_provider *provider, const gov_device *peer,
                                             gov_error *error);

/* Sets the function that hears of failures on the provider's own thread, such as a release that an
 * injected allocator refused. Null removes it. Waits for a running call of the one before.
 * Errors: CLOSED, WOULD_DEADLOCK. Since 1.0. */
GOV_API gov_status gov_provider_set_failure_callback(gov_provider *provider,
                                                     gov_failure_callback callback, void *context,
                                                     gov_error *error);

GOV_END_DECLS

#endif
