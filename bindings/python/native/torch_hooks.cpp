// The functions that gov.torch hands to PyTorch's CUDAPluggableAllocator.
#include "device.hpp"

#include <algorithm>

namespace gov_python {
namespace {

void empty_cache(Device &device) {
  gov_provider *provider = device.provider;
  if (const std::scoped_lock gate(device.capture_gate); device.captures == 0) {
    device.parking.drain(provider);
    gov_error error;
    const gov_status status = gov_provider_wait_idle(provider, GOV_DEFAULT_TIMEOUT_NS, &error);
    if (status != GOV_OK && status != GOV_ERROR_TIMEOUT)
      throw Failure(error);
  }
  call(gov_provider_trim, provider, uint64_t{0}, nullptr);
}

thread_local int captures_of_this_thread = 0;

void count_capture(int ordinal, int change) {
  captures_of_this_thread += change;
  Device &device = device_at(ordinal);
  const std::scoped_lock gate(device.capture_gate);
  device.captures = std::max(0, device.captures + change);
}

} // namespace
} // namespace gov_python

extern "C" {

// Promises that the handle is never destroyed. It makes no driver call. Returns 0 on failure.
GOV_API int gov_torch_add_lasting_stream(int ordinal, gov_native_stream handle) noexcept try {
  gov_python::device_at(ordinal).lasting.add(handle);
  return 1;
} catch (const std::exception &) {
  return 0;
}

// Throws, because PyTorch does not check for null. No bytes give null, as from its own allocator.
GOV_API gov_address gov_torch_allocate(size_t bytes, int ordinal, gov_native_stream handle) {
  using namespace gov_python;
  if (bytes == 0)
    return 0;
  Device &device = open_device(ordinal);
  return allocate(device, bytes, handle, device.torch_tag);
}

// `handle` is the allocation's stream, dead or not.
GOV_API void gov_torch_free(gov_address address, size_t /*bytes*/, int ordinal,
                            gov_native_stream handle) noexcept {
  if (address != 0)
    gov_python::deallocate(address, ordinal, handle);
}

// PyTorch passes any tensor's pointer, also one that it has only borrowed.
GOV_API void gov_torch_record_stream(gov_address address, gov_native_stream handle) {
  using namespace gov_python;
  gov_buffer buffer;
  gov_provider *provider = nullptr;
  if (address == 0 || gov_buffer_find(address, &buffer, &provider, nullptr) != GOV_OK ||
      buffer.device.kind != GOV_DEVICE_CUDA)
    return;
  Device &device = open_device(static_cast<int>(buffer.device.ordinal));
  if (gov_stream *stream = device.lasting.find(device.provider, handle)) {
    call(gov_provider_record_use, provider, &buffer, stream);
    return;
  }
  const Visit visit(device.provider, handle);
  device.parking.settle(device.provider, visit);
  // In a capture, this is what gives the buffer to the graph.
  call(gov_provider_record_use, provider, &buffer, visit.stream());
  device.parking.note_use(buffer, visit);
}

GOV_API void gov_torch_empty_cache() {
  for (gov_python::Device *device : gov_python::devices)
    if (device && device->provider)
      gov_python::empty_cache(*device);
}

// PyTorch calls these around each capture. Its further arguments are its own to destroy, so the
// calling convention lets them go unnamed.
GOV_API void gov_torch_begin_capture(int ordinal) { gov_python::count_capture(ordinal, 1); }
GOV_API void gov_torch_end_capture(int ordinal) { gov_python::count_capture(ordinal, -1); }

// The begins less the ends that the calling thread has reported, on all devices.
GOV_API int gov_torch_thread_captures() noexcept { return gov_python::captures_of_this_thread; }
}
