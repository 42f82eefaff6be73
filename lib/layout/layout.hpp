// The static planner gives each of a set of items an offset in one arena, so that no two that are
// live together overlap. <gov/layout.h> has its contract.
//
// Think of each item as a rectangle, whose width is its lifetime and whose height is its size. It
// can move up or down but not sideways, and the aim is the lowest pile. There are three stages:
//
//   1. problem.hpp cuts the items into parts that can be solved separately.
//   2. greedy.hpp packs each part quickly.
//   3. improve.hpp lowers the tallest part with short searches (search.hpp), while effort remains.
//
// A call runs on its caller's thread and shares nothing, so any number may run at once.
#pragma once

#include <gov/layout.h>

#include <cstdint>
#include <span>
#include <vector>

namespace gov {

struct Layout {
  std::vector<uint64_t> offsets;
  uint64_t arena_bytes = 0;
  uint64_t lower_bound_bytes = 0;
  uint64_t effort_spent = 0;
};

// Throws an Error that names the first bad item.
Layout compute_layout(std::span<const gov_layout_item> items, uint64_t effort, uint64_t timeout_ns);

} // namespace gov
