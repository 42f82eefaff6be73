// This file has the worker's loop. The mutex guards the two flags that wake and stop it, and is
// released while the job runs.
#include "os/worker.hpp"

#include "os/clock.hpp"
#include "os/process.hpp"

namespace gov {

void Worker::start(Job job, void *argument) {
  job_ = job;
  argument_ = argument;
  // The new thread takes the mutex first, so it sees all that is written here.
  const std::scoped_lock lock(mutex_);
  thread_ = process::start_thread<&Worker::run>("gov-provider", this);
  started_ = true;
}

void Worker::stop() {
  if (!started_)
    return;
  if (is_this_thread()) {
    pthread_detach(thread_);
    return;
  }
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }
  pthread_join(thread_, nullptr);
  started_ = false;
}

void Worker::wake() {
  const std::scoped_lock lock(mutex_);
  woken_ = true;
  changed_.notify_all();
}

void Worker::run() {
  uint64_t woken_at = 0;
  for (Next next = Next::never; next != Next::exit;) {
    {
      std::unique_lock lock(mutex_);
      const uint64_t timeout_ns = next == Next::soon ? policy::poll_interval_ns(now_ns() - woken_at)
                                  : next == Next::later ? policy::slow_poll_ns
                                                        : 0;
      changed_.wait(lock, [&] { return woken_ || stopping_; }, timeout_ns);
      if (stopping_)
        return;
      if (std::exchange(woken_, false))
        woken_at = now_ns();
    }
    const process::BackgroundScope working;
    next = job_(argument_);
  }
}

} // namespace gov
