// The replay loop. The benchmark runs every allocator through this same code.
#pragma once

#include "input/trace.hpp"

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <variant>
#include <vector>

namespace gov::cli {

// Streams are indexes. `allocate` gives false when memory is refused, and throws on other errors.
template <typename T>
concept StreamAllocator =
    requires(T allocator, typename T::Block block, std::uint64_t bytes, std::size_t stream) {
      { allocator.allocate(block, bytes, stream) } -> std::same_as<bool>;
      allocator.deallocate(block, bytes, stream);
      allocator.synchronize();
    };

struct Pass {
  double seconds = 0; // in the allocator's calls; the wait for the streams at the end is left out
  std::uint64_t failed_allocations = 0;
};

// The observer hears of steps, by index, through whichever of these it has:
//   allocated(step, block) and freeing(step, block); refused(step);
//   advanced(steps_done), now and then, with the clock stopped.
template <StreamAllocator Allocator, typename Observer = std::monostate>
Pass run_pass(const Trace &trace, Allocator &allocator, Observer &&observer = {}) {
  using Clock = std::chrono::steady_clock;
  constexpr std::size_t steps_between_reports = 4096;
  struct Slot {
    typename Allocator::Block block{};
    bool live = false;
  };
  std::vector<Slot> slots(trace.slots);
  Pass pass;

  for (std::size_t index = 0; index < trace.steps.size();) {
    const std::size_t end = std::min(index + steps_between_reports, trace.steps.size());
    const auto start = Clock::now();
    for (; index < end; ++index) {
      const Step &step = trace.steps[index];
      Slot &slot = slots[step.slot];
      if (step.allocates) {
        slot.live = allocator.allocate(slot.block, step.bytes, step.stream);
        if (slot.live) {
          if constexpr (requires { observer.allocated(index, slot.block); })
            observer.allocated(index, slot.block);
        } else {
          ++pass.failed_allocations;
          if constexpr (requires { observer.refused(index); })
            observer.refused(index);
        }
      } else if (slot.live) {
        if constexpr (requires { observer.freeing(index, slot.block); })
          observer.freeing(index, slot.block);
        allocator.deallocate(slot.block, step.bytes, step.stream);
      }
    }
    pass.seconds += std::chrono::duration<double>(Clock::now() - start).count();
    if constexpr (requires { observer.advanced(index); })
      observer.advanced(index);
  }
  allocator.synchronize();
  return pass;
}

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

constexpr int warm_passes = 3;

// Calls `next_pass` for each warm pass, and gives the median time of an allocation and its free.
inline double measure_warm_ns_per_pair(const Trace &trace, const auto &next_pass) {
  std::vector<double> seconds(warm_passes);
  for (double &value : seconds)
    value = next_pass().seconds;
  return trace.allocations == 0 ? 0
                                : median(seconds) * 1e9 / static_cast<double>(trace.allocations);
}

} // namespace gov::cli
