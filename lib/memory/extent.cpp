#include "memory/extent.hpp"

namespace gov {

Extent::Extent(PageSource &source, Account &account, uint64_t capacity, uint64_t page_bytes)
    : source_(source), account_(account), page_bytes_(page_bytes) {
  const std::optional<uint64_t> start = source.reserve(capacity);
  if (!start)
    fail(GOV_ERROR_OUT_OF_ADDRESS_SPACE,
         "%" PRIu64 " bytes of address space cannot be reserved; ask for a smaller capacity",
         capacity);
  range_ = {*start, *start + capacity};
}

Extent::~Extent() {
  truncate(0);
  source_.unreserve(range_);
}

void Extent::append(size_t count, const SharedPage &like) {
  for (; count != 0; --count)
    pages_.push_back(std::make_shared<SharedPage>(like));
}

void Extent::append_from(const Extent &other, size_t count) {
  const auto shared = std::span(other.pages_).first(count);
  pages_.insert(pages_.end(), shared.begin(), shared.end());
}

void Extent::append_imported(int descriptor, gov_tag tag) {
  append(1, {SharedPage::Kind::imported, tag, std::nullopt});
  pages_.back()->handle = source_.import_page(descriptor, page_bytes_);
}

bool Extent::map(Credit &credit, Access access, const Filled &filled) {
  while (mapped_ < pages_.size()) {
    SharedPage &next = page(mapped_);
    const Range at = place(mapped_, mapped_ + 1);
    const bool fresh = !next.handle;
    if (fresh) {
      next.handle = next.kind == SharedPage::Kind::exportable
                        ? source_.create_exportable(page_bytes_)
                        : source_.create(page_bytes_);
    }
    if (!next.handle)
      return false;
    credit.spend(fresh ? page_bytes_ : 0);
    const AtScopeEnd drop([&] { release_if_unmapped(next); });
    if (mapped_ < stuck_)
      succeeds([&] { source_.unmap(at); });
    if (!unless_full([&] { source_.map(at, *next.handle); }))
      return false;
    ++next.mappings;
    ++mapped_;
    if (!unless_full([&] { source_.grant_access(at, access); }))
      return false;
    if (fresh && filled)
      filled(at, next);
  }
  return true;
}

void Extent::grant(Access access, size_t read_only) {
  for (size_t index = 0; index < mapped_; ++index) {
    access.read_only = index < read_only;
    source_.grant_access(place(index, index + 1), access);
  }
}

void Extent::release_if_unmapped(SharedPage &page) noexcept {
  if (page.mappings != 0 || !page.handle)
    return;
  const PageHandle handle = *page.handle;
  page.handle.reset();
  const uint64_t charge = page.kind == SharedPage::Kind::imported ? 0 : page_bytes_;
  if (succeeds([&] { source_.release(handle, page_bytes_); }))
    account_.refund(charge);
  else
    account_.quarantine(charge);
}

bool Extent::unmap_last() noexcept {
  if (!succeeds([&] { source_.unmap(place(mapped_ - 1, mapped_)); }))
    return false;
  SharedPage &last = page(--mapped_);
  --last.mappings;
  release_if_unmapped(last);
  return true;
}

void Extent::vacate() noexcept {
  while (mapped_ != 0 && unmap_last()) {
  }
}

void Extent::truncate(size_t count) noexcept {
  for (; pages_.size() > count; pages_.pop_back()) {
    if (mapped_ < pages_.size()) {
      release_if_unmapped(*pages_.back());
    } else if (!unmap_last()) {
      stuck_ = std::max(stuck_, mapped_--);
      account_.quarantine(pages_.back()->kind == SharedPage::Kind::imported ? 0 : page_bytes_);
    }
  }
}

} // namespace gov
