// A problem is the caller's items, reduced to what the solvers need. It never changes once made.
//
// The solvers count time in sections. A section is a stretch in which a set of items is live
// together, and no item could be added to that set. Two items overlap in time exactly if they share
// a section, and there are never more sections than items.
#pragma once

#include <gov/layout.h>

#include <cstdint>
#include <span>
#include <vector>

namespace gov::layout {

// A piece is an item that takes room. It is live in the sections from `begin` up to `end`.
struct Piece {
  uint64_t bytes; // not 0, and padded to the smallest alignment of any piece
  uint64_t align;
  uint32_t begin;
  uint32_t end;
  uint32_t item; // its index among the caller's

  [[nodiscard]] uint32_t length() const { return end - begin; }
};

// A part is a set of pieces that overlap in time with none outside it, so it is packed by itself.
struct Part {
  std::vector<Piece> pieces; // by `begin`
  uint32_t sections = 0;
};

// A packing gives the offset of each of a part's pieces, and the top of the highest.
struct Packing {
  std::vector<uint64_t> offsets;
  uint64_t height = 0;
};

struct Problem {
  std::vector<Piece> base; // live throughout, and lose nothing by being stacked from offset 0
  uint64_t base_bytes = 0;
  std::vector<Part> parts;        // each starts at base_bytes
  uint64_t step = 1;              // divides every offset and height
  uint64_t least_height = 0;      // the tallest part is at least this
  uint64_t lower_bound_bytes = 0; // of the whole arena, whose last item needs no padding
};

Problem reduce(std::span<const gov_layout_item> items);

} // namespace gov::layout
