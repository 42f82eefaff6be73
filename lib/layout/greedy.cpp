// This file ranks a part's pieces, and packs them by first fit. All its state belongs to one call.
#include "layout/greedy.hpp"

#include "base/bytes.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace gov::layout {
namespace {

uint64_t measure(const Piece &piece, Preference preference) {
  if (preference == Preference::longest)
    return piece.length();
  if (preference == Preference::largest)
    return piece.bytes;
  if (preference == Preference::most_aligned)
    return piece.align;
  uint64_t area = 0;
  return __builtin_mul_overflow(piece.bytes, piece.length(), &area) ? UINT64_MAX : area;
}

} // namespace

Ranking order_by(const Part &part, Preference preference) {
  const auto key = [&](uint32_t index) {
    const Piece &piece = part.pieces[index];
    return std::tuple(measure(piece, preference), piece.length(), piece.align, piece.bytes, ~index);
  };
  Ranking order(part.pieces.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) { return key(a) > key(b); });
  return order;
}

Packing pack_first_fit(const Part &part, const Ranking &order) {
  struct Placed {
    Range bytes;
    uint32_t begin;
    uint32_t end;
  };
  std::vector<Placed> by_offset;
  Packing packing{std::vector<uint64_t>(order.size())};
  for (const uint32_t index : order) {
    const Piece &piece = part.pieces[index];
    // Walk up through the placed pieces, and rise above each that is in the way. The first piece
    // that starts above this one's top shows that a gap has been found.
    uint64_t offset = 0;
    auto next = by_offset.begin();
    for (; next != by_offset.end() && next->bytes.begin < offset + piece.bytes; ++next)
      if (next->begin < piece.end && piece.begin < next->end)
        offset = std::max(offset, round_up(next->bytes.end, piece.align));
    while (next != by_offset.begin() && next[-1].bytes.begin > offset)
      --next;
    by_offset.insert(next, {{offset, offset + piece.bytes}, piece.begin, piece.end});
    packing.offsets[index] = offset;
    packing.height = std::max(packing.height, offset + piece.bytes);
  }
  return packing;
}

} // namespace gov::layout
