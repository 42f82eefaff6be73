// What the churn workloads share: their sizes, their repeats and their threads.
#pragma once

#include "arguments.hpp"
#include "replay/pass.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <future>
#include <latch>
#include <stdexcept>
#include <vector>

namespace gov::bench {

using Clock = std::chrono::steady_clock;

// The high half of a linear congruential generator: a nanosecond, and the same for everyone.
inline std::uint64_t next_random(std::uint64_t &state) {
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return state >> 32U;
}

// 64 to 4,096.
inline std::uint64_t churn_bytes(std::uint64_t random) { return 64 + random % 4033; }

template <cli::StreamAllocator Allocator>
struct Slot {
  typename Allocator::Block block{};
  std::uint64_t bytes = 0;

  void fill(Allocator &allocator, std::uint64_t wanted, std::size_t stream) {
    bytes = wanted;
    if (!allocator.allocate(block, bytes, stream))
      throw std::runtime_error("the device ran out of memory");
  }

  void empty(Allocator &allocator, std::size_t stream) const {
    allocator.deallocate(block, bytes, stream);
  }
};

// Calls `body(index)` on each of some new threads. Gives the seconds from the first one's start to
// the last one's end, and then waits for the streams.
double time_threads(auto &allocator, std::size_t count, const auto &body) {
  std::vector<Clock::time_point> starts(count), ends(count);
  std::latch ready(static_cast<std::ptrdiff_t>(count));
  std::vector<std::future<void>> threads(count);
  for (std::size_t index = 0; index < count; ++index)
    threads[index] = std::async(std::launch::async, [&, index] {
      ready.arrive_and_wait();
      allocator.enter_thread();
      starts[index] = Clock::now();
      body(index);
      ends[index] = Clock::now();
    });
  for (auto &thread : threads)
    thread.get();
  allocator.synchronize();
  return std::chrono::duration<double>(std::ranges::max(ends) - std::ranges::min(starts)).count();
}

// `run(count)` makes count x `pairs_a_count` pairs, and gives its seconds. Allocators differ a
// hundredfold, so a repeat has a length in time. Finding the count for that is also the warm-up.
Figures measure_repeats(double seconds_a_repeat, std::uint64_t pairs_a_count, const auto &run) {
  constexpr std::uint64_t least_pairs = 4096;
  std::uint64_t count = 4;
  double seconds = run(count);
  while (seconds < seconds_a_repeat / 4 || count * pairs_a_count < least_pairs) {
    count *= 2;
    seconds = run(count);
  }
  count = std::max(
      count, static_cast<std::uint64_t>(static_cast<double>(count) * seconds_a_repeat / seconds));

  const auto pairs = static_cast<double>(count * pairs_a_count);
  std::vector<double> ns(5);
  for (double &value : ns)
    value = run(count) * 1e9 / pairs;
  return {{"ns_per_pair", cli::median(ns)},
          {"fastest_ns_per_pair", std::ranges::min(ns)},
          {"slowest_ns_per_pair", std::ranges::max(ns)},
          {"pairs_a_repeat", pairs}};
}

} // namespace gov::bench
