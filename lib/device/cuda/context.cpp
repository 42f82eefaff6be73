// This file turns the driver's results into errors, and switches a thread's context and capture
// mode. It takes no lock, since those belong to the thread and the record of a fault is atomic.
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
  check(api.DeviceGet(&device, static_cast<int>(ordinal)));
  check(api.DevicePrimaryCtxRetain(&handle, device));
}

void Context::raise(Result result) const {
  if (is_fatal(result.code)) {
    fault_ = static_cast<int>(result.code);
    throw make_error(GOV_ERROR_DEVICE_LOST, static_cast<int>(result.code),
                     "CUDA device %u is lost, most often to a faulting kernel, and only a new "
                     "process can use it: %.200s",
                     ordinal, api.error(GOV_ERROR_DEVICE_LOST, result).message);
  }
  if (result.code == CUDA_ERROR_OUT_OF_MEMORY)
    throw api.error(GOV_ERROR_OUT_OF_MEMORY, result);
  throw api.error(is_about_capture(result.code) ? GOV_ERROR_CAPTURING : GOV_ERROR_DRIVER, result);
}

Context::Current::Current(const Context &context, Entry entry) : context_(context) {
  CUcontext current = nullptr;
  context.check(context.api.CtxGetCurrent(&current));
  if (current == context.handle)
    return;
  if (entry == rehearsed) {
    push();
    leave();
  }
  push();
}

void Context::Current::push() {
  context_.check(context_.api.CtxPushCurrent(context_.handle));
  pushed_ = true;
}

Result Context::Current::pop() noexcept {
  if (!std::exchange(pushed_, false))
    return {};
  const Driver &calls = context_.api;
  CUcontext top = nullptr;
  const Result result = calls.CtxPopCurrent(&top);
  // Setting no context also pops one. The look first keeps the caller's own from being popped.
  if (result.failed() && calls.CtxSetCurrent.function && !calls.CtxGetCurrent(&top).failed() &&
      top == context_.handle)
    calls.suppress(calls.CtxSetCurrent(nullptr));
  return result;
}

Context::Relaxed::Relaxed(const Context &context) : api_(context.api) {
  context.check(api_.ThreadExchangeStreamCaptureMode(&mode_));
}

// A thread that stayed relaxed would lose the driver's checks of its captures, so this tries twice.
Context::Relaxed::~Relaxed() {
  if (CUstreamCaptureMode mode = mode_; api_.ThreadExchangeStreamCaptureMode(&mode).failed())
    api_.suppress(api_.ThreadExchangeStreamCaptureMode(&mode_));
}

} // namespace gov::cuda
