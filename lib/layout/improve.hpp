// The planner's last stage spends the caller's effort on making the greedy packings lower. All its
// state belongs to one call.
#pragma once

#include "layout/effort.hpp"
#include "layout/problem.hpp"

namespace gov::layout {

// Works on whichever part is tallest, until that cannot be lower or the effort is spent.
void improve(const Problem &problem, std::vector<Packing> &packings, Effort &effort);

} // namespace gov::layout
