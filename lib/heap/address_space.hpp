// The arena's addresses. They come in segments: reservations that each serve one size class, and
// are tiled by blocks with no gap. Usually each class has just one. Further ones are reserved when
// addresses are scarce or a limit is raised, and are given back when they are empty again.
//
// Segments come and go under the arena's mutex and the idle cache's lock, so either is enough to
// look one up. The first of each class never goes, and can be found with no lock. The table of
// pages is under the arena's mutex. To split or merge blocks, the caller holds the lock of each
// index that it names, and has reserved two spare records.
#pragma once

#include "heap/cache.hpp"
#include "pages/page_set.hpp"
#include "range/span_map.hpp"

namespace gov {

class Segment : Immovable {
public:
  // `whole` becomes its only block.
  Segment(Range range, uint64_t granule, Block *whole)
      : size_class(whole->size_class),
        spans(range, size_class == small_blocks ? policy::small_cell_bits : policy::large_cell_bits,
              whole),
        pages_(range.size() / granule), granule_(granule) {}

  [[nodiscard]] Block *find(uint64_t address) const { return as_block(spans.find(address)); }

  // The table has an entry at the first granule of each page, and null at the others.
  [[nodiscard]] Page *&page_at(uint64_t address) const {
    return pages_[(address - spans.range().begin) / granule_];
  }

  // The addresses of the page under a mapped address.
  [[nodiscard]] Range page_under(uint64_t address) const {
    uint64_t at = round_down(address, granule_);
    while (!page_at(at))
      at -= granule_;
    return page_at(at)->at(at);
  }

  // Calls visit(addresses) for each page that lies wholly inside `range`, until it returns false.
  template <class Visit>
  void each_page_in(Range range, Visit visit) const {
    for (uint64_t at = round_up(range.begin, granule_); at < range.end;) {
      const Page *page = page_at(at);
      const Range place = page ? page->at(at) : Range{at, at + granule_};
      if (page && place.end <= range.end && !visit(place))
        return;
      at = place.end;
    }
  }

  // Returns how many mappings of pages it has.
  size_t validate(const FreeIndex &holes, Census &census) const;

  const SizeClass size_class;
  SpanMap spans;

private:
  SparseArray<Page *> pages_;
  uint64_t granule_;
};

class AddressSpace : Immovable {
public:
  AddressSpace(PageSource &source, Cache &idle) : source_(source), idle_(idle) {}
  // Every page has been unmapped, as far as that was possible.
  ~AddressSpace();

  // These three hold the arena's mutex, and no spin lock.
  // Adds a segment of at least `needed` bytes. Returns false if no such addresses can be had.
  bool extend(SizeClass size_class, uint64_t needed, uint64_t limit);
  void release_empty_segments() noexcept;
  [[nodiscard]] uint64_t reserved_bytes(SizeClass size_class) const {
    return reserved_[size_class];
  }

  [[nodiscard]] Segment &segment_of(const Block &block) const { return *segments_[block.segment]; }
  // The segment that has an address, or null. With `only_first` it needs no lock.
  [[nodiscard]] Segment *segment_at(uint64_t address, bool only_first = false) const;
  // Whether any segment has an address. It takes the idle cache's lock if it has to.
  [[nodiscard]] bool covers(uint64_t address) const;

  // Visits the blocks of a size class that have pages, until `visit` returns false. Every cache is
  // locked.
  template <class Visit>
  bool each_block(SizeClass size_class, Visit visit) const {
    for (size_t slot = 0; slot < slots_used_; ++slot) {
      const Segment *segment = segments_[slot];
      if (!segment || segment->size_class != size_class)
        continue;
      for (Block *block = as_block(segment->spans.lowest()); block; block = as_block(block->above))
        if (block->index != &holes[size_class] && !visit(std::as_const(*block)))
          return false;
    }
    return true;
  }

  // Detaches `wanted` from a free block or a hole. The rest stays in its index.
  Block *carve(Block *block, Range wanted, SpareRecords &spares) {
    GOV_CHECK(block->start <= wanted.begin && wanted.end <= block->end());
    FreeIndex &index = *block->index;
    remove(index, block);
    if (wanted.begin != block->start) [[unlikely]] {
      Block *lead = std::exchange(block, split(block, wanted.begin, spares));
      insert(index, lead);
    }
    if (wanted.end != block->end())
      insert(index, split(block, wanted.end, spares));
    return block;
  }

  // Puts a detached block into an index, merged with the neighbours there that it may merge with.
  Block *put(FreeBlocks &index, Block *block, Epoch stamp, SpareRecords &spares) {
    GOV_CHECK(!block->index && block->id == 0 && !block->splice);
    const auto merges_with = [&](const Block *next) {
      if (!next || next->index != &index)
        return false;
      if (index.may_merge(next->stamp, block->stamp)) [[likely]]
        return true;
      index.may_have_seams = true;
      return false;
    };
    block->stamp = stamp;
    if (Block *above = as_block(block->above); merges_with(above)) {
      remove(index, above);
      join(block, above, spares);
    }
    if (Block *below = as_block(block->below); merges_with(below)) {
      remove(index, below);
      join(below, block, spares);
      block = below;
    }
    insert(index, block);
    return block;
  }

  // Makes a detached block with no pages a hole. It takes the idle cache's lock.
  void put_hole(Block *block) {
    const std::scoped_lock lock(idle_.lock);
    put(holes[block->size_class], block, 0, idle_.spares);
  }

  // Both blocks are detached, and are neighbours.
  void join(Block *lower, Block *upper, SpareRecords &spares) {
    lower->stamp = std::max(lower->stamp, upper->stamp);
    segment_of(*lower).spans.merge(lower, upper);
    spares.give(upper);
  }

  static void remove(FreeIndex &index, Block *block) {
    GOV_CHECK(block->index == &index);
    index.remove(block);
    block->index = nullptr;
  }

  // Returns how many mappings of pages it has.
  size_t validate(Census &census) const;

  // The addresses that have no pages, for each size class.
  std::array<FreeBlocks, spliced_blocks + 1> holes;

private:
  static void insert(FreeIndex &index, Block *block) {
    index.insert(block);
    block->index = &index;
  }

  Block *split(Block *lower, uint64_t at, SpareRecords &spares) {
    Block *upper = spares.take();
    upper->stamp = lower->stamp;
    upper->size_class = lower->size_class;
    upper->segment = lower->segment;
    segment_of(*lower).spans.split(lower, at - lower->start, upper);
    return upper;
  }

  bool can_reserve(uint64_t size);
  std::optional<Range> reserve(SizeClass size_class, uint64_t needed, uint64_t limit);

  // The first segment of each size class has the slot of that number.
  std::array<Peekable<Segment *>, UINT8_MAX + 1> segments_;
  Peekable<size_t> slots_used_ = holes.size();
  std::array<uint64_t, spliced_blocks + 1> reserved_{};
  std::optional<bool> is_plentiful_;
  PageSource &source_;
  Cache &idle_;
};

} // namespace gov
