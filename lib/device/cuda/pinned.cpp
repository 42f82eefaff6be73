#include "device/cuda/pinned.hpp"

#include "base/host_memory.hpp"
#include "device/cuda/pages.hpp"

#include <sys/mman.h>

namespace gov::cuda {
namespace {

constexpr uint64_t huge_page = 2 * MiB;

// A page is made when it is mapped, so its handle means nothing.
class RegisteredPages final : public PageSource {
public:
  explicit RegisteredPages(const Context &context) : context_(context) {}

  [[nodiscard]] uint64_t granule() const override { return huge_page; }
  [[nodiscard]] uint64_t total_bytes() const override { return host_memory::machine_bytes(); }
  uint64_t free_bytes() override { return host_memory::free_bytes(); }
  [[nodiscard]] bool joins_pages() const override { return false; }

  std::optional<uint64_t> reserve(uint64_t size) override {
    return host_memory::reserve(size, huge_page);
  }
  void unreserve(Range range) noexcept override { host_memory::unreserve(range); }
  std::optional<PageHandle> create(uint64_t /*size*/) override { return PageHandle{}; }
  void release(PageHandle /*page*/, uint64_t /*size*/) override {}
  void grant_access(Range /*range*/, Access /*access*/) override {}

  // Touching huge pages first leaves the driver, which holds up launches, a tenth of the work.
  void map(Range range, PageHandle /*page*/) override {
    void *start = as_pointer(range.begin);
    if (mprotect(start, range.size(), PROT_READ | PROT_WRITE) != 0)
      fail_system(GOV_ERROR_OUT_OF_MEMORY, "mapping host memory to pin");
    AtScopeEnd undo([&] { succeeds([&] { host_memory::vacate(range); }); });
    madvise(start, range.size(), MADV_HUGEPAGE);
    madvise(start, range.size(), MADV_DONTFORK);
    for (uint64_t at = range.begin; at < range.end; at += 4 * KiB)
      *as_pointer<volatile char>(at) = 0;
    const Context::Current current(context_);
    const Context::Relaxed relaxed(context_);
    context_.check(
        "cuMemHostRegister",
        context_.api.MemHostRegister(start, range.size(),
                                     CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_PORTABLE));
    undo.dismiss();
  }

  void unmap(Range range) override {
    const Context::Current current(context_);
    const Context::Relaxed relaxed(context_);
    context_.check("cuMemHostUnregister", context_.api.MemHostUnregister(as_pointer(range.begin)));
    host_memory::vacate(range);
  }

private:
  const Context &context_;
};

CUmemLocation nearest_host_node(const Context &context) {
  constexpr int host_numa_location = 3; // these two are missing from CUDA 12.0's header
  constexpr int host_numa_id = 134;
  CUmemLocation location{};
  location.type = static_cast<CUmemLocationType>(host_numa_location);
  if (context.api.DeviceGetAttribute(&location.id, static_cast<CUdevice_attribute>(host_numa_id),
                                     static_cast<CUdevice>(context.ordinal)) != CUDA_SUCCESS ||
      location.id < 0)
    location.id = 0;
  return location;
}

// Only the newest drivers have an attribute that says so.
bool can_map_a_page(PageSource &source) {
  const uint64_t size = source.granule();
  const std::optional<uint64_t> start = source.reserve(size);
  if (!start)
    return false;
  const Range range{*start, *start + size};
  const AtScopeEnd unreserve([&] { source.unreserve(range); });
  const std::optional<PageHandle> page = source.commit(range);
  if (page) {
    source.unmap(range);
    source.release(*page, size);
  }
  return page.has_value();
}

} // namespace

std::unique_ptr<PageSource> make_pinned_pages(const Context &context, uint64_t device_granule) {
  if (context.api.version >= 12020 && device_granule != 0) {
    auto pages = std::make_unique<Pages>(context, nearest_host_node(context), device_granule,
                                         host_memory::machine_bytes());
    if (bool works = false; succeeds([&] { works = can_map_a_page(*pages); }) && works)
      return pages;
  }
  return std::make_unique<RegisteredPages>(context);
}

} // namespace gov::cuda
