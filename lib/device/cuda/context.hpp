// One GPU's primary context, and the scopes that driver calls are made in.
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
  void check(const char *call, CUresult result) const {
    if (result != CUDA_SUCCESS) [[unlikely]]
      raise(call, result);
  }
  [[noreturn]] void raise(const char *call, CUresult result) const;

  // Makes a checked call with the context current.
  template <class Function, class... Arguments>
  void call(const char *name, Function function, Arguments... arguments) const {
    const Current current(*this);
    check(name, function(arguments...));
  }

  // Makes the context current for a scope.
  class Current : Immovable {
  public:
    explicit Current(const Context &context);
    ~Current();

  private:
    const Driver &api_;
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
