// Churn: each thread has a stream and 64 slots, and refills a random slot with 64 to 4,096 bytes.
// The figure is wall time over the pairs of all threads.
#pragma once

#include "arguments.hpp"
#include "replay/pass.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <future>
#include <latch>
#include <stdexcept>
#include <vector>

namespace gov::bench {

template <cli::StreamAllocator Allocator>
class Churn {
public:
  Churn(Allocator &allocator, std::size_t threads) : allocator_(allocator), lanes_(threads) {
    for (std::size_t stream = 0; stream < threads; ++stream) {
      lanes_[stream].random = stream + 1;
      for (Slot &slot : lanes_[stream].slots)
        fill(slot, next_random(lanes_[stream].random), stream);
    }
  }

  // Allocators differ a hundredfold, so a repeat has a length in time and not a count of pairs.
  // Finding the count that takes that long is also the warm-up.
  Figures measure(double seconds_a_repeat) {
    std::uint64_t pairs = 1024;
    double seconds = run(pairs);
    while (seconds < seconds_a_repeat / 4 || pairs < 4096) {
      pairs *= 2;
      seconds = run(pairs);
    }
    pairs = std::max(
        pairs, static_cast<std::uint64_t>(static_cast<double>(pairs) * seconds_a_repeat / seconds));

    const auto all_pairs = static_cast<double>(pairs * lanes_.size());
    std::vector<double> ns(repeats);
    for (double &value : ns)
      value = run(pairs) * 1e9 / all_pairs;

    for (std::size_t stream = 0; stream < lanes_.size(); ++stream)
      for (const Slot &slot : lanes_[stream].slots)
        allocator_.deallocate(slot.block, slot.bytes, stream);
    allocator_.synchronize();
    return {{"ns_per_pair", cli::median(ns)},
            {"fastest_ns_per_pair", std::ranges::min(ns)},
            {"slowest_ns_per_pair", std::ranges::max(ns)},
            {"pairs_a_repeat", all_pairs}};
  }

private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::size_t repeats = 5;
  static constexpr std::size_t slot_count = 64;
  static constexpr std::uint64_t min_bytes = 64;
  static constexpr std::uint64_t max_bytes = 4096;

  struct Slot {
    typename Allocator::Block block{};
    std::uint64_t bytes = 0;
  };

  // Two cache lines apart, because processors fetch them in pairs.
  struct alignas(128) Lane {
    std::array<Slot, slot_count> slots;
    std::uint64_t random = 0;
    Clock::time_point start, end;
  };

  // The high half of a linear congruential generator: a nanosecond, and the same for everyone.
  static std::uint64_t next_random(std::uint64_t &state) {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return state >> 32U;
  }

  void fill(Slot &slot, std::uint64_t random, std::size_t stream) {
    slot.bytes = min_bytes + random / slot_count % (max_bytes - min_bytes + 1);
    if (!allocator_.allocate(slot.block, slot.bytes, stream))
      throw std::runtime_error("the device ran out of memory");
  }

  void run_lane(std::size_t stream, std::uint64_t pairs) {
    Lane &lane = lanes_[stream];
    lane.start = Clock::now();
    for (std::uint64_t pair = 0; pair < pairs; ++pair) {
      const std::uint64_t random = next_random(lane.random);
      Slot &slot = lane.slots[random % slot_count];
      allocator_.deallocate(slot.block, slot.bytes, stream);
      fill(slot, random, stream);
    }
    lane.end = Clock::now();
  }

  // Seconds from the first thread's start to the last one's end.
  double run(std::uint64_t pairs) {
    std::latch ready(static_cast<std::ptrdiff_t>(lanes_.size()));
    std::vector<std::future<void>> threads(lanes_.size());
    for (std::size_t stream = 0; stream < lanes_.size(); ++stream)
      threads[stream] = std::async(std::launch::async, [&, stream] {
        ready.arrive_and_wait();
        allocator_.enter_thread();
        run_lane(stream, pairs);
      });
    for (auto &thread : threads)
      thread.get();
    allocator_.synchronize();
    const auto start = std::ranges::min_element(lanes_, {}, &Lane::start)->start;
    const auto end = std::ranges::max_element(lanes_, {}, &Lane::end)->end;
    return std::chrono::duration<double>(end - start).count();
  }

  Allocator &allocator_;
  std::vector<Lane> lanes_;
};

} // namespace gov::bench
