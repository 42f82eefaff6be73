// A provider's own thread. It sleeps until woken, and polls while its job says that more is to
// come.
#pragma once

#include "base/scope.hpp"

#include <pthread.h>

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace gov {

// The end of something that was released where it could not be finished.
class DeferredTask {
public:
  // Deletes it. False, with nothing done, if that must be tried again.
  virtual bool try_finish() = 0;

  DeferredTask *link = nullptr;

protected:
  ~DeferredTask() = default;
};

class Worker : Immovable {
public:
  enum class Next : uint8_t {
    sleep,
    doze, // for a second
    poll,
    exit // the job has destroyed the worker
  };
  using Job = Next (*)(void *);

  void start(Job job, void *argument);
  // Waits for the thread to end, unless called on it.
  void stop();
  void wake();
  [[nodiscard]] bool is_started() const { return started_; }
  [[nodiscard]] bool is_this_thread() const {
    return started_ && pthread_equal(thread_, pthread_self()) != 0;
  }

private:
  void run();

  Job job_ = nullptr;
  void *argument_ = nullptr;
  pthread_t thread_{};
  bool started_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
  bool stopping_ = false;
};

} // namespace gov
