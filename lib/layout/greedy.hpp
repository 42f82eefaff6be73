// Packings that are made in one pass, from an order of preference among a part's pieces.
#pragma once

#include "layout/problem.hpp"

namespace gov::layout {

using Ranking = std::vector<uint32_t>;

enum class Preference : uint8_t { longest, largest_area, largest, most_aligned };

Ranking order_by(const Part &part, Preference preference);

// Bottom up: the lowest stretch of the skyline takes the first piece that fits within it. At worst
// it takes n^1.5 steps, however the pieces overlap.
Packing pack_skyline(const Part &part, const Ranking &order);

// Each piece in turn takes the lowest gap that holds it. It takes n^2 steps.
Packing pack_first_fit(const Part &part, const Ranking &order);

} // namespace gov::layout
