// The same items and effort must give the same layout on any machine. So the search counts its work
// in place of timing it, and draws its random numbers from a fixed sequence. Both objects belong to
// one thread.
//
// A unit of effort stands for a nanosecond or two. The figure in each call to spend() estimates the
// cost of the code beside it.
#pragma once

#include "os/clock.hpp"
#include "policy/layout.hpp"

namespace gov::layout {

// A search may learn of its limit only through `proceed`. A longer search then begins with exactly
// the steps of a shorter one, and the clock can choose where it stops but not what it does.
class Effort {
public:
  Effort(uint64_t limit, uint64_t timeout_ns)
      : limit_(limit), timeout_ns_(timeout_ns), start_ns_(now_ns()) {}

  void spend(uint64_t units) { spent_ += units; }

  // Once false, it stays so. Each call costs a unit, so that a count names one stopping place.
  bool proceed() {
    if (timeout_ns_ != 0 && spent_ >= next_look_ && spent_ < limit_) {
      next_look_ = spent_ + policy::effort_between_clock_reads;
      if (now_ns() - start_ns_ >= timeout_ns_)
        limit_ = spent_;
    }
    return spent_++ < limit_;
  }

  [[nodiscard]] uint64_t spent() const { return std::min(spent_, limit_); }

private:
  uint64_t limit_;
  uint64_t timeout_ns_;
  uint64_t start_ns_;
  uint64_t spent_ = 0;
  uint64_t next_look_ = 0;
};

// The high half of a linear congruential generator. <random>'s distributions differ by library.
class Random {
public:
  // From 0 to bound - 1.
  uint32_t below(uint32_t bound) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<uint32_t>(((state_ >> 32) * bound) >> 32);
  }

private:
  uint64_t state_ = 1;
};

} // namespace gov::layout
