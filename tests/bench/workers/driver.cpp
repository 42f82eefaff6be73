#include "driver.hpp"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace gov::bench {

void *driver_symbol(const char *name) {
  static void *const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr)
    throw std::runtime_error("libcuda.so.1 cannot be loaded");
  void *symbol = dlsym(library, name);
  if (symbol == nullptr)
    throw std::runtime_error(std::string("the driver has no ") + name);
  return symbol;
}

void check(CUresult result) {
  if (result == CUDA_SUCCESS)
    return;
  const char *name = nullptr;
  GOV_BENCH_DRIVER(cuGetErrorName, 6000)(result, &name);
  throw std::runtime_error(std::string("the driver gave ") + (name != nullptr ? name : "an error"));
}

gov_address driver_memory(std::uint64_t bytes) {
  CUdeviceptr address = 0;
  check(GOV_BENCH_DRIVER_V2(cuMemAlloc, 3020)(&address, bytes));
  return address;
}

gov_address driver_pinned(std::uint64_t bytes) {
  void *pointer = nullptr;
  check(GOV_BENCH_DRIVER(cuMemHostAlloc, 2020)(&pointer, bytes, 0));
  return reinterpret_cast<gov_address>(pointer);
}

DriverStreams::DriverStreams(gov_device device, std::size_t count)
    : ordinal_(static_cast<int>(device.ordinal)), streams_(count) {
  if (device.kind != GOV_DEVICE_CUDA)
    throw std::invalid_argument("the peers need a GPU");
  CUdevice handle = 0;
  check(GOV_BENCH_DRIVER(cuInit, 2000)(0));
  check(GOV_BENCH_DRIVER(cuDeviceGet, 2000)(&handle, ordinal_));
  check(GOV_BENCH_DRIVER(cuDevicePrimaryCtxRetain, 7000)(&context_, handle));
  enter_thread();
  for (CUstream &created : streams_)
    check(GOV_BENCH_DRIVER(cuStreamCreate, 2000)(&created, CU_STREAM_NON_BLOCKING));
}

void DriverStreams::enter_thread() const {
  check(GOV_BENCH_DRIVER(cuCtxSetCurrent, 4000)(context_));
}

void DriverStreams::synchronize() const {
  for (CUstream each : streams_)
    check(GOV_BENCH_DRIVER(cuStreamSynchronize, 2000)(each));
}

} // namespace gov::bench
