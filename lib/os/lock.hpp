// The small tools that threads share state with.
#pragma once

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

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
// mutex. A waiter spins briefly and then sleeps until the holder wakes it, so a holder that shares
// its core can finish, and gives the core straight back.
class SpinLock {
public:
  void lock() {
    uint32_t seen = unlocked;
    if (!state_.compare_exchange_strong(seen, locked, std::memory_order_acquire)) [[unlikely]]
      contend();
  }

  // The state is read first, because the lock may be destroyed as soon as it is released.
  void unlock() {
    const uint32_t seen = state_.load(std::memory_order_relaxed);
    state_.store(unlocked, std::memory_order_release);
    if (seen == awaited) [[unlikely]]
      wake_one();
  }

private:
  static constexpr uint32_t unlocked = 0;
  static constexpr uint32_t locked = 1;
  static constexpr uint32_t awaited = 2; // locked, and a thread may be asleep on it

  [[gnu::noinline]] void contend() {
    for (unsigned tries = 0; tries < 128; ++tries, pause()) {
      uint32_t seen = state_.load(std::memory_order_relaxed);
      if (seen == unlocked && state_.compare_exchange_weak(seen, locked, std::memory_order_acquire))
        return;
    }
    // A holder between the two steps of unlock() misses the mark, so the sleep has a time-out.
    const timespec nap{0, 50'000};
    while (state_.exchange(awaited, std::memory_order_acquire) != unlocked)
      syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, awaited, &nap);
  }

  [[gnu::noinline]] void wake_one() { syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1); }

  static void pause() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  std::atomic<uint32_t> state_{unlocked};
};

} // namespace gov
