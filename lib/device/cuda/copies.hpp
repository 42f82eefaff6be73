// Copies queues many copies at once, and reports what the driver knows of their addresses. Any
// thread may call it. Only the loading of the kernel takes a lock.
#pragma once

#include "device/cuda/context.hpp"
#include "device/device.hpp"

namespace gov::cuda {

class Copies : Immovable {
public:
  explicit Copies(const Context &context) : context_(context) {}

  [[nodiscard]] AddressInfo inspect(uint64_t address) const;

  // False if the driver cannot compile the kernel, as in a container that lacks its PTX compiler.
  // After any other failure it is false too, and a later call tries again.
  bool load_gather();
  bool gather(CUstream stream, std::span<const Copy> copies);
  // Makes the driver's batch call, or returns false if it has none. The stream must not be the
  // legacy one, or be capturing.
  bool batch(CUstream stream, std::span<const Copy> copies) const;

private:
  const Context &context_;
  Mutex loading_{Rank::device};
  CUmodule module_ = nullptr; // guarded by loading_
  bool ruled_out_ = false;    // guarded by loading_
  std::atomic<CUfunction> kernel_{nullptr};
  std::atomic<uint64_t> batches_without_kernel_{0};
};

} // namespace gov::cuda
