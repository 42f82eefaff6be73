/* Layout problems to solve, and checks of the answers. */
#ifndef GOV_TESTS_LAYOUT_PROBLEMS_H
#define GOV_TESTS_LAYOUT_PROBLEMS_H

#include "harness.h"

struct problem {
  size_t count;
  gov_layout_item *items;
  uint64_t *offsets;
};

/* With no items yet. It is freed after the test. */
struct problem with_room_for(size_t count);

uint32_t random_below(uint32_t *seed, uint32_t bound);

/* Replaces the items with `count` that are cut from a rectangle `bytes` high, in a random order. */
void cut_rectangle(struct problem *problem, size_t count, uint64_t bytes, uint32_t *seed);

/* Whether two items that are live at once share a byte. */
bool any_overlap(const struct problem *problem);

/* Computes a layout, and checks everything that is promised of any layout. */
gov_layout_result solve(struct problem *problem, uint64_t effort, uint64_t timeout_ns);

/* The smallest arena, from trying every order of up to eight items. */
uint64_t smallest_arena(const struct problem *problem);

#endif
