/* Sleep: a provider gives its device memory back and keeps its addresses, so that pointers and
 * captured graphs are good again after it wakes.
 *
 * While it sleeps, buffers can be freed and regions released. Allocations, resizes and gov's copies
 * give ASLEEP. Any other work that touches its memory faults.
 */
#ifndef GOV_SLEEP_H
#define GOV_SLEEP_H

#include "budget.h"

/* Save only what has one of keep_tags. Other buffers and regions wake with undefined contents. */
#define GOV_SLEEP_DISCARD 0x1U

typedef struct gov_sleep_options {
  uint32_t struct_size;
  uint32_t flags;           /* GOV_SLEEP_* */
  const gov_tag *keep_tags; /* only with GOV_SLEEP_DISCARD; without it, everything is saved */
  uint64_t keep_tag_count;
  /* A pinned provider of the same device, for the contents. It keeps that memory after the wake,
   * which makes the next sleep fast. If null, gov pins memory for this sleep alone. */
  gov_provider *pinned;
  uint64_t timeout_ns; /* for the provider's streams to finish their work; 0 does not wait */
} gov_sleep_options;

GOV_BEGIN_DECLS

/* Waits for the work of every stream that has been used with the provider, saves what is to be
 * kept, and gives all pages back but those of exportable and imported regions, and of shared
 * buffers. Stop other work on its memory first. Null options keep everything, and wait for ever. A
 * provider that is asleep stays so. `released_bytes` may be null. Errors: TIMEOUT, CAPTURING; the
 * pinned provider's OVER_BUDGET and OUT_OF_MEMORY; UNSUPPORTED if pinned or injected; BUSY during
 * another sleep or wake. Since 1.0. */
GOV_API gov_status gov_provider_sleep(gov_provider *provider, const gov_sleep_options *options,
                                      uint64_t *released_bytes, gov_error *error);

/* Claims the pages that are still needed, maps them where they were, and waits for their contents.
 * After a failure the provider is asleep as before, with nothing lost. One that is awake stays so.
 * `options` and `shortfall` may be null. Errors: OVER_BUDGET, OUT_OF_MEMORY, BUSY. Since 1.0. */
GOV_API gov_status gov_provider_wake(gov_provider *provider, const gov_claim_options *options,
                                     gov_shortfall *shortfall, gov_error *error);

/* 1 from the start of a sleep to the end of a wake; otherwise 0, and for null. Since 1.0. */
GOV_API int32_t gov_provider_is_asleep(const gov_provider *provider);

GOV_END_DECLS

#endif
