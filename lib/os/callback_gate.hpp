// A callback gate lets a host's callbacks run until their provider is closed, and makes that close
// wait for the ones that are running. It is thread-safe, and its mutex is not held during a
// callback.
#pragma once

#include "os/lock.hpp"
#include "os/process.hpp"

namespace gov {

class CallbackGate : Immovable {
public:
  // Runs `action`, which calls the host. Returns false, with nothing done, if the gate is closed.
  template <class Action>
  bool run(Action action) {
    MutexLock lock(mutex_);
    if (is_closed_)
      return false;
    run_unlocked(lock, action);
    return true;
  }

  // Waits for running callbacks, and lets no more start. The first caller then runs `last`, and any
  // other caller waits for that too.
  template <class Action>
  void close(Action last) {
    MutexLock lock(mutex_);
    is_closed_ = true;
    ended_.wait(lock, [&] { return running_ == 0; });
    if (!std::exchange(has_run_last_, true))
      run_unlocked(lock, last);
  }

  [[nodiscard]] bool is_in_callback() const { return process::CallbackScope::inside(this); }

private:
  template <class Action>
  void run_unlocked(MutexLock &lock, Action action) {
    ended_.run_counted(lock, running_, [&] {
      const process::CallbackScope scope(this);
      action();
    });
  }

  Mutex mutex_{Rank::handoff};
  Condition ended_;
  unsigned running_ = 0;
  bool is_closed_ = false;
  bool has_run_last_ = false;
};

} // namespace gov
