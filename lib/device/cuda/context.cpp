#include "device/cuda/context.hpp"

namespace gov::cuda {
namespace {

// The errors after which, says cuda.h, no further work can run in the context.
bool is_fatal(CUresult result) {
  constexpr int contained = 226; // these two are missing from CUDA 12.0's header
  constexpr int tensor_memory_leak = 721;
  switch (static_cast<int>(result)) {
  case CUDA_ERROR_DEINITIALIZED:
  case CUDA_ERROR_ECC_UNCORRECTABLE:
  case CUDA_ERROR_NVLINK_UNCORRECTABLE:
  case CUDA_ERROR_ILLEGAL_ADDRESS:
  case CUDA_ERROR_LAUNCH_TIMEOUT:
  case CUDA_ERROR_CONTEXT_IS_DESTROYED:
  case CUDA_ERROR_ASSERT:
  case CUDA_ERROR_HARDWARE_STACK_ERROR:
  case CUDA_ERROR_ILLEGAL_INSTRUCTION:
  case CUDA_ERROR_MISALIGNED_ADDRESS:
  case CUDA_ERROR_INVALID_ADDRESS_SPACE:
  case CUDA_ERROR_INVALID_PC:
  case CUDA_ERROR_LAUNCH_FAILED:
  case CUDA_ERROR_MPS_CLIENT_TERMINATED:
  case CUDA_ERROR_EXTERNAL_DEVICE:
  case contained:
  case tensor_memory_leak:
    return true;
  default:
    return false;
  }
}

bool is_about_capture(CUresult result) {
  return result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
         result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
}

} // namespace

Context::Context(uint32_t device_ordinal, std::atomic<int> &fault)
    : api(driver()), ordinal(device_ordinal), fault_(fault) {
  CUdevice device = 0;
  check("cuDeviceGet", api.DeviceGet(&device, static_cast<int>(ordinal)));
  check("cuDevicePrimaryCtxRetain", api.DevicePrimaryCtxRetain(&handle, device));
}

void Context::raise(const char *call, CUresult result) const {
  if (is_fatal(result)) {
    fault_ = static_cast<int>(result);
    throw make_error(GOV_ERROR_DEVICE_LOST, static_cast<int>(result),
                     "CUDA device %u is lost, most often to a faulting kernel, and only a new "
                     "process can use it: %.200s",
                     ordinal, api.error(GOV_ERROR_DEVICE_LOST, call, result).message);
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    throw api.error(GOV_ERROR_OUT_OF_MEMORY, call, result);
  throw api.error(is_about_capture(result) ? GOV_ERROR_CAPTURING : GOV_ERROR_DRIVER, call, result);
}

Context::Current::Current(const Context &context) : api_(context.api) {
  CUcontext current = nullptr;
  context.check("cuCtxGetCurrent", api_.CtxGetCurrent(&current));
  if (current == context.handle)
    return;
  context.check("cuCtxPushCurrent", api_.CtxPushCurrent(context.handle));
  pushed_ = true;
}

Context::Current::~Current() {
  CUcontext popped = nullptr;
  if (pushed_)
    api_.CtxPopCurrent(&popped);
}

Context::Relaxed::Relaxed(const Context &context) : api_(context.api) {
  context.check("cuThreadExchangeStreamCaptureMode", api_.ThreadExchangeStreamCaptureMode(&mode_));
}

Context::Relaxed::~Relaxed() { api_.ThreadExchangeStreamCaptureMode(&mode_); }

} // namespace gov::cuda
