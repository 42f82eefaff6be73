// Churn: each thread has a stream and 64 slots, and refills a random slot with 64 to 4,096 bytes.
// The figure is wall time over the pairs of all threads.
#pragma once

#include "repeats.hpp"

#include <array>

namespace gov::bench {

template <cli::StreamAllocator Allocator>
class Churn {
public:
  Churn(Allocator &allocator, std::size_t threads) : allocator_(allocator), lanes_(threads) {
    for (std::size_t stream = 0; stream < threads; ++stream) {
      Lane &lane = lanes_[stream];
      lane.random = stream + 1;
      for (auto &slot : lane.slots)
        slot.fill(allocator_, churn_bytes(next_random(lane.random) / slot_count), stream);
    }
  }

  Figures measure(double seconds_a_repeat) {
    const std::size_t threads = lanes_.size();
    Figures figures = measure_repeats(seconds_a_repeat, threads * batch, [&](std::uint64_t count) {
      return time_threads(allocator_, threads, [&](std::size_t stream) {
        for (std::uint64_t pair = 0; pair < count * batch; ++pair)
          refill(stream);
      });
    });

    const std::size_t timed =
        std::min(static_cast<std::size_t>(figures["pairs_a_repeat"]), most_timed) / threads;
    add_percentiles(figures, "pair", time_each(timed, [&](std::size_t stream) { refill(stream); }));
    add_percentiles(figures, "clock", time_each(timed, [](std::size_t) {}));

    for (std::size_t stream = 0; stream < threads; ++stream)
      for (const auto &slot : lanes_[stream].slots)
        slot.empty(allocator_, stream);
    allocator_.synchronize();
    return figures;
  }

private:
  static constexpr std::size_t slot_count = 64;
  static constexpr std::size_t batch = 64;
  static constexpr std::size_t most_timed = 1 << 20;

  // Two cache lines apart, because processors fetch them in pairs.
  struct alignas(128) Lane {
    std::array<Slot<Allocator>, slot_count> slots;
    std::uint64_t random = 0;
  };

  void refill(std::size_t stream) {
    Lane &lane = lanes_[stream];
    const std::uint64_t random = next_random(lane.random);
    auto &slot = lane.slots[random % slot_count];
    slot.empty(allocator_, stream);
    slot.fill(allocator_, churn_bytes(random / slot_count), stream);
  }

  // Nanoseconds for each of `count` calls on every thread. Each includes one reading of the clock.
  std::vector<float> time_each(std::size_t count, const auto &action) {
    std::vector<float> ns(count * lanes_.size());
    time_threads(allocator_, lanes_.size(), [&](std::size_t stream) {
      auto last = Clock::now();
      for (std::size_t index = 0; index < count; ++index) {
        action(stream);
        const auto now = Clock::now();
        ns[stream * count + index] = std::chrono::duration<float, std::nano>(now - last).count();
        last = now;
      }
    });
    return ns;
  }

  static void add_percentiles(Figures &figures, const std::string &name, std::vector<float> ns) {
    const auto thousandth = [&](std::size_t rank) {
      const auto at = ns.begin() + static_cast<std::ptrdiff_t>(ns.size() * rank / 1000);
      std::ranges::nth_element(ns, at);
      return static_cast<double>(*at);
    };
    figures[name + "_p50_ns"] = thousandth(500);
    figures[name + "_p999_ns"] = thousandth(999);
  }

  Allocator &allocator_;
  std::vector<Lane> lanes_;
};

} // namespace gov::bench
