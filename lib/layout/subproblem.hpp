// A subproblem is the top of a packing, cut out so that it can be packed again while the rest stays
// in place. This is large neighbourhood search, and it lets the planner improve a part that is too
// large to search whole. It is plain data, and belongs to one thread.
#pragma once

#include "layout/effort.hpp"
#include "layout/problem.hpp"

namespace gov::layout {

struct Subproblem {
  Part part;                    // each `item` is the piece's index in the whole
  std::vector<uint64_t> ground; // the top of what stays
};

// Takes up to `most` pieces that lie within these sections, from the top down. A piece is not taken
// if it lies under one that stays, so what stays can be described by one height for each section.
Subproblem cut_subproblem(const Part &whole, const Packing &packing, uint32_t begin, uint32_t end,
                          size_t most, Effort &effort);

} // namespace gov::layout
