// How a transaction reuses the pages that it has lifted. It runs under the page set's mutex.
#include "pages/transaction.hpp"

namespace gov {

// Each failure takes one page off the list, so the loop ends.
PageTransaction::~PageTransaction() {
  while (!best_effort("releasing a page", [&] { release_lifted(); })) {
  }
}

Page &PageTransaction::take_lifted(std::vector<Page *>::iterator position) {
  Page &page = **position;
  lifted_.erase(position);
  return page;
}

void PageTransaction::release_lifted() {
  while (!lifted_.empty())
    credit_.regain(pages_.release(take_lifted(lifted_.end() - 1)));
}

void PageTransaction::lift(Page &page) {
  GOV_CHECK(page.mappings.size() == 1);
  const uint64_t address = page.mappings.front().address;
  AtScopeEnd give_up([&] { pages_.abandon(page, address); });
  pages_.unmap(page, address);
  give_up.dismiss();
  lifted_.insert(std::ranges::upper_bound(lifted_, page.size, {}, &Page::size), &page);
}

Page *PageTransaction::next_page(uint64_t room, uint64_t page_size) {
  // Where a copy cannot run from one page into the next, one page must fill the whole gap.
  const bool is_whole_gap = !pages_.source.joins_pages();
  if (is_whole_gap)
    release_lifted();
  const auto too_large = std::ranges::upper_bound(lifted_, room, {}, &Page::size);
  if (too_large != lifted_.begin()) {
    ++pages_moved_;
    return &take_lifted(too_large - 1);
  }
  const uint64_t size = is_whole_gap ? room : std::min(page_size, room);
  for (; credit_.bytes() < size && !lifted_.empty(); ++pages_moved_)
    credit_.regain(pages_.release(take_lifted(lifted_.begin())));
  if (credit_.bytes() < size)
    fail(GOV_ERROR_INTERNAL, "a page of %" PRIu64 " bytes was not charged for", size);
  Page *page = pages_.create(size, Page::Kind::ordinary, credit_);
  pages_created_ += page ? 1 : 0;
  return page;
}

} // namespace gov
