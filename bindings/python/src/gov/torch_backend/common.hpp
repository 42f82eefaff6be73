// What all parts of PyTorch's back end share: the headers of both sides, and how a failure of gov's
// becomes one of PyTorch's.
//
// gov/_torch_build.py compiles allocator.cpp for the installed PyTorch, and defines GOV_TORCH as
// 100 times its major version plus its minor one.
#pragma once

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <gov/gov.h>

#include <bit>
#include <memory>
#include <mutex>

// This is libgov-python's. It gives a GPU's process-wide provider, which is never released.
extern "C" gov_status gov_python_open_device(int ordinal, gov_provider **out, gov_error *error);

namespace gov_torch {

namespace caching = c10::cuda::CUDACachingAllocator;
using c10::DeviceIndex;
using c10::CachingAllocator::Stat;
using PoolId = std::pair<unsigned long long, unsigned long long>;
using Context = std::shared_ptr<c10::GatheredContext>;

constexpr PoolId no_pool{0, 0};
// As PyTorch's own allocator gives. Its statistics count sizes in the same steps.
constexpr size_t alignment = 512;
// PyTorch's statistics call a block small up to this size.
constexpr size_t largest_small_block = size_t{1} << 20;

constexpr size_t block_size(size_t bytes) {
  return (bytes + alignment - 1) / alignment * alignment;
}

inline void *as_pointer(gov_address address) { return std::bit_cast<void *>(address); }
inline gov_address as_address(const void *pointer) { return std::bit_cast<gov_address>(pointer); }

inline bool is_shortage(gov_status status) {
  return status == GOV_ERROR_OVER_BUDGET || status == GOV_ERROR_OUT_OF_MEMORY ||
         status == GOV_ERROR_OUT_OF_ADDRESS_SPACE;
}

inline std::string describe(const gov_error &error) {
  return c10::str(gov_status_name(error.status), ": ", error.message);
}

template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  gov_error error;
  TORCH_CHECK(function(arguments..., &error) == GOV_OK, describe(error));
}

// A free runs in a destructor, so a failure can only be a warning.
inline void free_buffer(gov_provider *provider, const gov_buffer &buffer, gov_stream *stream) {
  if (gov_error error; gov_provider_deallocate(provider, &buffer, stream, &error) != GOV_OK) {
    TORCH_WARN("a tensor's memory could not be freed. ", describe(error));
  }
}

inline gov_stats stats_of(gov_provider *provider) {
  gov_stats stats{};
  stats.struct_size = sizeof stats;
  if (provider)
    call(gov_provider_stats, provider, &stats);
  return stats;
}

// Gives a provider's idle pages back, with those of the frees that end within the time-out.
inline void give_back(gov_provider *provider, uint64_t timeout_ns) {
  gov_error error;
  const gov_status status =
      timeout_ns == 0 ? GOV_OK : gov_provider_wait_idle(provider, timeout_ns, &error);
  TORCH_CHECK(status == GOV_OK || status == GOV_ERROR_TIMEOUT, describe(error));
  call(gov_provider_trim, provider, uint64_t{0}, nullptr);
}

template <auto release>
struct Release {
  void operator()(auto *handle) const { release(handle); }
};

} // namespace gov_torch
