// What the process and the calling thread are in the middle of: fork, exit and callbacks.
#pragma once

#include "base/scope.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdint>

namespace gov::process {

// Zero unless the process is forked or exiting, or some thread is in a host function. One load of
// it spares the warm path a look at thread-local storage.
extern std::atomic<uint32_t> unusual;

inline bool is_ordinary() { return unusual.load(std::memory_order_relaxed) == 0; }

// Forked or exiting: no lock may be taken, and neither driver nor pages touched.
bool is_over();
bool in_host_function();

// Throw the status that says why not.
void require_running();
void require_device_access();

// Installs the fork handler, once, and an exit handler. Call it again after loading a driver, so
// that gov's exit handler runs before the driver's own.
void watch();

// Marks the thread as being in a host function, where no driver call is allowed.
struct HostFunctionScope : Immovable {
  HostFunctionScope();
  ~HostFunctionScope();
};

// A stretch of background work. The exit handler waits a while for it; one that would begin after
// that parks its thread for good.
struct BackgroundScope : Immovable {
  BackgroundScope();
  ~BackgroundScope();
};

// Marks the thread as being in a callback of `subject`. Scopes nest.
class CallbackScope : Immovable {
public:
  explicit CallbackScope(const void *subject);
  ~CallbackScope();
  static bool inside(const void *subject);

private:
  const void *subject_;
  const CallbackScope *outer_;
};

// Starts a thread that takes no signals.
pthread_t start_thread(const char *name, void *(*body)(void *), void *argument);

// The same, for a thread that runs a method of `owner`.
template <auto Method, class Owner>
pthread_t start_thread(const char *name, Owner *owner) {
  const auto body = [](void *self) -> void * {
    (static_cast<Owner *>(self)->*Method)();
    return nullptr;
  };
  return start_thread(name, body, owner);
}

} // namespace gov::process
