// Pinned host memory for a GPU.
#pragma once

#include "device/cuda/context.hpp"
#include "device/device.hpp"

#include <memory>

namespace gov::cuda {

// Host pages from the driver's virtual memory if it has them: making and releasing those holds up
// no stream. Otherwise registered memory, which stalls launches while it is pinned and unpinned.
std::unique_ptr<PageSource> make_pinned_pages(const Context &context, uint64_t device_granule);

} // namespace gov::cuda
