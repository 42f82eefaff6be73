// When pages get another address although there is room to add new ones. Under the arena's growth
// mutex.
//
// Mapping a page costs as much as a thousand allocations. A repeating workload soon has all the
// splices that it needs, but one that never repeats would map for ever. So each mapping adds to a
// debt, which time and growth pay off. The deeper the debt, the further the footprint may pass the
// peak of live bytes, until it is large enough to need no more.
#pragma once

#include "base/bytes.hpp"
#include "os/clock.hpp"

namespace gov {

class MovePolicy {
public:
  // Whether to do that rather than grow to `footprint`.
  bool prefers_splicing(uint64_t footprint, uint64_t peak_live) {
    return is_past(footprint, peak_live, peak_live / 1024 + 16 * MiB);
  }
  // A move is not kept, and a repeating workload needs it again each time round.
  bool prefers_moving(uint64_t footprint, uint64_t peak_live) {
    return is_past(footprint, peak_live, peak_live / 8 + 64 * MiB);
  }

  // Whether to grow to `footprint` rather than make a splice like `failures` earlier ones, which
  // did not serve again. The margin doubles with each of them, so the mapping ends at any scale.
  static bool may_grow_to_settle(uint64_t footprint, uint64_t peak_live, unsigned failures) {
    const uint64_t margin = std::max(peak_live / 25 + 16 * MiB, 64 * MiB);
    return footprint <= peak_live + (margin << std::min(failures - 1, 16U));
  }

  // The same for one more of many short ones. It is within the margin of a move, which would be
  // worse.
  static bool may_grow_past_short_splices(uint64_t footprint, uint64_t peak_live) {
    return footprint <= peak_live + std::min(peak_live / 8, 64 * MiB) + 64 * MiB;
  }

  // At a limit, mapping goes on whatever the debt. Whether splices have long failed to end that.
  bool is_mapping_in_vain() { return debt() >= 2 * deepest; }

  void note_new_pages(uint64_t count) { debt_ = excess(debt_, count); }
  void note_moves(uint64_t count) { debt_ = std::min(debt_ + count, 3 * deepest); }

private:
  static constexpr uint64_t deepest = 4096;
  // A mapping and its later removal take about 50 µs, so this is 1/256 of the time.
  static constexpr uint64_t ns_each = 12'800'000;

  uint64_t debt() {
    const uint64_t paid = (now_ns() - paid_until_ns_) / ns_each;
    paid_until_ns_ += paid * ns_each;
    return debt_ = excess(debt_, paid);
  }

  bool is_past(uint64_t footprint, uint64_t peak_live, uint64_t slack) {
    const uint64_t owed = debt();
    // Half of the live bytes at the deepest, and 1/128 of them at a quarter of that.
    slack += peak_live / 2 / deepest * owed / deepest * owed / deepest * owed;
    return owed < deepest && footprint > peak_live + slack;
  }

  uint64_t paid_until_ns_ = now_ns();
  uint64_t debt_ = 0; // in pages
};

} // namespace gov
