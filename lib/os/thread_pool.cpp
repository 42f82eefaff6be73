// This file hands a job's calls out to the pool's threads. The mutex guards the counts, and is
// released while a call runs.
#include "os/thread_pool.hpp"

#include "os/process.hpp"

namespace gov {

void ThreadPool::grow_to(size_t members) {
  cpu_set_t allowed;
  if (members_ < members && sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    members = std::min(members, static_cast<size_t>(CPU_COUNT(&allowed)));
  for (; members_ < members; ++members_)
    pthread_detach(process::start_thread<&ThreadPool::serve>("gov-copy", this));
}

void ThreadPool::work(MutexLock &lock) {
  while (unclaimed_ != 0) {
    const size_t member = --unclaimed_;
    std::optional<Error> failure;
    lock.unlock();
    try {
      (*job_)(member);
    } catch (...) {
      failure = current_error();
    }
    lock.lock();
    if (!failure_)
      failure_ = failure;
    if (--unfinished_ == 0)
      ended_.notify_all();
  }
}

void ThreadPool::serve() {
  for (std::unique_lock lock(mutex_);;) {
    started_.wait(lock, [&] { return unclaimed_ != 0; });
    work(lock);
  }
}

void ThreadPool::run(const Job &job) {
  std::unique_lock lock(mutex_);
  job_ = &job;
  unclaimed_ = unfinished_ = members_;
  started_.notify_all();
  work(lock);
  ended_.wait(lock, [&] { return unfinished_ == 0; });
  if (const std::optional<Error> failure = std::exchange(failure_, std::nullopt))
    throw Error(*failure);
}

} // namespace gov
