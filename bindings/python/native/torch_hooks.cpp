// The functions that gov.torch hands to PyTorch's CUDAPluggableAllocator.
#include "device.hpp"

namespace gov_python {
namespace {

thread_local int captures_of_this_thread = 0;

gov_tag torch_tag() {
  static const gov_tag tag = [] {
    gov_tag interned = 0;
    call(gov_tag_intern, "torch", &interned);
    return interned;
  }();
  return tag;
}

} // namespace
} // namespace gov_python

extern "C" {

// Names a stream of PyTorch's pools. It makes no driver call. Returns 0 on failure.
GOV_API int gov_torch_add_lasting_stream(int ordinal, gov_native_stream handle) noexcept try {
  gov_python::device_at(ordinal).add_lasting(handle);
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
  gov_buffer buffer;
  call(gov_provider_allocate, device.provider.load(), bytes, alignment, device.borrow(handle).get(),
       torch_tag(), &buffer);
  return buffer.address;
}

// `handle` is the allocation's stream, dead or not.
GOV_API void gov_torch_free(gov_address address, size_t /*bytes*/, int ordinal,
                            gov_native_stream handle) noexcept {
  using namespace gov_python;
  if (address == 0)
    return;
  gov_error error;
  const gov_status status = guard(&error, [&] {
    gov_buffer buffer;
    gov_provider *provider = nullptr;
    call(gov_buffer_find, address, &buffer, &provider);
    call(gov_provider_deallocate, provider, &buffer,
         device_at(ordinal).last_borrowed(handle).get());
  });
  if (status != GOV_OK)
    report_failed_free(error);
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
  call(gov_provider_record_use, provider, &buffer, device.borrow(handle).get());
}

GOV_API void gov_torch_empty_cache() {
  using namespace gov_python;
  for (Device *device : devices) {
    if (device && device->provider) {
      device->wait_for_frees();
      call(gov_provider_trim, device->provider.load(), uint64_t{0}, nullptr);
    }
  }
}

// PyTorch calls these two around each capture. Its further arguments are its own to destroy, so the
// calling convention lets them go unnamed.
GOV_API void gov_torch_begin_capture(int ordinal) {
  using namespace gov_python;
  open_device(ordinal).begin_capture();
  ++captures_of_this_thread;
}

// gov refuses an end that has no beginning, and that one is not counted.
GOV_API void gov_torch_end_capture(int ordinal) noexcept {
  using namespace gov_python;
  guard(nullptr, [&] {
    device_at(ordinal).end_capture();
    --captures_of_this_thread;
  });
}

// The begins less the ends that the calling thread has reported, on all devices.
GOV_API int gov_torch_thread_captures() noexcept { return gov_python::captures_of_this_thread; }
}
