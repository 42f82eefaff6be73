// These are the library's locks. Each has a rank, which says where it comes in the order of
// lock_rank.hpp. A lock must be released by the thread that took it.
#pragma once

#include "base/peekable.hpp"
#include "base/scope.hpp"
#include "os/lock_rank.hpp"
#include "policy/waiting.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>

// GCC defines __SANITIZE_THREAD__ under ThreadSanitizer, but Clang has to be asked.
#ifdef __has_feature
#define GOV_CLANG_TSAN __has_feature(thread_sanitizer)
#else
#define GOV_CLANG_TSAN 0
#endif

namespace gov {

// A lock for short sections that make no driver call. On x86-64, unlocking needs no atomic
// instruction, which halves the cost of a mutex. A waiter spins briefly and then sleeps until the
// holder wakes it, so a holder that shares its core can finish, and gives the core straight back.
class FutexSpinLock {
public:
  void lock() {
    uint32_t seen = unlocked;
    if (!state_.compare_exchange_strong(seen, locked, std::memory_order_acquire)) [[unlikely]]
      contend();
  }

  // The lock may be destroyed as soon as it is released, so its state is never read afterwards.
  void unlock() {
    if (!unlock_unless_awaited()) [[unlikely]]
      unlock_and_wake();
  }

private:
  static constexpr uint32_t unlocked = 0;
  static constexpr uint32_t locked = 1;
  static constexpr uint32_t awaited = 2; // locked, and a thread may be asleep on it

  // With no `lock` prefix, the subtraction is as cheap as a store. It is still one instruction, so
  // the holder cannot lose its core between reading the state and writing it. ThreadSanitizer does
  // not see inside assembly, and gets the portable form.
  bool unlock_unless_awaited() {
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !GOV_CLANG_TSAN
    bool is_zero = false;
    asm volatile("subl $1, %0" : "+m"(state_), "=@ccz"(is_zero) : : "memory");
    return is_zero;
#else
    return state_.fetch_sub(1, std::memory_order_release) == locked;
#endif
  }

  [[gnu::cold, gnu::noinline]] void contend() {
    for (unsigned paused = 0; paused < policy::lock_backoff; ++paused)
      pause();
    bool is_holder_running = false;
    for (unsigned tries = 0; tries < policy::lock_spins; ++tries, pause()) {
      uint32_t seen = state_.load(std::memory_order_relaxed);
      is_holder_running = is_holder_running || seen == unlocked;
      if (seen == unlocked && state_.compare_exchange_weak(seen, locked, std::memory_order_acquire))
        return;
    }
    // A holder that is unlocking on another core just now overwrites the mark unseen. The pauses
    // nearly always let that write arrive before the futex looks, and a time-out covers the rest.
    for (; state_.exchange(awaited, std::memory_order_acquire) != unlocked;
         is_holder_running = true) {
      for (unsigned paused = 0; paused < policy::lock_settling; ++paused)
        pause();
      const timespec nap{0, policy::lock_nap_ns(is_holder_running)};
      syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, awaited, &nap);
    }
  }

  [[gnu::cold, gnu::noinline]] void unlock_and_wake() {
    state_.store(unlocked, std::memory_order_release);
    syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
  }

  static void pause() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    // `yield` takes no time on a core that has one thread. This takes about as long as x86's pause.
    asm volatile("isb");
#endif
  }

  std::atomic<uint32_t> state_{unlocked};
};

template <class Native>
class Ranked {
public:
  explicit Ranked(Rank rank) : rank_(rank) {}

  void lock() {
    HeldLocks::before_waiting_for(rank_);
    native.lock();
    HeldLocks::note(rank_, 1);
  }

  void lock_shared() {
    HeldLocks::before_waiting_for(rank_);
    native.lock_shared();
    HeldLocks::note(rank_, 1);
  }

  bool try_lock() {
    const bool taken = native.try_lock();
    HeldLocks::note(rank_, taken ? 1 : 0);
    return taken;
  }

  void unlock() {
    HeldLocks::note(rank_, -1);
    native.unlock();
  }

  void unlock_shared() {
    HeldLocks::note(rank_, -1);
    native.unlock_shared();
  }

  Native native; // for Condition

private:
  Rank rank_;
};

using Mutex = Ranked<std::mutex>;
using SpinLock = Ranked<FutexSpinLock>;
// A mutex for a section that a worker and its callers take in turn, and that is nearly always
// short. A waiter spins first, since to sleep and be woken would take a hundred times as long as
// the wait. Its rank says what may be done under it. It cannot be used with a Condition.
using BriefMutex = Ranked<FutexSpinLock>;
using MutexLock = std::unique_lock<Mutex>;

// A condition variable for a Mutex.
class Condition {
public:
  void notify_all() { native_.notify_all(); }

  // Waits until `is_met` returns true, or for `timeout_ns` if that is not 0.
  template <class Predicate>
  void wait(MutexLock &lock, Predicate is_met, uint64_t timeout_ns = 0) {
    std::unique_lock held(lock.mutex()->native, std::adopt_lock);
    if (timeout_ns == 0)
      native_.wait(held, is_met);
    else
      native_.wait_for(held, std::chrono::nanoseconds(timeout_ns), is_met);
    held.release();
  }

  // Runs `action` with the lock released, and counts it in `running` meanwhile. Whoever waits here
  // for that count is woken afterwards.
  template <class Action>
  auto run_counted(MutexLock &lock, unsigned &running, Action action) {
    ++running;
    lock.unlock();
    const AtScopeEnd end([&] {
      lock.lock();
      --running;
      notify_all();
    });
    return action();
  }

private:
  std::condition_variable native_;
};

} // namespace gov
