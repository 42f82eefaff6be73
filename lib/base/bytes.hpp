// Sizes, addresses and half-open ranges of them, with their arithmetic. Nothing here has state, so
// any thread may use it.
#pragma once

#include <cstdint>

namespace gov {

inline constexpr uint64_t KiB = uint64_t{1} << 10;
inline constexpr uint64_t MiB = uint64_t{1} << 20;
inline constexpr uint64_t GiB = uint64_t{1} << 30;

// Larger sizes and alignments are refused at the door, so that sums of a few never wrap.
inline constexpr uint64_t max_bytes = uint64_t{1} << 60;

// `step` is a power of two.
constexpr uint64_t round_down(uint64_t value, uint64_t step) { return value & ~(step - 1); }
constexpr uint64_t round_up(uint64_t value, uint64_t step) {
  return round_down(value + step - 1, step);
}

constexpr bool is_power_of_two(uint64_t value) { return value != 0 && (value & (value - 1)) == 0; }

// How far `value` is above `bound`, or 0.
constexpr uint64_t excess(uint64_t value, uint64_t bound) {
  return value > bound ? value - bound : 0;
}

template <class T = void>
T *as_pointer(uint64_t address) {
  return reinterpret_cast<T *>(address);
}

inline uint64_t as_address(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }

struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  [[nodiscard]] constexpr uint64_t size() const { return end - begin; }
  [[nodiscard]] constexpr bool contains(uint64_t address) const { return address - begin < size(); }
  [[nodiscard]] constexpr bool overlaps(Range other) const {
    return begin < other.end && other.begin < end;
  }
};

} // namespace gov
