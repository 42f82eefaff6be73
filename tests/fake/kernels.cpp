// The fake driver's kernels, which it knows by name. gov's own runs from its source, as host code.
#include "state.hpp"

#include <cstring>

namespace {

struct Index {
  unsigned x, y;
};
thread_local Index threadIdx, blockIdx, gridDim;

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-suspicious-include): CUDA's words and source
#define __device__
#define __global__
#include "device/cuda/gather.cu"
// NOLINTEND(bugprone-reserved-identifier, bugprone-suspicious-include)

namespace fake {
namespace {

enum class Kernel : uintptr_t { fault = 1, gather };

void ModuleLoadData(CUmodule *module, const void * /*image*/) {
  wait_for_context(current_context());
  *module = reinterpret_cast<CUmodule>(&current_context());
}

void ModuleGetFunction(CUfunction *function, CUmodule /*module*/, const char *name) {
  const bool fault = std::strcmp(name, "fault") == 0;
  require(fault || std::strcmp(name, "gov_gather") == 0, CUDA_ERROR_NOT_FOUND);
  *function = reinterpret_cast<CUfunction>(fault ? Kernel::fault : Kernel::gather);
}

Operation gather(const Context &context, Index grid, unsigned threads,
                 const gov::gather::Table &table) {
  Operation operation;
  for (const gov::gather::Entry &entry : std::span(table.entries).first(grid.x)) {
    for (const uint64_t start : {entry.to, entry.from}) {
      if (!is_reachable(context, {start, start + entry.bytes}))
        misuse("a kernel would fault");
      operation.touched.push_back({start, start + entry.bytes});
    }
  }
  operation.work = [=] {
    gridDim = grid;
    for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x)
      for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y)
        for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x)
          gov::gather::gov_gather(table);
  };
  return operation;
}

void LaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned /*grid_z*/,
                  unsigned block_x, unsigned /*block_y*/, unsigned /*block_z*/,
                  unsigned /*shared_bytes*/, CUstream handle, void **parameters,
                  void ** /*extra*/) {
  Context &context = current_context();
  require(grid_x != 0 && grid_y != 0 && grid_y <= 65535);
  if (function == reinterpret_cast<CUfunction>(Kernel::fault))
    submit(stream_of(handle), {[&] { context.fault = CUDA_ERROR_LAUNCH_FAILED; }, {}});
  else
    submit(stream_of(handle), gather(context, {grid_x, grid_y}, block_x,
                                     *static_cast<const gov::gather::Table *>(parameters[0])));
}

} // namespace

std::vector<Entry> kernel_entries() {
  return {FAKE_ENTRY(ModuleLoadData, 2000), FAKE_ENTRY(ModuleGetFunction, 2000),
          FAKE_ENTRY(LaunchKernel, 4000)};
}

} // namespace fake
