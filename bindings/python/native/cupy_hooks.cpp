// What gov.cupy calls for a stream whose handle CuPy does not own. ctypes is the caller, so no
// exception may leave.
#include "device.hpp"

#include <cstdio>

extern "C" {

GOV_API gov_status gov_cupy_allocate(size_t bytes, int ordinal, gov_native_stream handle,
                                     gov_tag tag, gov_address *out, gov_error *error) noexcept try {
  *out = gov_python::allocate(gov_python::open_device(ordinal), bytes, handle, tag);
  return GOV_OK;
} catch (const gov_python::Failure &failure) {
  *error = failure.error();
  return error->status;
} catch (const std::exception &other) {
  const bool is_shortage = dynamic_cast<const std::bad_alloc *>(&other) != nullptr;
  *error = {is_shortage ? GOV_ERROR_OUT_OF_HOST_MEMORY : GOV_ERROR_INTERNAL, 0, {}};
  (void)std::snprintf(error->message, sizeof error->message, "%s", other.what());
  return error->status;
}

GOV_API void gov_cupy_free(gov_address address, int ordinal, gov_native_stream handle) noexcept {
  gov_python::deallocate(address, ordinal, handle);
}

GOV_API uint64_t gov_cupy_free_parked() noexcept {
  uint64_t freed = 0;
  for (gov_python::Device *device : gov_python::devices)
    if (device && device->provider)
      freed += gov_python::free_parked(*device);
  return freed;
}
}
