// Frees from another thread: one thread allocates churn's sizes, and a second frees them, on the
// same stream. They work at once, and pass batches so that the passing costs next to nothing.
#pragma once

#include "repeats.hpp"

#include <array>
#include <atomic>
#include <thread>

namespace gov::bench {

template <cli::StreamAllocator Allocator>
class Handoff {
public:
  explicit Handoff(Allocator &allocator) : allocator_(allocator) {}

  Figures measure(double seconds_a_repeat) {
    return measure_repeats(seconds_a_repeat, batch, [&](std::uint64_t batches) {
      filled_ = emptied_ = 0;
      return time_threads(allocator_, 2, [&](std::size_t thread) {
        try {
          thread == 0 ? fill(batches) : empty(batches);
        } catch (...) {
          failed_ = true;
          throw;
        }
      });
    });
  }

private:
  static constexpr std::size_t batch = 64;
  static constexpr std::size_t depth = 4;

  // False if the other thread has failed.
  bool wait_for(const std::atomic<std::uint64_t> &counter, std::uint64_t count) const {
    while (counter < count && !failed_)
      std::this_thread::yield();
    return !failed_;
  }

  void fill(std::uint64_t batches) {
    std::uint64_t random = 1;
    for (std::uint64_t index = 0; index < batches; ++index) {
      if (index >= depth && !wait_for(emptied_, index - depth + 1))
        return;
      for (auto &slot : ring_[index % depth])
        slot.fill(allocator_, churn_bytes(next_random(random)), 0);
      ++filled_;
    }
  }

  void empty(std::uint64_t batches) {
    for (std::uint64_t index = 0; index < batches && wait_for(filled_, index + 1); ++index) {
      for (const auto &slot : ring_[index % depth])
        slot.empty(allocator_, 0);
      ++emptied_;
    }
  }

  Allocator &allocator_;
  std::array<std::array<Slot<Allocator>, batch>, depth> ring_;
  std::atomic<std::uint64_t> filled_ = 0, emptied_ = 0;
  std::atomic<bool> failed_ = false;
};

} // namespace gov::bench
