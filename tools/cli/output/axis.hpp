// A scale of whole numbers along one side of a picture.
#pragma once

#include <cstdint>
#include <vector>

namespace gov::cli {

struct Axis {
  std::uint64_t first = 0;
  std::uint64_t span = 1;

  double share(std::uint64_t value) const {
    return static_cast<double>(value - first) / static_cast<double>(span);
  }

  // At most eight multiples of a power of `base`, or of two or five times one.
  std::vector<std::uint64_t> ticks(std::uint64_t base) const {
    std::uint64_t step = 1;
    while (span / step >= 8 * base)
      step *= base;
    for (const std::uint64_t factor :
         {std::uint64_t{1}, std::uint64_t{2}, std::uint64_t{5}, base}) {
      if (span / step / factor < 8) {
        step *= factor;
        break;
      }
    }
    std::vector<std::uint64_t> values;
    const std::uint64_t skipped = (step - first % step) % step;
    for (std::uint64_t tick = 0; tick <= (span - skipped) / step; ++tick)
      values.push_back(first + skipped + tick * step);
    return values;
  }
};

} // namespace gov::cli
