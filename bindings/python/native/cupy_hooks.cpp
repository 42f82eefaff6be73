// What gov.cupy calls for a stream whose handle CuPy does not own. ctypes is the caller, so no
// exception may leave.
#include "device.hpp"

#include <algorithm>

extern "C" {

GOV_API gov_status gov_cupy_allocate(size_t bytes, int ordinal, gov_native_stream handle,
                                     gov_tag tag, gov_address *out, gov_error *error) noexcept {
  using namespace gov_python;
  return guard(error, [&] { *out = allocate(open_device(ordinal), bytes, handle, tag); });
}

GOV_API void gov_cupy_free(gov_address address, int ordinal, gov_native_stream handle) noexcept {
  gov_python::deallocate(address, ordinal, handle);
}

// Returns the bytes of the pending frees that it saw complete.
GOV_API uint64_t gov_cupy_free_parked() noexcept {
  using namespace gov_python;
  uint64_t freed = 0;
  for (Device *device : devices) {
    if (!device || !device->provider)
      continue;
    const auto pending = [&] {
      gov_stats stats{};
      stats.struct_size = sizeof stats;
      call(gov_provider_stats, device->provider.load(), &stats);
      return stats.pending_bytes;
    };
    guard(nullptr, [&] {
      const uint64_t before = pending();
      device->wait_for_frees();
      freed += before - std::min(before, pending());
    });
  }
  return freed;
}
}
