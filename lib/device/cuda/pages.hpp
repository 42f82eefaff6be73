// Pages is the part of the driver's virtual memory that pages of a GPU and pages of the host have
// in common. Its members are constant, so any thread may call it.
#pragma once

#include "device/cuda/context.hpp"
#include "device/device.hpp"

namespace gov::cuda {

// The smallest page of a GPU, or 0 if it has no virtual memory. Needs no context.
uint64_t granule_of(uint32_t ordinal);

uint32_t attribute_of(uint32_t ordinal, CUdevice_attribute attribute);
CUmemLocation location_of(uint32_t ordinal);
CUmemAllocationProp page_properties(CUmemLocation location, CUmemAllocationHandleType sharing);

// A subclass decides how each page is made.
class Pages : public PageSource {
public:
  [[nodiscard]] uint64_t granule() const override { return granule_; }
  [[nodiscard]] uint64_t total_bytes() const override { return total_bytes_; }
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

protected:
  Pages(const Context &context, uint64_t granule, uint64_t total_bytes)
      : context_(context), granule_(granule), total_bytes_(total_bytes) {}

  virtual std::optional<PageHandle> make(uint64_t size, CUmemAllocationHandleType sharing) = 0;
  // The host's place in a grant of access, if the host is to reach the pages.
  [[nodiscard]] virtual std::optional<CUmemLocation> host_location() const { return std::nullopt; }

  // Turns what cuMemCreate gave into a page, nothing if there was no room, or an exception.
  [[nodiscard]] std::optional<PageHandle> checked_page(Result result,
                                                       CUmemGenericAllocationHandle page) const;

  // Maps and opens one granule from `make_page` at an address of its own, and gives it all back.
  // Returns the status of the first failure, or GOV_OK.
  gov_status try_a_page(const PageMaker &make_page);

  const Context &context_;

private:
  uint64_t granule_;
  uint64_t total_bytes_;
};

} // namespace gov::cuda
