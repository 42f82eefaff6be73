// Threads that run one job together with its caller, and sleep between jobs. It is never destroyed,
// and one thread at a time uses it.
#pragma once

#include "base/error.hpp"
#include "base/scope.hpp"
#include "os/lock.hpp"

#include <optional>

namespace gov {

class ThreadPool : Immovable {
public:
  // Counts the caller, and stops at the number of processors that it may use.
  void grow_to(size_t members);

  // Calls job(member) on every member, waits for all, and throws the first failure.
  template <class Job>
  void run(Job job) {
    run([](void *self, size_t member) { (*static_cast<Job *>(self))(member); }, &job);
  }

private:
  using Function = void (*)(void *, size_t);

  void run(Function function, void *argument);
  void serve();
  void work(MutexLock &lock);

  Mutex mutex_{Rank::handoff};
  Condition started_;
  Condition ended_;
  Function function_ = nullptr;
  void *argument_ = nullptr;
  size_t members_ = 1;
  size_t unclaimed_ = 0;
  size_t unfinished_ = 0;
  std::optional<Error> failure_;
};

} // namespace gov
