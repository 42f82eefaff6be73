// The tuning of the static planner's search. These are constants.
#pragma once

#include "base/bytes.hpp"

#include <cstddef>

namespace gov::policy {

// An executor gives each plan's layout this much effort, which takes about half a second at most.
constexpr uint64_t default_layout_effort = 50'000'000;

// The search reads the clock once in this many units of effort, since a unit is much cheaper.
constexpr uint64_t effort_between_clock_reads = 50'000;

// First fit takes quadratic time, so it is tried only for this many pieces.
constexpr size_t most_first_fit_pieces = 4096;

// A search starts again in another order after about this many dead ends, since short searches in
// many orders find more than one long search.
constexpr uint64_t few_dead_ends = 200;

// Up to this many pieces, most of the effort goes to the whole problem. Above it, the whole is too
// large to search, and most goes to regions of it.
constexpr size_t most_pieces_searched_whole = 1024;

} // namespace gov::policy
