#include "memory/remap.hpp"

namespace gov {

Arena::Remap::~Remap() {
  while (Block *page = pages_.pop()) {
    const std::scoped_lock lock(arena_.idle_.lock);
    arena_.put_idle(page);
  }
  while (Block *gap = gaps_.pop())
    if (pager_.clear(space_of(gap), gap->range()))
      make_hole(gap);
}

void Arena::Remap::make_hole(Block *block) {
  const std::scoped_lock lock(arena_.idle_.lock);
  space_of(block).put(space_of(block).holes, block, 0, arena_.idle_.spares);
}

uint64_t Arena::Remap::claim_idle_pages(uint64_t wanted, Range spared) {
  Lane &idle = arena_.idle_;
  const uint64_t granule = arena_.source_.granule();
  uint64_t claimed = 0;
  // Carving puts what it leaves at the head of a bin no larger, so the walk stays valid. It may
  // meet such a leftover again, which by then has no page to give.
  const auto claim_from = [&](Span *span) {
    Block *block = as_block(span);
    if (claimed >= wanted || block->size < granule)
      return false;
    Space &space = space_of(block);
    const uint64_t end = block->end();
    for (Range page{block->start, block->start}; claimed < wanted && page.end < end;) {
      page = space.first_page_in({page.end, end});
      if (page.size() == 0)
        break;
      if (page.overlaps(spared))
        continue;
      idle.spares.reserve(2);
      Block *taken = space.carve(block, page, idle.spares);
      pages_.push(taken);
      ++page_count_;
      claimed += page.size();
      block = as_block(taken->above);
    }
    return true;
  };
  for (const SizeClass size_class : {large_blocks, small_blocks})
    idle.free[size_class].each_from_largest(claim_from);
  return claimed;
}

Block *Arena::Remap::claim_gap(Block *hole, Range gap) {
  arena_.idle_.spares.reserve(2);
  Block *claimed = space_of(hole).carve(hole, gap, arena_.idle_.spares);
  gaps_.push(claimed);
  return claimed;
}

// A page that will not unmap keeps its block held for good.
void Arena::Remap::lift_pages() {
  pager_.reserve(page_count_);
  while (Block *page = pages_.front()) {
    arena_.splices_.forget(page->range());
    pages_.pop();
    pager_.lift(space_of(page), page->start);
    make_hole(page);
  }
}

bool Arena::Remap::fill_gaps(uint64_t page_size) {
  for (Block *gap = gaps_.front(); gap; gap = as_block(gap->link))
    if (!pager_.fill(space_of(gap), gap->range(), page_size))
      return false;
  return true;
}

void Arena::Remap::publish() {
  while (Block *gap = gaps_.pop())
    arena_.put_idle(gap);
  arena_.move_policy_.note_new_pages(pager_.pages_made());
  arena_.note_moves(pager_.pages_moved());
  arena_.account_.note_peak();
}

} // namespace gov
