// The top of a packing, cut out as a smaller problem.
#pragma once

#include "layout/effort.hpp"
#include "layout/problem.hpp"

namespace gov::layout {

struct Subproblem {
  Part part;                    // each `item` is the piece's index in the whole
  std::vector<uint64_t> ground; // the top of what stays
};

// Takes up to `most` pieces within these sections, from the top down. None is under one that stays.
Subproblem cut_subproblem(const Part &whole, const Packing &packing, uint32_t begin, uint32_t end,
                          size_t most, Effort &effort);

} // namespace gov::layout
