// PinnedMemory chooses the source of a GPU's pinned host memory. Any thread may call it. Threads
// that race each run a trial of their own, which is harmless.
//
// There are two sources. Host pages from the driver's virtual memory are the better one: making and
// releasing those holds up no stream. Registered memory works on every driver, but stalls launches
// while it is pinned and unpinned.
#pragma once

#include "device/cuda/context.hpp"
#include "device/device.hpp"

#include <memory>

namespace gov::cuda {

class PinnedMemory : Immovable {
public:
  PinnedMemory(const Context &context, uint64_t device_granule);
  ~PinnedMemory();

  // Host pages if a trial page works, and otherwise registered memory. Only a success is
  // remembered, so the next call may give the better source. Both live as long as this object.
  PageSource &best_source();

private:
  class RegisteredPages;
  class HostPages;

  std::unique_ptr<RegisteredPages> registered_;
  std::unique_ptr<HostPages> host_pages_; // null if the driver is too old or has no virtual memory
  std::atomic<bool> host_pages_work_{false};
};

} // namespace gov::cuda
