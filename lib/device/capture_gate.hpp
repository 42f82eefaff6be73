// A wait for the whole device breaks any capture in progress. The capture gate keeps such waits
// apart from the captures that gov begins or is told of. It is thread-safe, and its mutex is not
// held during either.
#pragma once

#include "os/lock.hpp"

namespace gov {

class CaptureGate : Immovable {
public:
  // Returns once the waits that are under way have ended. No further one starts before the end.
  void begin_capture() {
    std::unique_lock lock(mutex_);
    ++captures_;
    ended_.wait(lock, [&] { return waits_ == 0; });
  }

  void end_capture() {
    const std::scoped_lock lock(mutex_);
    --captures_;
  }

  template <class Action>
  void capture(Action capture) {
    begin_capture();
    const AtScopeEnd end([&] { end_capture(); });
    capture();
  }

  // Runs `wait`, or gives false if there is a capture.
  template <class Action>
  bool try_wait(Action wait) {
    std::unique_lock lock(mutex_);
    if (captures_ != 0)
      return false;
    ended_.run_counted(lock, waits_, wait);
    return true;
  }

private:
  Mutex mutex_{Rank::handoff};
  Condition ended_;
  unsigned captures_ = 0;
  unsigned waits_ = 0;
};

} // namespace gov
