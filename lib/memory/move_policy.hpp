// When pages are moved although there is room to add new ones. Under the arena's growth mutex.
//
// A move costs as much as a thousand allocations, and a repeating workload needs it again each time
// round. So moves get a small share of the time that passes: a workload whose kernels take long
// ends up near its live bytes, and one that mostly allocates grows until it needs none.
#pragma once

#include "base/deadline.hpp"

namespace gov {

class MovePolicy {
public:
  // Whether to move rather than grow to `footprint`.
  bool prefers_moving(uint64_t footprint, uint64_t peak_live) {
    const uint64_t now = now_ns();
    allowance_ns_ =
        std::min(most_ns, allowance_ns_ + static_cast<int64_t>(now - updated_ns_) / share);
    updated_ns_ = now;
    // Far past the live bytes, it may borrow time.
    return allowance_ns_ > -most_ns &&
           footprint >
               peak_live + (has_time() ? peak_live / 1024 + 16 * MiB : peak_live / 2 + 64 * MiB);
  }

  [[nodiscard]] bool has_time() const { return allowance_ns_ > 0; }

  void note_moves(uint64_t began_ns) { allowance_ns_ -= static_cast<int64_t>(now_ns() - began_ns); }

private:
  static constexpr int64_t share = 256;
  static constexpr int64_t most_ns = 50'000'000;

  uint64_t updated_ns_ = now_ns();
  // None in the first second, so that a short run places its blocks the same way each time.
  int64_t allowance_ns_ = -1'000'000'000 / share;
};

} // namespace gov
