// A GPU's virtual memory.
#pragma once

#include "device/cuda/context.hpp"
#include "device/device.hpp"

namespace gov::cuda {

// The smallest page of a GPU, or 0 if it has no virtual memory. Needs no context.
uint64_t granule_of(uint32_t ordinal);

CUmemLocation location_of(uint32_t ordinal);

// Pages of the GPU, or of host memory that it can reach too.
class Pages final : public PageSource {
public:
  Pages(const Context &context, CUmemLocation location, uint64_t granule, uint64_t total_bytes);

  [[nodiscard]] uint64_t granule() const override { return granule_; }
  [[nodiscard]] uint64_t total_bytes() const override { return total_bytes_; }
  uint64_t free_bytes() override;
  std::optional<uint64_t> reserve(uint64_t size) override;
  std::optional<PageHandle> create(uint64_t size) override;
  void unreserve(Range range) noexcept override;
  void release(PageHandle page, uint64_t size) override;
  void map(Range range, PageHandle page) override;
  void grant_access(Range range, Access access) override;
  std::optional<PageHandle> create_exportable(uint64_t size) override;
  Descriptor export_page(PageHandle page) override;
  PageHandle import_page(int descriptor, uint64_t size) override;
  void unmap(Range range) override;

private:
  std::optional<PageHandle> create(uint64_t size, CUmemAllocationHandleType sharing);
  const Context &context_;
  CUmemLocation location_;
  uint64_t granule_;
  uint64_t total_bytes_;
  bool for_rdma_; // without this flag, a network card cannot register a page
};

} // namespace gov::cuda
