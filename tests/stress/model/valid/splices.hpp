// Splices, against the pages that they map and the pieces that their blocks hold.
#pragma once

#include "census.hpp"

namespace gov::valid {

// The aliases tile both the place and the runs, and none outlives its page.
inline void check_aliases(const Arena &arena, const Splice &splice) {
  uint64_t address = splice.place.begin;
  size_t next = 0;
  for (const Range run : splice.runs) {
    for (uint64_t at = run.begin; at != run.end;) {
      REQUIRE(next < splice.aliases.size());
      const Splice::Alias &alias = splice.aliases[next++];
      REQUIRE(alias.address == address && alias.home.begin == at);
      const Page &page = arena.spaces_.of(at).page_at(at);
      if (alias.state == Splice::State::unmapped)
        REQUIRE(!splice.is_whole);
      else
        REQUIRE(page.size == alias.home.size() &&
                page.asleep == (alias.state == Splice::State::asleep));
      REQUIRE(arena.splices_.find(address) == splice.block);
      at = alias.home.end;
      address = alias.range().end;
    }
  }
  REQUIRE(address == splice.place.end && next == splice.aliases.size());
}

// Each byte of the block is mapped from the matching byte of its pieces.
inline void check_pieces(const Splice &splice, Census &census) {
  uint64_t address = splice.block->start;
  for (Block *piece = splice.pieces.front(); piece; piece = as_block(piece->link)) {
    REQUIRE(piece->is_piece && piece->back == splice.block && !piece->index && piece->id == 0);
    for (const Splice::Alias &alias : splice.aliases)
      if (alias.range().overlaps({address, address + piece->size}))
        REQUIRE(alias.state != Splice::State::unmapped &&
                alias.home.begin - alias.address == piece->start - address);
    census.add_placed(*piece);
    address += piece->size;
  }
  REQUIRE(address == splice.block->end());
  REQUIRE(splice.block->start >= splice.place.begin && address <= splice.place.end);
  census.add_tile(*splice.block);
}

inline void check_splices(const Arena &arena, Census &census) {
  uint64_t below = arena.splices_.range_.begin;
  for (const auto &splice : arena.splices_.all()) {
    REQUIRE(splice->place.begin >= below && splice->place.end <= arena.splices_.range_.end);
    below = splice->place.end;
    check_aliases(arena, *splice);
    if (splice->in_use)
      check_pieces(*splice, census);
    else
      REQUIRE(splice->pieces.empty() && splice->block->id == 0);
  }
}

inline bool has_second_addresses(Arena &arena) {
  const std::scoped_lock lock(arena.growth_mutex_);
  return !arena.splices_.all().empty();
}

inline void set_move_time(Arena &arena, bool has_time) {
  const std::scoped_lock lock(arena.growth_mutex_);
  arena.move_policy_.debt_ = has_time ? 0 : 2 * MovePolicy::deepest;
}

} // namespace gov::valid
