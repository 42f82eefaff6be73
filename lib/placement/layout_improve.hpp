// Spends effort on making packings lower.
#pragma once

#include "placement/layout_effort.hpp"
#include "placement/layout_problem.hpp"

namespace gov::layout {

// Works on whichever part is tallest, until that cannot be lower or the effort is spent.
void improve(const Problem &problem, std::vector<Packing> &packings, Effort &effort);

} // namespace gov::layout
