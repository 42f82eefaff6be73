// A batch goes to the GPU as a launch of the gather kernel or as the driver's own batch call. One
// thread at a time loads the kernel, and publishes it atomically so that launches need no lock.
#include "device/cuda/copies.hpp"

#include "device/cuda/gather.hpp"
#include "policy/copies.hpp"

#include <bit>
#include <cstring>

namespace gov::cuda {
namespace {

constexpr char gather_ptx[] =
#include <gather_ptx.inc>
    ;

static_assert(sizeof(gather::Entry) == sizeof(Copy));

// The failures to load a kernel that another try in this process would only repeat.
bool rules_out_kernel(CUresult result) {
  switch (result) {
  case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
  case CUDA_ERROR_JIT_COMPILATION_DISABLED:
  case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
  case CUDA_ERROR_INVALID_PTX:
  case CUDA_ERROR_NO_BINARY_FOR_GPU:
    return true;
  default:
    return false;
  }
}

} // namespace

AddressInfo Copies::inspect(uint64_t address) const {
  unsigned type = 0;
  unsigned managed = 0;
  int ordinal = 0;
  CUcontext owner = nullptr;
  CUdeviceptr start = 0, mapping_start = 0, on_device = 0;
  size_t size = 0, mapping_size = 0;
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,       CU_POINTER_ATTRIBUTE_IS_MANAGED,
                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,    CU_POINTER_ATTRIBUTE_CONTEXT,
                        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,  CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                        CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE,
                        CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
  void *values[] = {&type, &managed,       &ordinal,      &owner,    &start,
                    &size, &mapping_start, &mapping_size, &on_device};
  context_.call(context_.api.PointerGetAttributes, static_cast<unsigned>(attributes.size()),
                attributes.data(), values, address);
  // A reservation with no page at this address has a range, but no type.
  if (type == 0)
    return {size == 0 ? MemoryKind::pageable : MemoryKind::unmapped};

  AddressInfo info{
      MemoryKind::device, {start, start + size}, {start, start + size}, on_device == address};
  if (mapping_size != 0 && !managed)
    info.mapped = {std::max(start, mapping_start),
                   std::min(start + size, mapping_start + mapping_size)};
  if (type == CU_MEMORYTYPE_HOST && !managed)
    info.kind = MemoryKind::pinned;
  else if (static_cast<uint32_t>(ordinal) != context_.ordinal ||
           (owner && owner != context_.handle))
    info.kind = MemoryKind::elsewhere;
  return info;
}

bool Copies::load_gather() {
  if (kernel_)
    return true;
  const std::scoped_lock lock(loading_);
  if (kernel_ || ruled_out_)
    return kernel_ != nullptr;
  Context::Current current(context_);
  const Context::Relaxed relaxed(context_);
  const Driver &api = context_.api;
  CUmodule module = module_;
  CUfunction kernel = nullptr;
  Result result = module ? Result{} : api.ModuleLoadData(&module, gather_ptx);
  if (!result.failed()) {
    module_ = module;
    result = api.ModuleGetFunction(&kernel, module, "gov_gather");
  }
  if (!result.failed())
    kernel_ = kernel;
  api.suppress(result);
  ruled_out_ = rules_out_kernel(result.code);
  current.leave();
  return !result.failed();
}

bool Copies::gather(CUstream stream, std::span<const Copy> copies) {
  // Loading may wait for the device, so only the 1st, 2nd, 4th, 8th and so on of the batches that
  // lack the kernel try it.
  if (!kernel_ && !(std::has_single_bit(++batches_without_kernel_) && load_gather()))
    return false;
  const Context::Current current(context_, Context::Current::rehearsed);
  gather::Table table{};
  void *arguments[] = {&table};
  while (!copies.empty()) {
    const auto part = copies.first(std::min<size_t>(copies.size(), gather::table_entries));
    copies = copies.subspan(part.size());
    std::memcpy(table.entries, part.data(), part.size_bytes());
    const uint64_t largest = std::ranges::max(part, {}, &Copy::bytes).bytes;
    const uint64_t chunks =
        std::min(policy::most_chunks_at_once, (largest - 1) / gather::chunk_bytes + 1);
    context_.check(context_.api.LaunchKernel(
        kernel_, static_cast<unsigned>(part.size()), static_cast<unsigned>(chunks), 1,
        gather::block_threads, 1, 1, 0, stream, arguments, nullptr));
  }
  return true;
}

#if CUDA_VERSION >= 12080
bool Copies::batch(CUstream stream, std::span<const Copy> copies) const {
  const Driver &api = context_.api;
  std::array<CUdeviceptr, policy::driver_batch_entries> to, from;
  std::array<size_t, policy::driver_batch_entries> sizes;
  CUmemcpyAttributes attributes{};
  attributes.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
  size_t first = 0;
  const auto call = [&](size_t count) -> std::optional<Result> {
#if CUDA_VERSION >= 13000
    if (api.MemcpyBatchAsync13.function)
      return api.MemcpyBatchAsync13(to.data(), from.data(), sizes.data(), count, &attributes,
                                    &first, 1, stream);
#endif
    size_t failed = 0;
    if (api.MemcpyBatchAsync12.function)
      return api.MemcpyBatchAsync12(to.data(), from.data(), sizes.data(), count, &attributes,
                                    &first, 1, &failed, stream);
    return std::nullopt;
  };
  const Context::Current current(context_, Context::Current::rehearsed);
  for (size_t count = 0; !copies.empty(); copies = copies.subspan(count)) {
    count = std::min(policy::driver_batch_entries, copies.size());
    for (size_t index = 0; index < count; ++index) {
      to[index] = copies[index].to;
      from[index] = copies[index].from;
      sizes[index] = copies[index].bytes;
    }
    const std::optional<Result> result = call(count);
    if (!result)
      return false;
    context_.check(*result);
  }
  return true;
}
#else
bool Copies::batch(CUstream /*stream*/, std::span<const Copy> /*copies*/) const { return false; }
#endif

} // namespace gov::cuda
