// Many copies at once, and what the driver knows of the addresses in them. Thread-safe.
#pragma once

#include "device/cuda/context.hpp"
#include "device/device.hpp"

#include <mutex>

namespace gov::cuda {

class Copies : Immovable {
public:
  explicit Copies(const Context &context) : context_(context) {}

  [[nodiscard]] AddressInfo inspect(uint64_t address) const;

  // False if the driver cannot compile the kernel, as in a container that lacks its PTX compiler.
  bool load_gather();
  bool gather(CUstream stream, std::span<const Copy> copies);
  // Not for the legacy stream, or in a capture.
  bool batch(CUstream stream, std::span<const Copy> copies) const;

private:
  const Context &context_;
  std::mutex loading_;
  std::atomic<bool> tried_{false};
  CUfunction kernel_ = nullptr;
};

} // namespace gov::cuda
