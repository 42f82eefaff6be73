// The steps of a remap, and its rollback. remap.hpp says which locks each step expects.
#include "arena/remap.hpp"

namespace gov {

// A gap with a page that will not unmap stays detached for good, so its addresses are never used.
Remap::~Remap() {
  while (Block *page = idle_pages_.pop()) {
    const std::scoped_lock lock(idle_.lock);
    heap_.put(idle_, page, 0);
  }
  while (Block *gap = gaps_.pop()) {
    const Segment &segment = heap_.addresses.segment_of(*gap);
    bool is_unmapped = true;
    segment.each_page_in(gap->range(), [&](Range place) {
      is_unmapped &=
          pages_.discard(*std::exchange(segment.page_at(place.begin), nullptr), place.begin);
      return true;
    });
    if (is_unmapped)
      heap_.addresses.put_hole(gap);
  }
}

uint64_t Remap::detach_idle_pages(uint64_t wanted, Range spared) {
  uint64_t bytes = 0;
  // Carving puts what it leaves at the head of a bin that is no larger, so the walk stays valid. It
  // may meet such a leftover again, which by then has no page to give.
  const auto take_from = [&](Span *span) {
    Block *block = as_block(span);
    if (bytes >= wanted || block->size < pages_.source.granule())
      return false;
    heap_.addresses.segment_of(*block).each_page_in(block->range(), [&](Range page) {
      if (page.overlaps(spared))
        return true;
      idle_.spares.reserve(2);
      Block *taken = heap_.addresses.carve(block, page, idle_.spares);
      idle_pages_.push(taken);
      ++page_count_;
      block = as_block(taken->above);
      return (bytes += page.size()) < wanted;
    });
    return true;
  };
  for (const SizeClass size_class : {large_blocks, small_blocks})
    idle_.free[size_class].each_from_largest(take_from);
  return bytes;
}

Block *Remap::detach_gap(Block *hole, Range gap) {
  idle_.spares.reserve(2);
  Block *taken = heap_.addresses.carve(hole, gap, idle_.spares);
  gaps_.push(taken);
  return taken;
}

// If a page will not leave a splice, it stays idle memory. If it will not leave its home, it is
// quarantined, and its block stays detached for good.
void Remap::lift_pages(SpliceTable &splices) {
  transaction.reserve(page_count_);
  while (Block *block = idle_pages_.front()) {
    Page *&page = heap_.addresses.segment_of(*block).page_at(block->start);
    splices.remove_page(*page);
    idle_pages_.pop();
    transaction.lift(*std::exchange(page, nullptr));
    heap_.addresses.put_hole(block);
  }
}

// Each page goes into the table before it is mapped, so that the rollback finds it.
bool Remap::fill_gaps(uint64_t page_size) {
  for (const Block &gap : gaps_) {
    for (uint64_t at = gap.start; at != gap.end();) {
      Page *page = transaction.next_page(gap.end() - at, page_size);
      heap_.addresses.segment_of(gap).page_at(at) = page;
      if (!page || !pages_.map(*page, at))
        return false;
      at += page->size;
    }
  }
  return true;
}

void Remap::publish() {
  while (Block *gap = gaps_.pop())
    heap_.put(idle_, gap, 0);
}

} // namespace gov
