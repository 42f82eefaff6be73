// The fake driver's kernels, which it knows by name. Each runs from its source, as host code.
#include "../stress/model/probe.h"
#include "state.hpp"

#include <string_view>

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
#include "kernels.cu"
// NOLINTEND(bugprone-reserved-identifier, bugprone-suspicious-include)

namespace fake {
namespace {

enum class Kind : uint8_t { fault, gather, encoder, probe };

struct Kernel {
  std::string_view name;
  Kind kind;
  void (*step)(encoder_step) = nullptr;
};

constexpr Kernel kernels[] = {{"fault", Kind::fault},
                              {"gov_gather", Kind::gather},
                              {"stress_probe", Kind::probe},
                              {"encoder_embed", Kind::encoder, encoder_embed},
                              {"encoder_dense", Kind::encoder, encoder_dense},
                              {"encoder_pool", Kind::encoder, encoder_pool}};

void ModuleLoadData(CUmodule *module, const void * /*image*/) {
  wait_for_context(current_context());
  *module = reinterpret_cast<CUmodule>(&current_context());
}

void ModuleUnload(CUmodule module) {
  require(module == reinterpret_cast<CUmodule>(&current_context()), CUDA_ERROR_INVALID_HANDLE);
}

void ModuleGetFunction(CUfunction *function, CUmodule /*module*/, const char *name) {
  const Kernel *kernel = std::ranges::find(kernels, name, &Kernel::name);
  require(kernel != std::end(kernels), CUDA_ERROR_NOT_FOUND);
  *function = reinterpret_cast<CUfunction>(const_cast<Kernel *>(kernel));
}

Operation encode(const Kernel &kernel, unsigned blocks, unsigned threads, encoder_step step) {
  const auto work = [=] {
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x)
      for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x)
        kernel.step(step);
  };
  return {work, {{step.to, step.to + 1}, {step.from, step.from + 1}}};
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

Operation run_probe(const Context &context, const probe &work) {
  const Range range{work.address, work.address + work.bytes};
  if (!is_reachable(context, range))
    misuse("a kernel would fault");
  return {[work] { probe_run(&work, 0, 1); }, std::vector(work.bytes == 0 ? 0 : 1, range)};
}

void LaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned /*grid_z*/,
                  unsigned block_x, unsigned /*block_y*/, unsigned /*block_z*/,
                  unsigned /*shared_bytes*/, CUstream handle, void **parameters,
                  void ** /*extra*/) {
  Context &context = current_context();
  require(grid_x != 0 && grid_y != 0 && grid_y <= 65535);
  const auto &kernel = *reinterpret_cast<const Kernel *>(function);
  if (kernel.kind == Kind::fault)
    submit(stream_of(handle), {[&] { context.fault = CUDA_ERROR_LAUNCH_FAILED; }, {}});
  else if (kernel.kind == Kind::encoder)
    submit(stream_of(handle),
           encode(kernel, grid_x, block_x, *static_cast<const encoder_step *>(parameters[0])));
  else if (kernel.kind == Kind::probe)
    submit(stream_of(handle), run_probe(context, *static_cast<const probe *>(parameters[0])));
  else
    submit(stream_of(handle), gather(context, {grid_x, grid_y}, block_x,
                                     *static_cast<const gov::gather::Table *>(parameters[0])));
}

} // namespace

std::vector<Entry> kernel_entries() {
  return {FAKE_ENTRY(ModuleLoadData, 2000), FAKE_ENTRY(ModuleGetFunction, 2000),
          FAKE_ENTRY(ModuleUnload, 2000), FAKE_ENTRY(LaunchKernel, 4000)};
}

} // namespace fake
