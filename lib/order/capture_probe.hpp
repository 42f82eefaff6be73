// Finds out, for a host function, which streams are capturing. Thread-safe.
//
// A free must know that at once, because gov can only attach itself to a graph during its capture.
// But the driver takes no calls from a host function, so another thread asks while that one waits.
// It is not the provider's worker, which may be in a callback that waits for the host function.
#pragma once

#include "order/wait_list.hpp"
#include "os/worker.hpp"

namespace gov {

class Timelines;

// Whether the work behind a point may be going into a graph. A point on an earlier stream of the
// same timeline has nothing to do with the present stream's capture.
inline bool could_be_in_capture(const WaitPoint &point) {
  const Timeline &timeline = *point.timeline;
  return (timeline.may_be_captured() || timeline.is_mortal()) &&
         (timeline.is_open() || timeline.is_abandoned()) && timeline.is_current(point.epoch);
}

class CaptureProbe : Immovable {
public:
  explicit CaptureProbe(Timelines &timelines) : timelines_(timelines) {}

  void stop() { thread_.stop(); }

  // Brings KnownCapture::answer up to date for the list's streams. The thread starts on first use.
  void ask(const WaitList &waits);

private:
  Worker::Next answer();

  Timelines &timelines_;
  Mutex start_mutex_{Rank::probe_start};
  Worker thread_;
  // Questions are numbered.
  std::atomic<uint64_t> asked_{0};
  std::atomic<uint64_t> answered_{0};
  std::atomic<uint64_t> given_up_{0}; // the latest that a caller stopped waiting for
};

} // namespace gov
