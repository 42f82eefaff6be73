// Bounded waits. The driver has no wait with a time-out, so gov polls.
#pragma once

#include "base/bytes.hpp"
#include "os/lock.hpp"

#include <algorithm>

namespace gov {

inline uint64_t now_ns() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

// How long to leave between polls, so that polling adds a small share to any wait.
constexpr uint64_t poll_interval_ns(uint64_t waited_ns) {
  return std::clamp<uint64_t>(waited_ns / 16, 10'000, 20'000'000);
}

// Its clock starts at the first pause.
class Deadline {
public:
  explicit Deadline(uint64_t timeout_ns) : timeout_ns_(timeout_ns) {}

  [[nodiscard]] bool has_time() const { return waited_ns_ < timeout_ns_; }

  // Lets time pass before the next poll. False if none is left.
  bool pause() {
    if (!has_time())
      return false;
    if (start_ns_ == 0)
      start_ns_ = now_ns();
    if (waited_ns_ < 50'000)
      sched_yield();
    else
      sleep_ns(std::min(poll_interval_ns(waited_ns_), timeout_ns_ - waited_ns_));
    waited_ns_ = now_ns() - start_ns_;
    return true;
  }

  [[nodiscard]] uint64_t waited_ns() const { return waited_ns_; }

private:
  uint64_t timeout_ns_;
  uint64_t start_ns_ = 0;
  uint64_t waited_ns_ = 0;
};

} // namespace gov
