// What the fake driver can queue on a stream: copies, fills, host functions and known kernels.
#include "state.hpp"

#include <cstring>

namespace fake {
namespace {

using gov::as_address;
using gov::as_pointer;

Range device_range(CUdeviceptr start, size_t size) {
  const Range range{start, start + size};
  require_device_memory(range);
  return range;
}

void submit_copy(Stream &stream, Range to, Range from) {
  Operation operation;
  operation.touched = {to, from};
  operation.work = [=] { std::memcpy(as_pointer(to.begin), as_pointer(from.begin), to.size()); };
  submit(stream, std::move(operation));
}

// Pageable memory is read before the call returns.
void MemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream handle) {
  current_context();
  Stream &stream = stream_of(handle);
  const Range source{as_address(from), as_address(from) + size};
  if (is_pinned(source) || stream.capturing()) {
    submit_copy(stream, device_range(to, size), source);
    return;
  }
  const auto *bytes = static_cast<const char *>(from);
  submit(stream, {[to, staged = std::vector<char>(bytes, bytes + size)] {
                    std::memcpy(as_pointer(to), staged.data(), staged.size());
                  },
                  {device_range(to, size)}});
}

// Pageable memory is written before the call returns.
void MemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream handle) {
  current_context();
  Stream &stream = stream_of(handle);
  const Range target{as_address(to), as_address(to) + size};
  submit_copy(stream, target, device_range(from, size));
  if (!is_pinned(target) && !stream.capturing())
    wait_for(stream.queue->mark());
}

void MemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream handle) {
  current_context();
  submit_copy(stream_of(handle), device_range(to, size), device_range(from, size));
}

void MemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream handle) {
  current_context();
  submit(stream_of(handle),
         {[=] { std::memset(as_pointer(to), value, size); }, {device_range(to, size)}});
}

void MemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
  MemcpyHtoDAsync(to, from, size, nullptr);
  wait_for(stream_of(nullptr).queue->mark());
}

void MemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
  MemcpyDtoHAsync(to, from, size, nullptr);
  wait_for(stream_of(nullptr).queue->mark());
}

void LaunchHostFunc(CUstream handle, CUhostFn function, void *argument) {
  submit(stream_of(handle), {[=] { run_callback(function, argument); }, {}});
}

// No code is compiled: the one kernel that tests launch is known by its name.
void ModuleLoadData(CUmodule *module, const void * /*image*/) {
  *module = reinterpret_cast<CUmodule>(&current_context());
}

void ModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  require(std::strcmp(name, "fault") == 0, CUDA_ERROR_NOT_FOUND);
  *function = reinterpret_cast<CUfunction>(module);
}

void LaunchKernel(CUfunction function, unsigned /*grid_x*/, unsigned /*grid_y*/,
                  unsigned /*grid_z*/, unsigned /*block_x*/, unsigned /*block_y*/,
                  unsigned /*block_z*/, unsigned /*shared_bytes*/, CUstream handle,
                  void ** /*parameters*/, void ** /*extra*/) {
  auto *context = reinterpret_cast<Context *>(function);
  submit(stream_of(handle), {[=] { context->fault = CUDA_ERROR_LAUNCH_FAILED; }, {}});
}

} // namespace

std::vector<Entry> work_entries() {
  return {FAKE_ENTRY(MemcpyHtoDAsync, 3020),   FAKE_ENTRY(MemcpyDtoHAsync, 3020),
          FAKE_ENTRY(MemcpyDtoDAsync, 3020),   FAKE_ENTRY(MemsetD8Async, 3020),
          FAKE_ENTRY(MemcpyHtoD, 3020),        FAKE_ENTRY(MemcpyDtoH, 3020),
          FAKE_ENTRY(LaunchHostFunc, 10000),   FAKE_ENTRY(ModuleLoadData, 2000),
          FAKE_ENTRY(ModuleGetFunction, 2000), FAKE_ENTRY(LaunchKernel, 4000)};
}

} // namespace fake
