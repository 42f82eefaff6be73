#include "streams.hpp"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>

#include <algorithm>

namespace gov_python {
namespace {

constexpr gov_native_stream legacy_handle = 1; // so is 0, which a trace has for no stream

struct Driver {
  PFN_cuStreamIsCapturing_v10000 is_capturing = nullptr;
  PFN_cuStreamGetId_v12000 get_id = nullptr;

  // A provider exists by now, so libgov has loaded and checked the driver.
  Driver() {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (const auto find = reinterpret_cast<PFN_cuGetProcAddress_v12000>(
            library ? dlsym(library, "cuGetProcAddress_v2") : nullptr)) {
      find("cuStreamIsCapturing", reinterpret_cast<void **>(&is_capturing), 10000, 0, nullptr);
      find("cuStreamGetId", reinterpret_cast<void **>(&get_id), 12000, 0, nullptr);
    }
  }
};

StreamId id_of(gov_native_stream handle) {
  static const Driver driver;
  auto *stream = reinterpret_cast<CUstream>(handle);
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  StreamId id = 0;
  const bool known = driver.is_capturing && driver.get_id &&
                     driver.is_capturing(stream, &status) == CUDA_SUCCESS &&
                     status == CU_STREAM_CAPTURE_STATUS_NONE &&
                     driver.get_id(stream, &id) == CUDA_SUCCESS;
  return known ? id : unknown_stream;
}

gov_stream *import_stream(gov_provider *provider, gov_native_stream handle) {
  const uint32_t flags = handle <= legacy_handle ? GOV_STREAM_NO_CAPTURE : 0;
  gov_stream *stream = nullptr;
  call(gov_stream_import, provider, std::max(handle, legacy_handle), flags, nullptr, nullptr,
       &stream);
  return stream;
}

} // namespace

LastingStreams::Slot &LastingStreams::slot_of(gov_native_stream handle) {
  for (size_t at = handle * 0x9e3779b97f4a7c15U >> (64 - slot_bits);; ++at) {
    Slot &slot = slots_[at % slots_.size()];
    if (const gov_native_stream held = slot.handle; held == handle || held == 0)
      return slot;
  }
}

// Half of the table stays empty, so that every search ends soon. Further handles are mortal.
void LastingStreams::add(gov_native_stream handle) {
  const std::scoped_lock lock(mutex_);
  if (handle > legacy_handle && count_ < slots_.size() / 2 &&
      slot_of(handle).handle.exchange(handle) == 0)
    ++count_;
}

gov_stream *LastingStreams::find(gov_provider *provider, gov_native_stream handle) {
  Slot &slot = handle <= legacy_handle ? legacy_ : slot_of(handle);
  if (&slot != &legacy_ && slot.handle != handle)
    return nullptr;
  if (gov_stream *stream = slot.stream)
    return stream;
  const std::scoped_lock lock(mutex_);
  if (!slot.stream)
    slot.stream = import_stream(provider, handle);
  return slot.stream;
}

Visit::Visit(gov_provider *provider, gov_native_stream handle)
    : stream_(import_stream(provider, handle), gov_stream_release), id_(id_of(handle)) {}

} // namespace gov_python
