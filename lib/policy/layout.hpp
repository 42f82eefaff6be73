// The tuning of the static planner's search. These are constants and pure functions.
//
// A change to any of them changes the layout that a given effort finds.
#pragma once

#include "base/bytes.hpp"

#include <cstddef>

namespace gov::policy {

// An executor gives each plan's layout this much effort. A unit takes a nanosecond or two, so the
// first build of a plan is delayed by about a tenth of a second.
constexpr uint64_t default_layout_effort = 50'000'000;

// With a time-out, the search reads the clock once in this many units, since a unit is cheaper.
constexpr uint64_t effort_between_clock_reads = 50'000;

// First fit takes quadratic time, so it is tried only for a part of up to this many pieces.
constexpr size_t most_first_fit_pieces = 4096;

// A search of a subproblem gives up after this many dead ends, since short searches in many styles
// find more than one long search.
constexpr uint64_t few_dead_ends = 200;
// A search of a whole part goes deeper, so it gets more. Luby's sequence then multiplies this.
constexpr uint64_t dead_ends_for_whole(size_t pieces) { return few_dead_ends + 2 * pieces; }

// How much effort searches of a whole part may have had, given that of its subproblems. A small
// part gets three quarters of the total. A large one gets a third, because each search of it costs
// more and succeeds less often.
constexpr uint64_t effort_for_whole(size_t pieces, uint64_t on_subproblems) {
  return pieces <= 1024 ? 3 * on_subproblems : on_subproblems / 2;
}

// A search aims below the best height, by the gap to the lower bound halved from once to this many
// times. Large steps gain quickly, and small ones still succeed near the end.
constexpr uint32_t capacity_halvings = 5;

// A search of a whole part that gives up is resumed with more room, up to this many times. Each
// time it gets a third of the gap to the best height, and a quarter of its dead ends, so that all
// the resumptions cost about twice the search.
constexpr int most_raises = 8;
constexpr uint64_t raise_divisor = 3;
constexpr uint64_t resumed_divisor = 4;

// A random style moves each piece back by fewer than this many ranks. Searches then differ, but
// each still roughly follows a good ranking.
constexpr uint32_t rank_jitter(uint32_t pieces) { return 2 + pieces / 10; }
// One style in this many does not prefer pieces that line up with a valley's sides. That preference
// leaves fewer steps in the skyline, but it can also mislead every search in the same way.
constexpr uint32_t styles_per_plain_one = 4;

// A subproblem reaches up to 4, 8, 16 or more sections to each side, and has up to 32, 64, ... or
// 1,024 pieces. Both are drawn at random, because the size that helps is not known beforehand.
constexpr uint32_t least_reach = 4;
constexpr size_t smallest_subproblem = 32;
constexpr uint32_t subproblem_sizes = 6;

// A dead end's weight fades over about this many later ones, so that the search branches where it
// has been failing lately.
constexpr uint64_t failure_memory = 200;

} // namespace gov::policy
