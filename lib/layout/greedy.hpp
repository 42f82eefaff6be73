// A greedy packing is made in one pass, from a ranking of a part's pieces. It is the planner's
// quick answer, and the one that the search has to beat. These functions share no state.
#pragma once

#include "layout/problem.hpp"

namespace gov::layout {

// A ranking lists the indices of a part's pieces, from the most preferred.
using Ranking = std::vector<uint32_t>;

enum class Preference : uint8_t { longest, largest_area, largest, most_aligned };

Ranking order_by(const Part &part, Preference preference);

// Packs from the bottom up: the lowest stretch of the skyline takes the first piece that fits
// within it. At worst it takes n^1.5 steps, however the pieces overlap.
Packing pack_skyline(const Part &part, const Ranking &order);

// Gives each piece in turn the lowest gap that is large enough. It takes n^2 steps.
Packing pack_first_fit(const Part &part, const Ranking &order);

} // namespace gov::layout
