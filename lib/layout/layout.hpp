// The static planner. <gov/layout.h> has its contract, and docs/layout.md its method.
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
