/* Static layout: offsets in one arena for items whose sizes and lifetimes are known beforehand. */
#ifndef GOV_LAYOUT_H
#define GOV_LAYOUT_H

#include "status.h"

/* An item is live for begin <= t < end, in any unit of time. One with no bytes, or with begin equal
 * to end, meets no other and gets offset 0; the arena is still large enough to hold it. */
typedef struct gov_layout_item {
  uint64_t bytes;
  uint64_t align; /* of its offset: a power of two, with 0 meaning 1 */
  uint64_t begin;
  uint64_t end;
} gov_layout_item;

/* The most that all sizes and alignments may add up to: 2^60. */
#define GOV_LAYOUT_MAX_BYTES 0x1000000000000000ULL

/* As an effort: search until the time-out, or until there is nothing to gain. */
#define GOV_LAYOUT_UNLIMITED 0xffffffffffffffffULL

typedef struct gov_layout_options {
  uint32_t struct_size;
  uint32_t flags; /* none is defined */
  /* How much to search after the quick answer; 0 is not at all. A unit is a step of an inner loop,
   * which takes a nanosecond or two. More effort never gives a larger arena. */
  uint64_t effort;
  /* Ends the search early, counted from the call. Unlike other time-outs, 0 is none. It does not
   * cut the quick answer short, and reaching it is no error. */
  uint64_t timeout_ns;
} gov_layout_options;

typedef struct gov_layout_result {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t arena_bytes;       /* the largest offset + bytes */
  uint64_t lower_bound_bytes; /* no layout is smaller, and there may be none this small */
  uint64_t effort_spent;      /* as `effort`, with no time-out, it gives this layout again */
} gov_layout_result;

GOV_BEGIN_DECLS

/* Writes an offset for each of `count` items, such that no two that are live at once share a byte.
 * Null options mean the quick answer only. `items` and `offsets` may be null if `count` is 0.
 *
 * It needs no device, and works on the calling thread until the effort is spent, the time-out ends,
 * or there is nothing to gain: the arena is at the lower bound, or is proved the smallest possible,
 * both to within the smallest alignment. With one version of gov, the same items and effort give
 * the same layout on any machine.
 *
 * An error names the first bad item by its index. `count` may be up to 2^30. Since 1.0. */
GOV_API gov_status gov_layout_compute(const gov_layout_item *items, size_t count,
                                      const gov_layout_options *options, uint64_t *offsets,
                                      gov_layout_result *result, gov_error *error);

GOV_END_DECLS

#endif
