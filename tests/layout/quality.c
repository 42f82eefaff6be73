/* Layouts are valid, small and repeatable. `solve` checks each one's validity. */
#include "problems.h"

#define MILLION ((uint64_t)1000000)

static void fill_at_random(struct problem *problem, size_t count, uint32_t *seed) {
  const uint32_t times = 2U << random_below(seed, 8);
  const uint32_t longest = 2U << random_below(seed, 8);
  const uint32_t largest = 2U << random_below(seed, 16);
  const uint32_t least_align = random_below(seed, 2) * 4;
  const uint32_t aligns = 1 + random_below(seed, 2) * 6;
  for (size_t i = 0; i < count; ++i) {
    const uint64_t begin = random_below(seed, times);
    const uint64_t align = 1U << (least_align + random_below(seed, aligns));
    problem->items[i] = (gov_layout_item){random_below(seed, largest), align, begin,
                                          begin + random_below(seed, longest)};
  }
  problem->count = count;
}

/* Small items with large alignments keep the lower bound out of reach, and the search going. */
static struct problem endless_problem(void) {
  struct problem problem = with_room_for(200);
  uint32_t seed = 5;
  for (; problem.count < 200; ++problem.count) {
    const uint64_t begin = random_below(&seed, 100);
    problem.items[problem.count] =
        (gov_layout_item){1 + random_below(&seed, 999), 1U << random_below(&seed, 10), begin,
                          begin + 1 + random_below(&seed, 40)};
  }
  return problem;
}

TEST(HOST, the_check_sees_a_planted_overlap) {
  gov_layout_item items[] = {{10, 1, 0, 2}, {1, 1, 5, 6}, {10, 1, 1, 3}};
  CHECK(any_overlap(&(struct problem){3, items, (uint64_t[]){0, 4, 9}}));
  CHECK(!any_overlap(&(struct problem){3, items, (uint64_t[]){0, 4, 10}}));
}

TEST(HOST, no_two_live_items_overlap_in_random_problems) {
  struct problem problem = with_room_for(150);
  uint32_t seed = 1;
  unsigned improved = 0;
  for (unsigned round = 0; round < 300; ++round) {
    fill_at_random(&problem, random_below(&seed, 150), &seed);
    const gov_layout_result quick = solve(&problem, 0, 0);
    const gov_layout_result searched = solve(&problem, MILLION, 0);
    CHECK(searched.arena_bytes <= quick.arena_bytes);
    EQUAL(searched.lower_bound_bytes, quick.lower_bound_bytes);
    improved += searched.arena_bytes < quick.arena_bytes;
  }
  CHECK(improved >= 30);
}

TEST(HOST, a_perfect_packing_is_found_and_ends_the_search) {
  struct problem problem = with_room_for(150);
  uint32_t seed = 2;
  unsigned missed_at_first = 0;
  for (unsigned round = 0; round < 10; ++round) {
    cut_rectangle(&problem, 60 + 10 * round, 4096, &seed);
    missed_at_first += solve(&problem, 0, 0).arena_bytes > 4096;
    const gov_layout_result result = solve(&problem, 1000 * MILLION, 0);
    EQUAL(result.lower_bound_bytes, 4096);
    EQUAL(result.arena_bytes, 4096);
    CHECK(result.effort_spent < 1000 * MILLION);
  }
  CHECK(missed_at_first >= 5);
}

TEST(HOST, a_small_problem_ends_at_its_optimum_even_above_the_bound) {
  struct problem problem = with_room_for(7);
  uint32_t seed = 3;
  unsigned above_bound = 0;
  for (unsigned round = 0; round < 1000; ++round) {
    for (problem.count = 0; problem.count < 7; ++problem.count) {
      const uint64_t begin = random_below(&seed, 6);
      const uint64_t align = problem.count == 0 ? 1 : 1U << random_below(&seed, 4);
      problem.items[problem.count] = (gov_layout_item){
          1 + random_below(&seed, 3 + round % 9), align, begin, begin + 1 + random_below(&seed, 4)};
    }
    const gov_layout_result result = solve(&problem, 1000 * MILLION, 0);
    EQUAL(result.arena_bytes, smallest_arena(&problem));
    CHECK(result.effort_spent < 1000 * MILLION);
    above_bound += result.arena_bytes > result.lower_bound_bytes;
  }
  CHECK(above_bound >= 50);
}

TEST(HOST, more_effort_never_gives_a_larger_arena) {
  struct problem problem = endless_problem();
  const uint64_t quick = solve(&problem, 0, 0).arena_bytes;
  uint64_t before = quick;
  for (uint64_t effort = 1; effort < 50 * MILLION; effort *= 4) {
    const gov_layout_result result = solve(&problem, effort, 0);
    EQUAL(result.effort_spent, effort);
    CHECK(result.arena_bytes <= before);
    before = result.arena_bytes;
  }
  CHECK(before < quick);
}

TEST(HOST, the_effort_spent_repeats_a_layout_that_a_time_out_ended) {
  struct problem problem = endless_problem();
  uint64_t first[200];
  for (uint64_t timeout_ns = 1; timeout_ns < 100 * MS; timeout_ns *= 4) {
    const gov_layout_result timed = solve(&problem, GOV_LAYOUT_UNLIMITED, timeout_ns);
    memcpy(first, problem.offsets, sizeof first);
    EQUAL(solve(&problem, timed.effort_spent, 0).effort_spent, timed.effort_spent);
    CHECK(memcmp(first, problem.offsets, sizeof first) == 0);
  }
}

TEST(HOST, parts_that_never_meet_are_each_improved) {
  struct problem whole = with_room_for(20 * 40 + 1);
  struct problem part = with_room_for(40);
  uint32_t seed = 4;
  for (uint64_t start = 0; start < 20 * 1024; start += 1024) {
    cut_rectangle(&part, 40, 4096, &seed);
    for (size_t i = 0; i < part.count; ++i) {
      const gov_layout_item item = part.items[i];
      whole.items[whole.count++] =
          (gov_layout_item){item.bytes, 1, start + item.begin, start + item.end};
    }
  }
  whole.items[whole.count++] = (gov_layout_item){1000, 1, 0, UINT64_MAX};
  CHECK(solve(&whole, 0, 0).arena_bytes > 5096);
  EQUAL(solve(&whole, 1000 * MILLION, 0).arena_bytes, 5096);
}

TEST(HOST, twenty_thousand_items_get_a_close_quick_answer_however_long_they_live) {
  struct problem problem = with_room_for(20000);
  uint32_t seed = 6;
  const uint32_t shortest[] = {1, 1, 10000, 20000};
  const uint32_t spread[] = {60, 10000, 1, 20000};
  for (size_t shape = 0; shape < COUNT(spread); ++shape) {
    for (problem.count = 0; problem.count < 20000; ++problem.count) {
      const uint64_t begin = random_below(&seed, 20000);
      problem.items[problem.count] =
          (gov_layout_item){1 + random_below(&seed, 1 << 20), 256, begin,
                            begin + shortest[shape] + random_below(&seed, spread[shape])};
    }
    const gov_layout_result quick = solve(&problem, 0, 0);
    CHECK(quick.arena_bytes <= quick.lower_bound_bytes + quick.lower_bound_bytes / 10);
    if (shape == 0)
      CHECK(solve(&problem, 20 * MILLION, 0).arena_bytes < quick.arena_bytes);
  }
}
