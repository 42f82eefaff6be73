#include "os/worker.hpp"

#include "os/clock.hpp"
#include "os/process.hpp"

namespace gov {

void Worker::start(Job job, void *argument) {
  job_ = job;
  argument_ = argument;
  const std::scoped_lock lock(mutex_);
  const auto body = [](void *self) -> void * {
    static_cast<Worker *>(self)->run();
    return nullptr;
  };
  thread_ = process::start_thread("gov-provider", body, this);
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
    changed_.notify_one();
  }
  pthread_join(thread_, nullptr);
  started_ = false;
}

void Worker::wake() {
  const std::scoped_lock lock(mutex_);
  woken_ = true;
  changed_.notify_one();
}

void Worker::run() {
  uint64_t woken_at = 0;
  for (Next next = Next::sleep; next != Next::exit;) {
    {
      std::unique_lock lock(mutex_);
      const auto called = [&] { return woken_ || stopping_; };
      if (next == Next::poll)
        changed_.wait_for(lock, std::chrono::nanoseconds(poll_interval_ns(now_ns() - woken_at)),
                          called);
      else if (next == Next::doze)
        changed_.wait_for(lock, std::chrono::seconds(1), called);
      else
        changed_.wait(lock, called);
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
