// A thread pool runs one job on several threads, of which the caller is one. Its threads sleep
// between jobs and never end, so it is never destroyed. One caller at a time may use it.
#pragma once

#include "base/error.hpp"
#include "os/lock.hpp"

#include <functional>
#include <optional>

namespace gov {

class ThreadPool : Immovable {
public:
  // Starts threads until the pool has this many members, counting the caller, or one for each
  // processor that the caller may use.
  void grow_to(size_t members);

  // A job is called once for each member, with its number.
  using Job = std::function<void(size_t)>;
  // Waits for all the calls, and throws the first failure.
  void run(const Job &job);

private:
  void serve();
  void work(MutexLock &lock);

  Mutex mutex_{Rank::handoff};
  Condition started_;
  Condition ended_;
  const Job *job_ = nullptr;
  size_t members_ = 1;
  size_t unclaimed_ = 0;
  size_t unfinished_ = 0;
  std::optional<Error> failure_;
};

} // namespace gov
