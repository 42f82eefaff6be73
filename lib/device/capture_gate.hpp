// Keeps two things on one device apart: captures that gov begins, and waits for the whole device,
// which break any capture. Thread-safe.
#pragma once

#include "base/scope.hpp"
#include "os/lock.hpp"

namespace gov {

class CaptureGate : Immovable {
public:
  // Runs `capture` once the waits that are under way have ended. No further one starts meanwhile.
  template <class Action>
  void capture(Action capture) {
    std::unique_lock lock(mutex_);
    ++captures_;
    wait_ended_.wait(lock, [&] { return waits_ == 0; });
    run(lock, captures_, capture);
  }

  // Runs `wait`, or gives false if there is a capture.
  template <class Action>
  bool try_wait(Action wait) {
    std::unique_lock lock(mutex_);
    if (captures_ != 0)
      return false;
    ++waits_;
    run(lock, waits_, wait);
    return true;
  }

private:
  template <class Action>
  void run(MutexLock &lock, unsigned &count, Action action) {
    lock.unlock();
    const AtScopeEnd end([&] {
      lock.lock();
      --count;
      wait_ended_.notify_all();
    });
    action();
  }

  Mutex mutex_{Rank::handoff};
  Condition wait_ended_;
  unsigned captures_ = 0;
  unsigned waits_ = 0;
};

} // namespace gov
