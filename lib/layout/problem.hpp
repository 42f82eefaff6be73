// A layout problem, reduced to what the solvers need.
#pragma once

#include <gov/layout.h>

#include <cstdint>
#include <span>
#include <vector>

namespace gov::layout {

// Time is counted in sections: one for each largest set of pieces that are live together.
struct Piece {
  uint64_t bytes; // not 0, and padded to the smallest alignment of any piece
  uint64_t align;
  uint32_t begin;
  uint32_t end;
  uint32_t item; // its index among the caller's

  [[nodiscard]] uint32_t length() const { return end - begin; }
};

// Pieces that meet none outside it.
struct Part {
  std::vector<Piece> pieces; // by `begin`
  uint32_t sections = 0;
};

// Where a part's pieces are.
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
