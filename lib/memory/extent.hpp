// The pages of a region: a reservation that is mapped from its start, in pages of one size. A page
// can be in several extents, and has memory and a charge while any of them maps it.
//
// One lock of the caller's guards all extents that could share a page.
#pragma once

#include "budget/account.hpp"
#include "device/device.hpp"

#include <functional>

namespace gov {

struct SharedPage {
  enum class Kind : uint8_t { ordinary, exportable, imported };

  Kind kind = Kind::ordinary;
  gov_tag tag = 0;
  std::optional<PageHandle> handle;
  uint32_t mappings = 0;
  uint64_t saved_at = 0; // where its contents are during a sleep, or 0
};

class Extent : Immovable {
public:
  using Filled = std::function<void(Range, const SharedPage &)>;

  Extent(PageSource &source, Account &account, uint64_t capacity, uint64_t page_bytes);
  ~Extent();

  [[nodiscard]] Range range() const { return range_; }
  [[nodiscard]] uint64_t page_bytes() const { return page_bytes_; }
  [[nodiscard]] size_t size() const { return pages_.size(); }
  [[nodiscard]] uint64_t mapped_bytes() const { return mapped_ * page_bytes_; }
  [[nodiscard]] SharedPage &page(size_t index) const { return *pages_[index]; }
  [[nodiscard]] bool is_shared(size_t index) const { return pages_[index].use_count() > 1; }
  // The addresses of the pages from `first` up to `end`.
  [[nodiscard]] Range place(size_t first, size_t end) const {
    return {range_.begin + first * page_bytes_, range_.begin + end * page_bytes_};
  }

  // These add pages, for map() to map.
  void append(size_t count, const SharedPage &like);
  void append_from(const Extent &other, size_t count);
  void append_imported(int descriptor, gov_tag tag);

  // Maps the pages that are not yet, and calls `filled` for those that get new memory. False if the
  // device has no room; then, and after a throw, some may be mapped.
  bool map(Credit &credit, Access access, const Filled &filled = {});
  // The first `read_only` pages are that from now on.
  void grant(Access access, size_t read_only);

  // Unmaps from the end, and stops at a page that will not go.
  void vacate() noexcept;
  // Drops the pages after the first `count`. One that will not go is quarantined.
  void truncate(size_t count) noexcept;

private:
  bool unmap_last() noexcept;
  void release_if_unmapped(SharedPage &page) noexcept;

  PageSource &source_;
  Account &account_;
  uint64_t page_bytes_;
  Range range_;
  std::vector<std::shared_ptr<SharedPage>> pages_;
  size_t mapped_ = 0;
  size_t stuck_ = 0; // a place below this may still have a page that would not unmap
};

} // namespace gov
