// This file loads the driver at run time and looks up its entry points. One thread loads while the
// others wait, and the table never changes after a load has succeeded.
#include "device/cuda/driver.hpp"

#include "os/process.hpp"

#include <dlfcn.h>

namespace gov::cuda {
namespace {

[[noreturn]] void fail_no_driver(const char *cause, const char *detail, int native_code = 0) {
  throw make_error(GOV_ERROR_NO_DRIVER, native_code,
                   "%s (%.200s). Install an NVIDIA driver for CUDA 12.0 or later and make a GPU "
                   "visible, or use the host device, which needs neither",
                   cause, detail);
}

Driver load() {
  Driver api;
  // Never closed: the driver's threads outlive any use of it.
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    fail_no_driver("the NVIDIA driver cannot be loaded", dlerror());
  const auto look_up =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(dlsym(library, "cuGetProcAddress_v2"));
  if (!look_up)
    fail_no_driver("the NVIDIA driver is too old", "libcuda.so.1 has no cuGetProcAddress_v2");
  const auto find = [&]<class Function>(EntryPoint<Function> &entry, int version) {
    void *function = nullptr;
    const CUresult result =
        look_up(entry.name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    entry.function = result == CUDA_SUCCESS ? reinterpret_cast<Function>(function) : nullptr;
    return result;
  };
  const auto require = [&](auto &entry, int version) {
    if (const CUresult result = find(entry, version); !entry.function)
      fail_no_driver("the NVIDIA driver lacks a function", entry.name, static_cast<int>(result));
  };
#define GOV_LOAD(name, version) require(api.name, version);
  GOV_DRIVER_CALLS(GOV_LOAD)
#undef GOV_LOAD

  if (const Result result = api.Init(0); result.failed())
    fail_no_driver("the NVIDIA driver has no usable GPU",
                   api.error(GOV_ERROR_NO_DRIVER, result).message, static_cast<int>(result.code));
  api.check(api.DriverGetVersion(&api.version));
  find(api.CtxSetCurrent, 4000);
  find(api.MemcpyPeerAsync, 4000);
  find(api.StreamGetId, 12000);
#if CUDA_VERSION >= 13000
  if (api.version >= 13000)
    find(api.MemcpyBatchAsync13, 13000);
#endif
#if CUDA_VERSION >= 12080
  if (api.version >= 12080)
    find(api.MemcpyBatchAsync12, 12080);
#endif
  process::watch();
  return api;
}

} // namespace

Error Driver::error(gov_status status, Result result) const {
  const char *name = nullptr;
  if (GetErrorName(result.code, &name).failed() || !name)
    name = "an unknown error";
  const int number = static_cast<int>(result.code);
  return make_error(status, number, "%s failed with %s (%d)", result.call, name, number);
}

const Driver &driver() {
  static const Driver api = load();
  return api;
}

} // namespace gov::cuda
