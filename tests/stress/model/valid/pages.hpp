// The arena's page tables and the regions' extents, against holes and committed bytes.
#pragma once

#include "census.hpp"

namespace gov::valid {

// A hole can be most of a reservation, so only its ends are looked at. A page further in would be
// missing from the sum.
inline void check_no_pages(const Space &space, Range range) {
  const uint64_t granule = space.granule_;
  REQUIRE(range.begin % granule == 0 && range.end % granule == 0);
  for (uint64_t offset = 0; offset < std::min(range.size(), 16 * granule); offset += granule) {
    REQUIRE(space.page_at(range.begin + offset).size == 0);
    REQUIRE(space.page_at(range.end - granule - offset).size == 0);
  }
}

// Pages tile the range. Adds those that have memory.
inline void check_mapped(const Space &space, Range range, bool asleep, std::vector<Page> &pages) {
  for (uint64_t at = range.begin; at < range.end;) {
    const Page &page = space.page_at(at);
    REQUIRE(page.size != 0 && page.size % space.granule_ == 0 && at + page.size <= range.end);
    REQUIRE(page.asleep == asleep);
    check_no_pages(space, {at + space.granule_, at + page.size});
    if (!page.asleep)
      pages.push_back(page);
    at += page.size;
  }
}

// Gives the bytes that the arena has committed.
inline uint64_t check_arena_pages(const Arena &arena, bool asleep) {
  REQUIRE(arena.pages_in_hand_.empty() && arena.frozen_ == asleep);

  std::vector<Page> pages;
  for (const auto &space : arena.spaces_) {
    if (!space)
      continue;
    uint64_t mapped_from = space->range().begin;
    for (const Block *block = as_block(space->map_.lowest()); block;
         block = as_block(block->above)) {
      if (block->index != &space->holes)
        continue;
      check_mapped(*space, {mapped_from, block->start}, asleep, pages);
      check_no_pages(*space, block->range());
      mapped_from = block->end();
    }
    check_mapped(*space, {mapped_from, space->range().end}, asleep, pages);
  }
  uint64_t bytes = 0;
  std::sort(pages.data(), pages.data() + pages.size(),
            [](const Page &a, const Page &b) { return a.handle < b.handle; });
  for (size_t i = 0; i < pages.size(); ++i) {
    REQUIRE(i == 0 || pages[i].handle != pages[i - 1].handle);
    bytes += pages[i].size;
  }
  return bytes;
}

inline void check_pages(const Provider &provider) {
  uint64_t committed = check_arena_pages(provider.arena_, provider.is_asleep());
  for (const auto &[address, region] : provider.regions_.by_address_) {
    const Extent &extent = region->extent_;
    REQUIRE(extent.mapped_ == (provider.is_asleep() ? 0 : extent.size()));
    const size_t needed = region->pages_for(region->buffer_.bytes);
    REQUIRE(region->older_ ? extent.size() >= needed : extent.size() == needed);
    committed += extent.mapped_bytes();
  }
  REQUIRE(provider.account_.used() == committed + provider.account_.quarantined());
}

} // namespace gov::valid
