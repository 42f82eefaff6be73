// The tuning of when the arena adds pages, and when it gives its pages other addresses instead.
// These decisions are pure: the caller passes the figures and the time, and does the locking.
#pragma once

#include "base/bytes.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>

namespace gov::policy {

// Mapping costs the same for any page up to this size.
constexpr uint64_t largest_page = 32 * MiB;

// The size of new pages, when `footprint` bytes will be mapped. Large pages are quicker to map, but
// a live block keeps all the pages that it touches. So a page stays a small share of the footprint
// or of the request, and a far smaller share of a limit.
constexpr uint64_t page_size(uint64_t footprint, uint64_t request, uint64_t limit,
                             uint64_t granule) {
  uint64_t size =
      request >= 4 * largest_page ? largest_page : std::min(largest_page, footprint / 32);
  if (limit != 0)
    size = std::min(size, limit / 2048);
  return std::max(granule, std::bit_floor(size));
}

// With more pending frees than this, an allocation waits for them instead of growing the arena.
// Otherwise a stream that lags far behind the host would fill the device.
constexpr uint64_t most_pending_bytes(uint64_t peak_live, uint64_t device_bytes) {
  return std::max(peak_live, device_bytes / 8);
}

// A driver refuses before its free bytes reach 0, because it rounds and keeps a reserve. Within
// this margin, an injected allocator's refusal is taken to mean that the device is full.
constexpr uint64_t full_device_margin = 64 * MiB;

// A miss looks at every splice, so their number is bounded.
constexpr size_t most_splices = 512;
// Splices that are not in use may map this many pages. On the host device each mapping counts
// against vm.max_map_count, which is 65,530 by default.
constexpr size_t most_spare_mappings = 24'576;
// A new splice draws on this many of the largest free blocks of each index.
constexpr size_t splice_seeds = 64;
// A short splice saves little, and a workload that needs hundreds of them is slow to settle.
constexpr uint64_t short_splice = 16 * MiB;
constexpr size_t enough_short_splices = 32;

// What the arena would have committed if it grew for a request, and the peak of live bytes with it.
struct Footprint {
  uint64_t committed = 0;
  uint64_t peak_live = 0;

  [[nodiscard]] constexpr bool is_within(uint64_t margin) const {
    return committed <= peak_live + margin;
  }
};

// Whether to grow, rather than make a splice like `failures` earlier ones that never served again.
// That happens when small blocks lie differently each time round. The margin doubles with each
// failure, so the mapping ends at any scale.
constexpr bool grows_to_settle(Footprint grown, unsigned failures) {
  return grown.is_within(std::max(grown.peak_live / 25 + 16 * MiB, 64 * MiB)
                         << std::min(failures - 1, 16U));
}

// Whether to grow, rather than add one more to many short splices. The margin is within that of a
// move, since a move would be worse.
constexpr bool grows_past_short_splices(Footprint grown) {
  return grown.is_within(std::min(grown.peak_live / 8, 64 * MiB) + 64 * MiB);
}

// Bounds the time that goes into mapping pages again when there is room to add new ones.
//
// Mapping a page costs as much as a thousand allocations. A workload that repeats soon has all the
// splices that it needs, but one that never repeats would map for ever. So each mapping adds to a
// debt, which time and growth pay off. The deeper the debt, the further committed bytes may pass
// the peak of live bytes, until the arena is large enough to need no more mapping.
class MappingDebt {
public:
  // At this debt, in pages, the arena grows whenever it has room.
  static constexpr uint64_t deepest = 4096;
  // A mapping and its later removal take about 50 microseconds, so this allows 1/256 of the time.
  static constexpr uint64_t ns_per_page = 12'800'000;

  explicit constexpr MappingDebt(uint64_t now_ns) : paid_until_ns_(now_ns) {}

  constexpr void note_new_pages(uint64_t count) { pages_ = excess(pages_, count); }
  constexpr void note_remapped(uint64_t count) { pages_ = std::min(pages_ + count, 3 * deepest); }

  // A splice stays and can serve again, so it is worth making to save even a little.
  constexpr bool prefers_splicing(Footprint grown, uint64_t now_ns) {
    return is_past(grown, grown.peak_live / 1024 + 16 * MiB, now_ns);
  }

  // A move does not stay. A workload that repeats needs it again each time round.
  constexpr bool prefers_moving(Footprint grown, uint64_t now_ns) {
    return is_past(grown, grown.peak_live / 8 + 64 * MiB, now_ns);
  }

  // With no room to grow, the choice is between a splice and a move. A move maps only the `missing`
  // bytes, so it wins if those are few, or if splices have long failed to end the mapping.
  constexpr bool prefers_splicing_at_limit(uint64_t size, uint64_t missing, uint64_t now_ns) {
    return missing >= size / 8 && pay(now_ns) < 2 * deepest;
  }

private:
  constexpr uint64_t pay(uint64_t now_ns) {
    const uint64_t paid = excess(now_ns, paid_until_ns_) / ns_per_page;
    paid_until_ns_ += paid * ns_per_page;
    return pages_ = excess(pages_, paid);
  }

  // The margin widens with the cube of the debt: by 1/128 of the peak at a quarter of the deepest
  // debt, and by half of the peak at the deepest.
  constexpr bool is_past(Footprint grown, uint64_t margin, uint64_t now_ns) {
    const uint64_t owed = pay(now_ns);
    margin += grown.peak_live / 2 / deepest * owed / deepest * owed / deepest * owed;
    return owed < deepest && !grown.is_within(margin);
  }

  uint64_t paid_until_ns_;
  uint64_t pages_ = 0;
};

} // namespace gov::policy
