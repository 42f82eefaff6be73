// Finds out, for a host function, which streams are capturing. Thread-safe.
//
// A free must know that at once, since a graph can only be watched while it is being captured. But
// the driver takes no calls from a host function, so another thread asks while that one waits. It
// is not the provider's worker, which may be in a callback that is waiting for the host function.
#pragma once

#include "memory/lane.hpp"
#include "os/worker.hpp"

namespace gov {

class CaptureProbe : Immovable {
public:
  explicit CaptureProbe(Lanes &lanes) : lanes_(lanes) {}
  ~CaptureProbe() { thread_.stop(); }

  // Brings Lane::capturing up to date for the lanes of `holds`. The thread starts on first use.
  void refresh(const WaitList &holds);

private:
  Worker::Next look();

  Lanes &lanes_;
  std::mutex start_mutex_;
  Worker thread_;
  std::atomic<uint64_t> asked_{0};
  std::atomic<uint64_t> answered_{0};
  std::atomic<uint64_t> given_up_{0}; // the latest question that a caller stopped waiting for
};

} // namespace gov
