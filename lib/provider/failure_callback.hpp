// The host's function that hears of failures on the provider's own thread.
#pragma once

#include "base/error.hpp"
#include "os/process.hpp"

#include <gov/provider.h>

#include <condition_variable>
#include <mutex>

namespace gov {

class FailureCallback : Immovable {
public:
  // Waits out a running call of the one before.
  void set(gov_failure_callback function, void *context) {
    std::unique_lock lock(mutex_);
    function_ = function;
    context_ = context;
    const uint64_t begun = begun_;
    ended_one_.wait(lock, [&] { return ended_ >= begun; });
  }

  [[nodiscard]] bool is_in_callback() const { return process::CallbackScope::inside(this); }

  // From one thread only.
  void report(const gov_error &failure) noexcept {
    std::unique_lock lock(mutex_);
    const gov_failure_callback function = function_;
    void *context = context_;
    if (!function)
      return;
    ++begun_;
    lock.unlock();
    succeeds([&] {
      const process::CallbackScope scope(this);
      function(context, &failure);
    });
    lock.lock();
    ++ended_;
    ended_one_.notify_all();
  }

private:
  std::mutex mutex_;
  std::condition_variable ended_one_;
  gov_failure_callback function_ = nullptr;
  void *context_ = nullptr;
  uint64_t begun_ = 0;
  uint64_t ended_ = 0;
};

} // namespace gov
