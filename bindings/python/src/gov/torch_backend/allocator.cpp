// The functions of the back end that Python calls. This is its one source file, which includes all
// the rest, because a user waits while it is compiled.
#include "allocator.hpp"

namespace gov_torch {
namespace {

// ctypes is the caller, so an exception becomes its message. Null means success.
const char *message_of(auto action) noexcept try {
  action();
  return nullptr;
} catch (const std::exception &error) {
  thread_local std::array<char, 1024> message;
  (void)std::snprintf(message.data(), message.size(), "%s", error.what());
  return message.data();
}

} // namespace
} // namespace gov_torch

using namespace gov_torch;

extern "C" {

// It starts no GPU. PyTorch has two registries of allocators, and torch.accelerator reads the
// second.
GOV_API const char *gov_torch_install() noexcept {
  return message_of([] {
    // PyTorch checks `backend` in its settings against the allocator's name when it first reads
    // them.
    (void)caching::CUDAAllocatorConfig::expandable_segments();
    Allocator &allocator = Allocator::instance();
    PinnedAllocator::instance().is_capturing = [&] {
      bool found = false;
      allocator.gpus.each_open([&](Gpu &gpu) { found = found || gpu.pools.may_be_capturing(); });
      return found;
    };
    caching::allocator.store(&allocator);
    c10::SetAllocator(c10::kCUDA, &allocator);
    at::setHostAllocator(c10::kCUDA, &PinnedAllocator::instance());
  });
}

// Lowers the driver's two figures to what gov's limit allows.
GOV_API const char *gov_torch_within_limit(int device, MemoryInfo *info) noexcept {
  return message_of([&] {
    *info = Allocator::instance().gpus.open(static_cast<DeviceIndex>(device)).within_limit(*info);
  });
}

// These two serve the wrapper that notices failed captures, as the hooks' functions of these names
// do.
GOV_API int gov_torch_thread_captures() noexcept {
  int count = 0;
  Allocator::instance().gpus.each_open([&](Gpu &gpu) { count += gpu.pools.own_routes(); });
  return count;
}

GOV_API const char *gov_torch_end_capture(int device) noexcept {
  return message_of([&] {
    Allocator::instance().gpus.open(static_cast<DeviceIndex>(device)).pools.end_own_newest_route();
  });
}
}
