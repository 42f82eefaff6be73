/* Statistics. They are kept for each stream and summed when read, so while other threads allocate
 * they are not a picture of one instant. */
#ifndef GOV_STATS_H
#define GOV_STATS_H

#include "status.h"

typedef struct gov_stats {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t live_bytes;      /* as asked for, and not yet freed */
  uint64_t pending_bytes;   /* freed, with work that may still be in flight */
  uint64_t committed_bytes; /* the arena's pages, or what an injected allocator was asked for */
  uint64_t peak_committed_bytes;
  uint64_t quarantined_bytes; /* could not be released: still committed, and never reused */
  uint64_t limit_bytes;
  uint64_t peak_live_bytes; /* exact on one stream; within 256 KiB for each further one */
  uint64_t idle_bytes;      /* committed, and free for any use */
  uint64_t graph_bytes;     /* freed, and held for a graph or a pool */
  uint64_t live_buffers;
  uint64_t allocations; /* that succeeded */
  uint64_t frees;
  uint64_t failed_over_budget; /* allocations, by cause; bad arguments are not counted */
  uint64_t failed_out_of_memory;
  uint64_t failed_other;
  uint64_t waited_ns;   /* that allocations spent waiting for pending frees */
  uint64_t pages_moved; /* times that a page was mapped at another address, to join free memory */
  /* The release queue takes every free that cannot go straight back to one stream. Its length is
   * releases_queued - releases_completed - releases_failed. */
  uint64_t releases_queued;
  uint64_t releases_completed;
  uint64_t releases_failed;
  uint64_t trace_rows_dropped; /* see settings.h */
  /* What the arena and the regions have had from the driver and given back, in all. Since 1.1. */
  uint64_t pages_created;
  uint64_t pages_released;
  uint64_t created_bytes;
  /* See spill.h. Host memory is no part of committed_bytes. Since 1.1. */
  uint64_t spilled_bytes; /* of buffers, in host memory, until their frees have completed */
  uint64_t peak_spilled_bytes;
  uint64_t spill_committed_bytes; /* the host pages, with those that are kept for the next spill */
  uint64_t spill_limit_bytes;     /* 0 if spilling is off */
  uint64_t spills;                /* buffers that were given host memory */
} gov_stats;

typedef struct gov_tag_stats {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t live_bytes;
  uint64_t live_buffers;
} gov_tag_stats;

GOV_BEGIN_DECLS

/* Reads a provider's statistics, after polling its pending frees. Since 1.0. */
GOV_API gov_status gov_provider_stats(gov_provider *provider, gov_stats *out, gov_error *error);

/* Lowers each peak of gov_stats to the present figure. It changes nothing about how memory is
 * served, and leaves the peaks of budgets as they are. Since 1.1. */
GOV_API gov_status gov_provider_reset_peaks(gov_provider *provider, gov_error *error);

/* Reads what a provider has live under one tag. Since 1.0. */
GOV_API gov_status gov_provider_tag_stats(gov_provider *provider, gov_tag tag, gov_tag_stats *out,
                                          gov_error *error);

GOV_END_DECLS

#endif
