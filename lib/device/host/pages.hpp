// The host device's pages are ranges of one sparse memory file. A page can therefore move between
// addresses with its contents, and takes RAM only where it has been touched. It is thread-safe.
#pragma once

#include "device/device.hpp"
#include "os/host_memory.hpp"

namespace gov::host {

class Pages final : public PageSource {
public:
  // This is a GPU's granule, so that a workload has the same footprint on both.
  static constexpr uint64_t granule_bytes = 2 * MiB;

  [[nodiscard]] uint64_t granule() const override { return granule_bytes; }
  [[nodiscard]] uint64_t total_bytes() const override;
  uint64_t free_bytes() override { return host_memory::free_bytes(); }
  std::optional<uint64_t> reserve(uint64_t size) override;
  std::optional<PageHandle> create(uint64_t size) override;
  void unreserve(Range range) noexcept override;
  void release(PageHandle page, uint64_t size) override;
  void map(Range range, PageHandle page) override;
  void grant_access(Range range, Access access) override;
  std::optional<PageHandle> create_exportable(uint64_t size) override;
  Descriptor export_page(PageHandle page) override;
  PageHandle import_page(int descriptor, uint64_t size) override;
  [[nodiscard]] bool can_spare_exportable() const override;
  void unmap(Range range) override;

private:
  PageHandle page_in(Descriptor file);

  std::atomic<uint64_t> own_files_{0}; // pages that each hold a descriptor
  Mutex mutex_{Rank::device_leaf};
  Descriptor file_;         // made for the first page, and read with no lock by whoever has one
  uint64_t file_bytes_ = 0; // offsets are never reused: a released page is a hole in the file
};

} // namespace gov::host
