// This file decides by trial whether a GPU's pages get the RDMA flag. Trials run one at a time
// under a mutex, and the caller's own page is made outside it.
#include "device/cuda/device_pages.hpp"

#include <bit>

namespace gov::cuda {

DevicePages::DevicePages(const Context &context, const gov_device_info &device)
    : Pages(context, device.granule_bytes, device.total_bytes),
      offers_rdma_(attribute_of(context.ordinal,
                                CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) != 0) {
}

uint64_t DevicePages::free_bytes() {
  const Context::Relaxed relaxed(context_);
  size_t free = 0;
  size_t total = 0;
  context_.call(context_.api.MemGetInfo, &free, &total);
  return free;
}

std::optional<PageHandle> DevicePages::make(uint64_t size, CUmemAllocationHandleType sharing) {
  const Choice choice = offers_rdma_ ? choose(sharing) : Choice::without_flag;
  if (choice == Choice::no_room)
    return std::nullopt;
  return make_as(size, sharing, choice == Choice::with_flag);
}

std::optional<PageHandle> DevicePages::make_as(uint64_t size, CUmemAllocationHandleType sharing,
                                               bool rdma) {
  CUmemAllocationProp properties = page_properties(location_of(context_.ordinal), sharing);
  properties.allocFlags.gpuDirectRDMACapable = rdma ? 1 : 0;
  CUmemGenericAllocationHandle page = 0;
  const Result result = context_.api.MemCreate(&page, size, &properties, 0);
  return checked_page(result, page);
}

// The error code does not say whether the flag is at fault, since drivers differ in which they
// give. The flag is blamed only if it fails both before and after a page without it has worked.
DevicePages::Choice DevicePages::choose(CUmemAllocationHandleType sharing) {
  const auto trial = [&](bool rdma) {
    const auto make_page = [&] { return make_as(granule(), sharing, rdma); };
    return try_a_page(std::cref(make_page));
  };
  const std::scoped_lock lock(choosing_);
  RdmaRecord &record = sharing == CU_MEM_HANDLE_TYPE_NONE ? private_pages_ : exportable_pages_;
  const auto flag_works = [&] { return record.works = trial(true) == GOV_OK; };
  if (record.works)
    return Choice::with_flag;
  // The blame may be mistaken, so the flag is tried again each time the count of pages doubles.
  if (record.pages_without != 0) {
    return std::has_single_bit(++record.pages_without) && flag_works() ? Choice::with_flag
                                                                       : Choice::without_flag;
  }
  if (flag_works())
    return Choice::with_flag;
  // If a plain page fails too, the trial has shown nothing. The caller's page may yet work, since
  // it needs no new addresses, and otherwise it meets the failure itself.
  if (const gov_status plain = trial(false); plain != GOV_OK)
    return plain == GOV_ERROR_OUT_OF_MEMORY ? Choice::no_room : Choice::without_flag;
  if (flag_works())
    return Choice::with_flag;
  record.pages_without = 1;
  return Choice::without_flag;
}

} // namespace gov::cuda
