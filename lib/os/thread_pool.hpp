// Threads that run one job together with its caller, and sleep between jobs. It is never destroyed,
// and one thread at a time uses it.
#pragma once

#include "base/error.hpp"
#include "base/scope.hpp"
#include "os/lock.hpp"

#include <functional>
#include <optional>

namespace gov {

class ThreadPool : Immovable {
public:
  // Counts the caller, and stops at the number of processors that it may use.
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
