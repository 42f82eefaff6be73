// One reservation of addresses, tiled by blocks, for one size class.
//
// Callers hold the lock of every index that they name, and have reserved two spare records.
#pragma once

#include "memory/block_pool.hpp"
#include "range/span_map.hpp"

#include <memory>

namespace gov {

// What a request needs of a space.
struct Shape {
  // Frameworks ask for this alignment. Their sizes are rounded to it as well, so that their blocks
  // lie side by side with no slivers, and each is aligned for the next request.
  static constexpr uint64_t framework_align = 512;

  Shape(uint64_t bytes, uint64_t alignment)
      : size(round_up(std::max<uint64_t>(bytes, 1),
                      alignment == framework_align ? framework_align : placement_step)),
        align(std::max(alignment, placement_step)),
        size_class(padded() < smallest_large_block ? small_blocks : large_blocks) {}

  // Any free block of this size can serve it.
  [[nodiscard]] uint64_t padded() const { return size + align - placement_step; }
  [[nodiscard]] bool is_aligned(uint64_t start) const { return (start & (align - 1)) == 0; }

  // The best fit in an index, or null.
  [[nodiscard]] Block *fit_in(const FreeIndex &index) const {
    Span *span = index.find(size);
    return as_block(!span || is_aligned(span->start) ? span : index.find(padded()));
  }

  [[nodiscard]] Range at(uint64_t start) const {
    return {round_up(start, align), round_up(start, align) + size};
  }

  uint64_t size;
  uint64_t align;
  SizeClass size_class;
};

// Free blocks of one size class: a lane's, the idle ones, or holes.
//
// A merged block must keep the later stamp. If a busy stream merged every free with its neighbours,
// the result would always be pending, and nobody else could ever have it. So once somebody is
// waiting for a free, it is no longer merged with later ones. The boundary that stays is called a
// seam.
struct FreeBlocks : FreeIndex {
  // Memory that was idle has the stamp 0, and merges with anything.
  [[nodiscard]] bool may_merge(Epoch a, Epoch b) const {
    return std::min(a, b) - 1 >= awaited || a == b;
  }

  Epoch awaited = 0;
  bool may_have_seams = false;
};

// Physical memory. The table has an entry at the first granule of each mapped page.
struct Page {
  PageHandle handle{};
  uint64_t size = 0;
  bool asleep = false; // it has its place, but no memory and no charge
};

class Space : Immovable {
public:
  // Takes over `range`, a reservation of `source`, and makes it one hole.
  Space(PageSource &source, Range range, SizeClass size_class, Block *whole)
      : map_(range, size_class == small_blocks ? small_cell_bits : large_cell_bits, whole),
        pages_(range.size() / source.granule()), granule_(source.granule()) {
    whole->size_class = size_class;
    whole->stamp = 0;
    insert(holes, whole);
  }

  [[nodiscard]] Range range() const { return map_.range(); }
  [[nodiscard]] Block *find(uint64_t address) const { return as_block(map_.find(address)); }

  // Under the arena's growth mutex.
  [[nodiscard]] Page &page_at(uint64_t address) const {
    return pages_[(address - range().begin) / granule_];
  }

  // The first page that lies wholly inside `range`, or an empty range.
  [[nodiscard]] Range first_page_in(Range range) const {
    for (uint64_t at = round_up(range.begin, granule_); at < range.end; at += granule_)
      if (const uint64_t size = page_at(at).size; size != 0)
        return at + size <= range.end ? Range{at, at + size} : Range{};
    return {};
  }

  // The page under a mapped address.
  [[nodiscard]] Range page_under(uint64_t address) const {
    uint64_t at = round_down(address, granule_);
    while (page_at(at).size == 0)
      at -= granule_;
    return {at, at + page_at(at).size};
  }

  // Calls visit(range, page) for each page, under the arena's growth mutex.
  template <class Visit>
  void each_page(Visit visit) const {
    for (Range rest = range(); (rest = first_page_in({rest.begin, range().end})).size() != 0;
         rest.begin = rest.end)
      visit(rest, page_at(rest.begin));
  }

  // Takes `wanted` out of a free block or a hole. The rest stays where it was.
  Block *carve(Block *block, Range wanted, Spares &spares) {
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

  // Puts a held block into an index, merged with the neighbours there that it may merge with.
  Block *put(FreeBlocks &index, Block *block, Epoch stamp, Spares &spares) {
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

  // Both are held, and adjacent.
  void join(Block *lower, Block *upper, Spares &spares) {
    lower->stamp = std::max(lower->stamp, upper->stamp);
    map_.merge(lower, upper);
    spares.give(upper);
  }

  static void remove(FreeIndex &index, Block *block) {
    index.remove(block);
    block->index = nullptr;
  }

  FreeBlocks holes; // under the idle lane's lock

private:
  static constexpr unsigned small_cell_bits = 15;
  static constexpr unsigned large_cell_bits = 21;

  static void insert(FreeIndex &index, Block *block) {
    index.insert(block);
    block->index = &index;
  }

  Block *split(Block *lower, uint64_t at, Spares &spares) {
    Block *upper = spares.take();
    upper->stamp = lower->stamp;
    upper->size_class = lower->size_class;
    map_.split(lower, at - lower->start, upper);
    return upper;
  }

  SpanMap map_;
  SparseArray<Page> pages_;
  uint64_t granule_;
};

struct Spaces : std::array<std::unique_ptr<Space>, size_classes> {
  // For an address that is in one of them.
  [[nodiscard]] SizeClass class_of(uint64_t address) const {
    return (*this)[large_blocks]->range().contains(address) ? large_blocks : small_blocks;
  }
  [[nodiscard]] Space &of(uint64_t address) const { return *(*this)[class_of(address)]; }
};

} // namespace gov
