// A limit on committed bytes. Memory is charged before it is mapped, and refunded after it is gone.
// Thread-safe, with no lock.
#pragma once

#include "base/bytes.hpp"
#include "base/sync.hpp"

#include <algorithm>

namespace gov {

class alignas(cache_line) Budget {
public:
  // 0 is no limit.
  explicit Budget(uint64_t limit) : limit_(limit) {}

  [[nodiscard]] uint64_t limit() const { return limit_; }
  [[nodiscard]] uint64_t used() const { return used_; }
  [[nodiscard]] uint64_t peak() const { return peak_; }
  [[nodiscard]] uint64_t quarantined() const { return quarantined_; }
  [[nodiscard]] uint64_t room() const { return room_beside(used_); }
  // Whether it is nearly spent, or could not take `bytes` more.
  [[nodiscard]] bool is_tight_for(uint64_t bytes) const {
    return room() < std::max(limit_ / 8, bytes);
  }

  void set_limit(uint64_t limit) { limit_ = limit; }

  [[nodiscard]] bool try_charge(uint64_t bytes) {
    uint64_t used = used_;
    do {
      if (bytes > room_beside(used))
        return false;
    } while (!used_.compare_exchange_weak(used, used + bytes));
    return true;
  }

  void refund(uint64_t bytes) { used_ -= bytes; }
  // Call it once a charge has become memory, so that one that was rolled back leaves no trace.
  void note_peak() { raise_to(peak_, used_); }
  // For charged bytes that will never be refunded.
  void quarantine(uint64_t bytes) { quarantined_ += bytes; }

private:
  [[nodiscard]] uint64_t room_beside(uint64_t used) const {
    const uint64_t limit = limit_;
    return excess(limit == 0 ? UINT64_MAX : limit, used);
  }

  std::atomic<uint64_t> limit_;
  std::atomic<uint64_t> used_{0};
  std::atomic<uint64_t> peak_{0};
  std::atomic<uint64_t> quarantined_{0};
};

} // namespace gov
