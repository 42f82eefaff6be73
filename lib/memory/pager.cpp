#include "memory/pager.hpp"

#include <algorithm>

namespace gov {

Pager::~Pager() {
  while (!succeeds([&] { release_all(); })) {
  }
}

void Pager::release(Page page) {
  AtScopeEnd quarantine([&] { account_.quarantine(page.size); });
  source_.release(page.handle, page.size);
  quarantine.dismiss();
  credit_.regain(page.size);
}

void Pager::release_all() {
  while (!in_hand_.empty()) {
    const Page page = in_hand_.back();
    in_hand_.pop_back();
    release(page);
  }
}

void Pager::lift(const Space &space, uint64_t address) {
  const Page page = std::exchange(space.page_at(address), {});
  if (page.asleep)
    return;
  AtScopeEnd quarantine([&] { account_.quarantine(page.size); });
  source_.unmap({address, address + page.size});
  quarantine.dismiss();
  in_hand_.insert(std::ranges::upper_bound(in_hand_, page.size, {}, &Page::size), page);
}

std::optional<Page> Pager::next_page(uint64_t room, uint64_t page_size) {
  const bool whole = !source_.joins_pages();
  if (whole)
    release_all();
  const auto too_large = std::ranges::upper_bound(in_hand_, room, {}, &Page::size);
  if (too_large != in_hand_.begin()) {
    const Page page = *(too_large - 1);
    in_hand_.erase(too_large - 1);
    ++pages_moved_;
    return page;
  }
  const uint64_t size = whole ? room : std::min(page_size, room);
  while (credit_.bytes() < size && !in_hand_.empty()) {
    const Page larger = in_hand_.front();
    in_hand_.erase(in_hand_.begin());
    release(larger);
    ++pages_moved_;
  }
  if (credit_.bytes() < size)
    fail(GOV_ERROR_INTERNAL, "a page of %" PRIu64 " bytes was not charged for", size);
  const std::optional<PageHandle> handle = source_.create(size);
  if (!handle)
    return std::nullopt;
  credit_.spend(size);
  ++pages_made_;
  return Page{*handle, size};
}

bool Pager::fill(const Space &space, Range gap, uint64_t page_size) {
  while (gap.size() != 0) {
    const std::optional<Page> page = next_page(gap.size(), page_size);
    if (!page)
      return false;
    const Range place{gap.begin, gap.begin + page->size};
    AtScopeEnd drop([&] { succeeds([&] { release(*page); }); });
    if (!unless_full([&] { source_.map(place, page->handle); }))
      return false;
    drop.dismiss();
    space.page_at(place.begin) = *page;
    if (!unless_full([&] { source_.grant_access(place, access_); }))
      return false;
    gap.begin = place.end;
  }
  return true;
}

bool Pager::clear(const Space &space, Range range) noexcept {
  bool unmapped = true;
  for (Range place; (place = space.first_page_in(range)).size() != 0; range.begin = place.end) {
    const Page page = std::exchange(space.page_at(place.begin), {});
    if (page.asleep)
      continue;
    if (succeeds([&] { source_.unmap(place); })) {
      succeeds([&] { release(page); });
    } else {
      account_.quarantine(page.size);
      unmapped = false;
    }
  }
  return unmapped;
}

} // namespace gov
