// The small tools that threads share state with.
#pragma once

#include <sched.h>

#include <atomic>
#include <cstdint>
#include <ctime>
#include <mutex>

namespace gov {

// Two lines, because the processor fetches them in pairs.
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

inline void sleep_ns(uint64_t duration) {
  const timespec time{static_cast<time_t>(duration / 1'000'000'000),
                      static_cast<long>(duration % 1'000'000'000)};
  nanosleep(&time, nullptr);
}

// For sections that make no driver call. Unlocking is a plain store, which halves the cost of a
// mutex; waiters end up sleeping, so that a descheduled holder of lower priority can finish.
class SpinLock {
public:
  void lock() {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      contend();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

private:
  [[gnu::noinline]] void contend() {
    for (unsigned tries = 0;
         held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire);
         ++tries) {
      if (tries < 128)
        pause();
      else if (tries < 256)
        sched_yield();
      else
        sleep_ns(20'000);
    }
  }

  static void pause() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  std::atomic<bool> held_{false};
};

} // namespace gov
