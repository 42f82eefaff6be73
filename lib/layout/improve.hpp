// Spends effort on making packings lower.
#pragma once

#include "layout/effort.hpp"
#include "layout/problem.hpp"

namespace gov::layout {

// Works on whichever part is tallest, until that cannot be lower or the effort is spent.
void improve(const Problem &problem, std::vector<Packing> &packings, Effort &effort);

} // namespace gov::layout
