/* Spill: host memory as the last resort of an allocation. It is off until it is given a limit, here
 * or with the setting `spill`.
 *
 * When a claim has taken every other step, at a limit or on a full device, the buffer gets what
 * device memory there is, and pinned host memory for the bytes that are still missing. Its address
 * is an ordinary one, but the device reaches the host's part over the bus, many times more slowly.
 * A provider's first spill writes one warning to the standard error. gov_stats has the figures.
 *
 * A live buffer never moves by itself. Once it is freed, its host memory is kept for the next spill
 * until gov_provider_trim. Beyond the limit, the refusal is the one that there would be with none.
 *
 * Regions, pools, injected allocators and `isolate` never spill, and a tenant's limit still
 * refuses. A spilled buffer cannot be given to gov_buffer_share or to a network card. Keep those on
 * the device with GOV_CLAIM_NO_SPILL or gov_tag_allow_spill.
 */
#ifndef GOV_SPILL_H
#define GOV_SPILL_H

#include "budget.h"

/* The arguments of gov_provider_set_spill. Since 1.1. */
typedef struct gov_spill_options {
  uint32_t struct_size;
  uint32_t flags;       /* none is defined */
  uint64_t limit_bytes; /* on the host memory, in whole granules of the device; 0 is no spilling */
  /* Optional: a budget of the pinned tier to charge as well, which the provider keeps alive. Null
   * leaves that as it is. */
  gov_budget *budget;
} gov_spill_options;

GOV_BEGIN_DECLS

/* Sets how much a provider may spill from now on. Buffers that have spilled stay as they are, and
 * kept host memory above the limit is released. Errors: UNSUPPORTED if the provider is pinned or
 * injected, or the driver is older than CUDA 12.2; ALREADY_SERVING for another budget, once the
 * provider has tried to spill. Since 1.1. */
GOV_API gov_status gov_provider_set_spill(gov_provider *provider, const gov_spill_options *options,
                                          gov_error *error);

/* Says whether new buffers with this tag may spill, in any provider. At first every tag may.
 * Since 1.1. */
GOV_API gov_status gov_tag_allow_spill(gov_tag tag, int32_t allowed, gov_error *error);

/* Brings spilled buffers to the device, with the same addresses and contents. It takes only memory
 * that is free or idle, and leaves each buffer whose missing bytes do not all fit. `moved_bytes`
 * and `remaining_bytes` may be null.
 *
 * The call declares a quiet point: until it returns, no thread or process may queue work that
 * touches a spilled buffer. Such work could fault, or lose its writes. If anything has spilled, the
 * call first waits for all work on the device, which breaks a capture that gov cannot see.
 *
 * After a failure, buffers that were already moved stay moved. If the driver fails to map a page
 * and then to put the old one back, that buffer keeps its contents, but must not be touched until
 * another call has succeeded. Errors: CAPTURING, ASLEEP. Since 1.1. */
GOV_API gov_status gov_provider_unspill(gov_provider *provider, uint64_t *moved_bytes,
                                        uint64_t *remaining_bytes, gov_error *error);

GOV_END_DECLS

#endif
