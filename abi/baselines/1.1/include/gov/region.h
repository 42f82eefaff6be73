/* Regions: memory that grows and shrinks at a fixed address, with no copy. A graph that was
 * captured before a region grew replays after it.
 *
 * A region's bytes are a gov_buffer, for copies, batches, gov_provider_record_use and look-up by
 * address. It cannot be freed as one, and a resize makes earlier copies of it stale.
 */
#ifndef GOV_REGION_H
#define GOV_REGION_H

#include "budget.h"

/* It can be exported. It then has 253 pages at most, and stays on the device during a sleep. */
#define GOV_REGION_EXPORTABLE 0x1U
/* For gov_region_import: map it read-only. */
#define GOV_REGION_READ_ONLY 0x2U

typedef struct gov_region gov_region;

/* Told that pages are about to be unmapped, as a registration with a network card must be. It runs
 * on the provider's own thread, or on the one that puts the provider to sleep. */
typedef void (*gov_unmap_notice)(void *context, gov_address address, uint64_t bytes);

typedef struct gov_region_options {
  uint32_t struct_size;
  uint32_t flags;          /* GOV_REGION_* */
  uint64_t capacity_bytes; /* addresses to reserve, the prefix included; they are not charged */
  /* The step of growth, a multiple of the device's granule. 0 is the prefix's; or else the granule,
   * or for an exportable region the least that will do. */
  uint64_t page_bytes;
  /* A region of the same provider, whose first prefix_bytes become the start of this one: read-only
   * here, and charged once. They are whole pages, and 0 is all that it has. It can be released, but
   * cannot shrink below them while they are shared. */
  gov_region *prefix;
  uint64_t prefix_bytes;
  gov_unmap_notice notice; /* optional */
  /* Optional. Called once, after the last notice, if the region was made. */
  void (*release_context)(void *context);
  void *context;
  gov_tag tag;
  uint32_t reserved; /* must be 0 */
  /* Optional: the tenant, which is charged for each page that the region grows by, until no region
   * has that page within its size. So a prefix is charged to its maker alone. See budget.h.
   * Since 1.1. */
  gov_budget *budget;
} gov_region_options;

typedef struct gov_region_info {
  uint32_t struct_size;
  uint32_t reserved;
  gov_buffer buffer; /* its address, and its size now */
  uint64_t capacity_bytes;
  uint64_t page_bytes;
  uint64_t read_only_bytes; /* at its start */
  uint64_t mapped_bytes;    /* with pages that a shrink has yet to take away */
} gov_region_info;

GOV_BEGIN_DECLS

/* Makes a region that has only its prefix. The caller owns one reference.
 * Errors: OUT_OF_ADDRESS_SPACE; UNSUPPORTED with an injected allocator or no virtual memory;
 * CLOSED, ASLEEP. Since 1.0. */
GOV_API gov_status gov_region_create(gov_provider *provider, const gov_region_options *options,
                                     gov_region **out, gov_error *error);

/* Sets the size, between the prefix and the capacity. Bytes below both sizes keep their contents.
 *
 * Growing is a claim, all or nothing. The new bytes are undefined, and usable by work on `stream`
 * from now on; with no stream, from anywhere, so it waits for an earlier shrink's streams.
 *
 * Shrinking never waits. The pages go once the work so far has ended on `stream`, on each stream
 * that grew the region and on each with a recorded use; a graph with a recorded use holds them
 * while it lives. With no stream, the provider's guarding streams take its place.
 *
 * All but `region` may be null. Errors: OVER_BUDGET, OUT_OF_MEMORY; BUSY below a shared prefix;
 * TIMEOUT, WRONG_DEVICE, CLOSED, ASLEEP, WOULD_DEADLOCK. Since 1.0. */
GOV_API gov_status gov_region_resize(gov_region *region, uint64_t bytes, gov_stream *stream,
                                     const gov_claim_options *options, gov_shortfall *shortfall,
                                     gov_error *error);

/* Describes it as it is now. Since 1.0. */
GOV_API gov_status gov_region_describe(gov_region *region, gov_region_info *out, gov_error *error);

/* Gives a file descriptor for the region's bytes as they are now, to inherit or to send over a Unix
 * socket. It is close-on-exec, and the caller closes it. While it or an import lives, the memory
 * does too, but it is charged only as long as this region has it. Since 1.0. */
GOV_API gov_status gov_region_export(gov_region *region, int32_t *descriptor, gov_error *error);

/* Maps exported memory as a region of fixed size, which is charged to no budget and counted as no
 * live bytes. The descriptor stays the caller's, and can be imported again. `options` may be null,
 * and must not set sizes, a prefix or a budget. The processes order their work themselves.
 * Errors: WRONG_DEVICE, and those of gov_region_create. Since 1.0. */
GOV_API gov_status gov_region_import(gov_provider *provider, int32_t descriptor,
                                     const gov_region_options *options, gov_region **out,
                                     gov_error *error);

/* Null is ignored by these two. The last release is a shrink to nothing with no stream. Since 1.0.
 */
GOV_API void gov_region_retain(gov_region *region);
GOV_API void gov_region_release(gov_region *region);

GOV_END_DECLS

#endif
