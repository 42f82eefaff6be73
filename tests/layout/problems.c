#include "problems.h"

struct problem with_room_for(size_t count) {
  const struct problem problem = {0, calloc(count, sizeof(gov_layout_item)),
                                  calloc(count, sizeof(uint64_t))};
  after_test(free, problem.items);
  after_test(free, problem.offsets);
  CHECK(problem.items && problem.offsets);
  return problem;
}

uint32_t random_below(uint32_t *seed, uint32_t bound) { return next_random(seed) % bound; }

static uint64_t area(const gov_layout_item *item) {
  return item->bytes * (item->end - item->begin);
}

static void swap(gov_layout_item *a, gov_layout_item *b) {
  const gov_layout_item held = *a;
  *a = *b;
  *b = held;
}

void cut_rectangle(struct problem *problem, size_t count, uint64_t bytes, uint32_t *seed) {
  gov_layout_item *items = problem->items;
  items[0] = (gov_layout_item){bytes, 1, 0, 1024};
  for (uint32_t made = 1; made < count;) {
    gov_layout_item *old = &items[random_below(seed, made)];
    gov_layout_item *other = &items[random_below(seed, made)];
    old = area(other) > area(old) ? other : old;
    if (old->bytes < 2 || old->end - old->begin < 2)
      continue;
    gov_layout_item *cut = &items[made];
    *cut = *old;
    if (random_below(seed, 2)) {
      cut->bytes = 1 + random_below(seed, (uint32_t)old->bytes - 1);
      old->bytes -= cut->bytes;
    } else {
      cut->begin += 1 + random_below(seed, (uint32_t)(old->end - old->begin) - 1);
      old->end = cut->begin;
    }
    swap(cut, &items[random_below(seed, ++made)]);
  }
  problem->count = count;
}

static uint64_t larger(uint64_t a, uint64_t b) { return a > b ? a : b; }

static bool live_together(const gov_layout_item *a, const gov_layout_item *b) {
  const uint64_t from = larger(a->begin, b->begin);
  return a->bytes != 0 && b->bytes != 0 && from < a->end && from < b->end;
}

struct placed {
  uint64_t offset;
  gov_layout_item item;
};

static int by_offset(const void *a, const void *b) {
  const uint64_t first = ((const struct placed *)a)->offset;
  const uint64_t second = ((const struct placed *)b)->offset;
  return (first > second) - (first < second);
}

bool any_overlap(const struct problem *problem) {
  struct placed *all = calloc(problem->count + 1, sizeof *all);
  CHECK(all);
  for (size_t i = 0; i < problem->count; ++i)
    all[i] = (struct placed){problem->offsets[i], problem->items[i]};
  qsort(all, problem->count, sizeof *all, by_offset);
  bool found = false;
  for (size_t i = 0; i < problem->count; ++i)
    for (size_t j = i + 1; j < problem->count && all[j].offset < all[i].offset + all[i].item.bytes;
         ++j)
      found |= live_together(&all[i].item, &all[j].item);
  free(all);
  return found;
}

gov_layout_result solve(struct problem *problem, uint64_t effort, uint64_t timeout_ns) {
  const gov_layout_options options = {sizeof options, 0, effort, timeout_ns};
  gov_layout_result result = {.struct_size = sizeof result};
  OK(gov_layout_compute(problem->items, problem->count, &options, problem->offsets, &result,
                        &error));
  uint64_t top = 0;
  for (size_t i = 0; i < problem->count; ++i) {
    EQUAL(problem->offsets[i] % larger(problem->items[i].align, 1), 0);
    top = larger(top, problem->offsets[i] + problem->items[i].bytes);
  }
  CHECK(!any_overlap(problem));
  EQUAL(result.arena_bytes, top);
  CHECK(result.lower_bound_bytes <= result.arena_bytes);
  CHECK(result.effort_spent <= effort);
  return result;
}

/* Drops each of the items that are left onto those that are placed, which have a top. */
static uint64_t smallest_from(const struct problem *problem, uint64_t *tops, uint64_t height,
                              uint64_t best) {
  bool complete = true;
  for (size_t i = 0; i < problem->count && height < best; ++i) {
    const gov_layout_item *item = &problem->items[i];
    if (tops[i] != 0)
      continue;
    complete = false;
    uint64_t floor = 0;
    for (size_t j = 0; j < problem->count; ++j)
      floor = live_together(item, &problem->items[j]) ? larger(floor, tops[j]) : floor;
    tops[i] = (floor + item->align - 1) / item->align * item->align + item->bytes;
    best = smallest_from(problem, tops, larger(height, tops[i]), best);
    tops[i] = 0;
  }
  return complete && height < best ? height : best;
}

uint64_t smallest_arena(const struct problem *problem) {
  uint64_t tops[8] = {0};
  CHECK(problem->count <= COUNT(tops));
  return smallest_from(problem, tops, 0, UINT64_MAX);
}
