#include "placement/layout_greedy.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace gov::layout {

Order order_by(const Part &part, Preference preference) {
  const auto key = [&](uint32_t index) {
    const Piece &piece = part.pieces[index];
    uint64_t first = preference == Preference::longest ? piece.length() : piece.bytes;
    if (preference == Preference::largest_area &&
        __builtin_mul_overflow(piece.bytes, piece.length(), &first))
      first = UINT64_MAX;
    return std::tuple(first, piece.length(), piece.align, piece.bytes, ~index);
  };
  Order order(part.pieces.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) { return key(a) > key(b); });
  return order;
}

} // namespace gov::layout
