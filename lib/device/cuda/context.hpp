// A Context is one GPU's primary context, and its scopes prepare a thread for driver calls. Any
// thread may use a Context. A scope changes only its own thread, and must end there.
#pragma once

#include "base/scope.hpp"
#include "device/cuda/driver.hpp"

#include <atomic>

namespace gov::cuda {

// The context is retained for good: dropping its last reference would wait for the device, and
// take with it whatever a caller had made there.
class Context : Immovable {
public:
  Context(uint32_t ordinal, std::atomic<int> &fault);

  // Throws for a failed call, and notes a fault that has killed the context.
  void check(Result result) const {
    if (result.failed()) [[unlikely]]
      raise(result);
  }
  [[noreturn]] void raise(Result result) const;

  // Makes a checked call with the context current. It can throw after the call has worked, so it
  // is for calls that may be repeated and that leave nothing to clean up.
  template <class Function, class... Arguments>
  void call(const Function &function, Arguments... arguments) const {
    Current current(*this);
    check(function(arguments...));
    current.leave();
  }

  // As call(), for work that cannot be taken back. If this throws, nothing has been queued.
  template <class Function, class... Arguments>
  void queue(const Function &function, Arguments... arguments) const {
    const Current current(*this, Current::rehearsed);
    check(function(arguments...));
  }

  // Makes the context current for a scope, and then puts back the one that the thread had.
  //
  // Putting it back is a driver call, which can fail. The scope then tries a second way, so that
  // the caller's later work does not land in gov's context. A scope that can still undo its work
  // ends with leave(), which reports the failure. One that cannot is `rehearsed`: it enters and
  // leaves once beforehand, so that a driver that cannot pop is reported while nothing has changed.
  // Cleanup only records the failure, since to throw would turn it into a leak.
  class Current : Immovable {
  public:
    enum Entry : uint8_t { direct, rehearsed };
    explicit Current(const Context &context, Entry entry = direct);
    ~Current() { context_.api.suppress(pop()); }
    void leave() { context_.check(pop()); }
    // As leave(), but runs `undo` before it throws.
    template <class Undo>
    void leave_or(Undo undo) {
      AtScopeEnd rollback(undo);
      leave();
      rollback.dismiss();
    }

  private:
    void push();
    Result pop() noexcept;

    const Context &context_;
    bool pushed_ = false;
  };

  // Lets the thread make calls that would otherwise break a capture in progress.
  class Relaxed : Immovable {
  public:
    explicit Relaxed(const Context &context);
    ~Relaxed();

  private:
    const Driver &api_;
    CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  };

  const Driver &api;
  const uint32_t ordinal;
  CUcontext handle = nullptr;

private:
  std::atomic<int> &fault_;
};

} // namespace gov::cuda
