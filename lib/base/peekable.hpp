// These are values that threads read without taking a lock. Each is one atomic word.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace gov {

// What different threads write is kept this far apart. It is two cache lines, because the processor
// fetches them in pairs.
inline constexpr size_t cache_line = 128;

// A field that a lock protects, but that others may peek at and then check under that lock. A peek
// that sees a value also sees what was written before it.
template <class T>
class Peekable {
public:
  constexpr Peekable(T value = T{}) : value_(value) {}
  Peekable(const Peekable &) = delete;
  operator T() const { return value_.load(std::memory_order_acquire); }
  Peekable &operator=(T value) {
    value_.store(value, std::memory_order_release);
    return *this;
  }
  Peekable &operator=(const Peekable &other) {
    *this = T(other);
    return *this;
  }

private:
  std::atomic<T> value_;
};

inline void raise_to(std::atomic<uint64_t> &maximum, uint64_t value) {
  uint64_t seen = maximum.load(std::memory_order_relaxed);
  while (seen < value && !maximum.compare_exchange_weak(seen, value)) {
  }
}

} // namespace gov
