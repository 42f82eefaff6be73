/* The edges of gov_layout_compute's contract. */
#include "problems.h"

static gov_status compute(const gov_layout_item *items, size_t count,
                          const gov_layout_options *options) {
  uint64_t offsets[2] = {7, 7};
  gov_layout_result result = {.struct_size = sizeof result};
  const gov_status status = gov_layout_compute(items, count, options, offsets, &result, &error);
  CHECK(status == GOV_OK || (offsets[0] == 7 && offsets[1] == 7 && result.arena_bytes == 0));
  return status;
}

static gov_status after_a_good_one(gov_layout_item item) {
  const gov_layout_item items[] = {{1, 0, 0, 1}, item};
  return compute(items, 2, NULL);
}

TEST(HOST, a_bad_item_is_named_and_nothing_is_written) {
  REFUSED(INVALID_ARGUMENT, "item 1 has the alignment 24",
          after_a_good_one((gov_layout_item){8, 24, 0, 1}));
  REFUSED(INVALID_ARGUMENT, "item 1 ends at 2, before it begins at 3",
          after_a_good_one((gov_layout_item){8, 8, 3, 2}));
  REFUSED(INVALID_ARGUMENT, "item 1 (18446744073709551615 bytes",
          after_a_good_one((gov_layout_item){UINT64_MAX, 1, 0, 1}));
  REFUSED(INVALID_ARGUMENT, "past 2^60", after_a_good_one((gov_layout_item){1, 1ULL << 63, 0, 1}));
  REFUSED(INVALID_ARGUMENT, "past 2^60",
          after_a_good_one((gov_layout_item){GOV_LAYOUT_MAX_BYTES, 1, 0, 1}));
  OK(after_a_good_one((gov_layout_item){GOV_LAYOUT_MAX_BYTES - 1, 1, 0, 1}));
}

TEST(HOST, bad_arguments_are_refused) {
  const gov_layout_item item = {1, 1, 0, 1};
  const gov_layout_options flagged = {.struct_size = sizeof flagged, .flags = 1};
  const gov_layout_options unsized = {0};
  gov_layout_result result = {.struct_size = sizeof result};
  uint64_t offset = 0;
  REFUSED(INVALID_ARGUMENT, "`items` is null", compute(NULL, 1, NULL));
  REFUSED(INVALID_ARGUMENT, "limit of 2^30", compute(&item, ((size_t)1 << 30) + 1, NULL));
  REFUSED(INVALID_ARGUMENT, "flags", compute(&item, 1, &flagged));
  REFUSED(INVALID_ARGUMENT, "struct_size", compute(&item, 1, &unsized));
  REFUSED(INVALID_ARGUMENT, "`offsets` is null",
          gov_layout_compute(&item, 1, NULL, NULL, &result, &error));
  REFUSED(INVALID_ARGUMENT, "`result` is null",
          gov_layout_compute(&item, 1, NULL, &offset, NULL, &error));
}

TEST(HOST, no_items_need_no_arena) {
  gov_layout_result result = {.struct_size = sizeof result, .arena_bytes = 1};
  OK(gov_layout_compute(NULL, 0, NULL, NULL, &result, &error));
  EQUAL(result.arena_bytes, 0);
}

TEST(HOST, an_item_is_not_live_at_its_end) {
  gov_layout_item items[] = {{100, 0, 0, 5}, {100, 0, 5, UINT64_MAX}};
  uint64_t offsets[2];
  struct problem problem = {2, items, offsets};
  EQUAL(solve(&problem, 0, 0).arena_bytes, 100);
  items[0].end = 6;
  EQUAL(solve(&problem, 0, 0).arena_bytes, 200);
}

TEST(HOST, an_empty_or_never_live_item_is_at_zero_and_within_the_arena) {
  gov_layout_item items[] = {{10, 1, 0, 9}, {0, 64, 0, 9}, {50, 1, 4, 4}};
  uint64_t offsets[3];
  const gov_layout_result result = solve(&(struct problem){3, items, offsets}, 0, 0);
  EQUAL(offsets[0] | offsets[1] | offsets[2], 0);
  EQUAL(result.arena_bytes, 50);
  EQUAL(result.lower_bound_bytes, 50);
}

TEST(HOST, the_lower_bound_counts_padding_except_at_the_top) {
  gov_layout_item items[] = {{10, 256, 0, 1}, {10, 256, 0, 1}, {10, 256, 0, 1}};
  uint64_t offsets[3];
  const gov_layout_result result =
      solve(&(struct problem){3, items, offsets}, GOV_LAYOUT_UNLIMITED, 0);
  EQUAL(result.lower_bound_bytes, 522);
  EQUAL(result.arena_bytes, 522);
  EQUAL(result.effort_spent, 0);
}
