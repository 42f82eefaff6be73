// Span maps, free indexes and stashes.
#pragma once

#include "census.hpp"

#include <cstring>

namespace gov::valid {

// The spans tile the range, and neighbours in one index are merged unless it knows of a seam.
inline void check_spans(const Space &space, SizeClass size_class, Census &census) {
  const SpanMap &map = space.map_;
  const Block *below = nullptr;
  uint64_t at = map.range().begin;
  for (const Block *block = as_block(map.lowest()); block; block = as_block(block->above)) {
    REQUIRE(block->start == at && block->below == below);
    REQUIRE(block->size != 0 && block->size % placement_step == 0);
    REQUIRE(block->size_class == size_class);
    const size_t cell = map.cell(at);
    if (!below || map.cell(below->start) != cell)
      REQUIRE(map.first_in_cell_[cell] == block);
    at += block->size;
    REQUIRE(at <= map.range().end);
    if (cell + 1 < map.cell(at))
      REQUIRE(map.first_in_cell_[cell + 1] == nullptr);
    if (const FreeIndex *index = block->index; index && below)
      REQUIRE(below->index != index || static_cast<const FreeBlocks *>(index)->may_have_seams);
    census.add_tile(*block);
    below = block;
  }
  REQUIRE(at == map.range().end);
}

// Gives the bin's bytes.
inline uint64_t check_bin(const FreeIndex &index, unsigned bin, SizeClass size_class, Epoch newest,
                          Census &census) {
  uint64_t bytes = 0;
  const Span *back = nullptr;
  for (Span *span = index.heads_[bin]; span; back = std::exchange(span, span->link)) {
    const Block &block = *as_block(span);
    REQUIRE(block.back == back && FreeIndex::bin_of(block.size) == bin);
    REQUIRE(block.index == &index && block.size_class == size_class);
    REQUIRE(block.id == 0 && block.holds.empty());
    REQUIRE(block.stamp <= newest);
    census.add_placed(block);
    bytes += block.size;
  }
  return bytes;
}

inline void check_index(const FreeIndex &index, SizeClass size_class, Epoch newest,
                        Census &census) {
  static constexpr Span *no_heads[64] = {};
  uint64_t bytes = 0;
  for (unsigned word = 0; word < FreeIndex::word_count; ++word) {
    const uint64_t bits = index.filled_[word];
    Span *const *heads = &index.heads_[size_t{word} * 64];
    REQUIRE((index.filled_words_ >> word & 1) == (bits != 0));
    if (bits == 0 && std::memcmp(heads, no_heads, sizeof no_heads) == 0)
      continue;
    for (unsigned bit = 0; bit < 64; ++bit) {
      REQUIRE((bits >> bit & 1) == (heads[bit] != nullptr));
      if (heads[bit])
        bytes += check_bin(index, word * 64 + bit, size_class, newest, census);
    }
  }
  REQUIRE(index.bytes() == bytes);
}

inline void check_stash(const QuickList &stash, Epoch newest, Census &census) {
  uint64_t bytes = 0;
  uint64_t size = 0;
  for (Span *top : stash.bins_) {
    size += placement_step;
    for (Span *span = top; span; span = span->link) {
      const Block &block = *as_block(span);
      REQUIRE(block.size == size && block.stamp <= newest);
      REQUIRE(block.index == nullptr && block.id == 0 && block.holds.empty());
      census.add_placed(block);
      bytes += size;
      REQUIRE(bytes < QuickList::most_bytes + QuickList::largest_block);
    }
  }
  REQUIRE(stash.bytes() == bytes);
}

inline void check_placement(Provider &provider, Census &census) {
  for (const SizeClass size_class : {small_blocks, large_blocks}) {
    if (const Space *space = provider.arena_.spaces_[size_class].get()) {
      check_spans(*space, size_class, census);
      check_index(space->holes, size_class, 0, census);
    }
  }
  each_lane(provider, [&](const Lane &lane) {
    // A wait for the lane's newest stamp must cover all of its frees.
    const Epoch newest = std::max<Epoch>(lane.newest_stamp, lane.timeline.completed());
    for (const SizeClass size_class : {small_blocks, large_blocks})
      check_index(lane.free[size_class], size_class, newest, census);
    check_stash(lane.stash, newest, census);
  });
}

} // namespace gov::valid
