// This file checks the items, and takes them through the planner's three stages. All its state
// belongs to one call.
#include "layout/layout.hpp"

#include "base/error.hpp"
#include "layout/greedy.hpp"
#include "layout/improve.hpp"

namespace gov::layout {
namespace {

constexpr size_t max_items = size_t{1} << 30;

// Refuses bad items. No offset can pass the sum of all sizes and alignments, so a bound on that sum
// keeps the solvers' arithmetic from wrapping.
void check(std::span<const gov_layout_item> items) {
  if (items.size() > max_items)
    fail(GOV_ERROR_INVALID_ARGUMENT, "%zu items are more than the limit of 2^30", items.size());
  uint64_t total = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    const auto &[bytes, align, begin, end] = items[i];
    if (align != 0 && !is_power_of_two(align))
      fail(GOV_ERROR_INVALID_ARGUMENT,
           "item %zu has the alignment %" PRIu64 ", which is not a power of two", i, align);
    if (end < begin)
      fail(GOV_ERROR_INVALID_ARGUMENT, "item %zu ends at %" PRIu64 ", before it begins at %" PRIu64,
           i, end, begin);
    total += bytes + excess(align, 1);
    if (bytes > GOV_LAYOUT_MAX_BYTES || total > GOV_LAYOUT_MAX_BYTES)
      fail(GOV_ERROR_INVALID_ARGUMENT,
           "item %zu (%" PRIu64 " bytes, aligned to %" PRIu64
           ") takes the sum of sizes and alignments past 2^60 bytes",
           i, bytes, align);
  }
}

// Gives the lowest of several greedy packings, and stops early at one that is good enough.
Packing pack_quickly(const Part &part, uint64_t good_enough) {
  Packing best{{}, UINT64_MAX};
  const auto attempt = [&](auto pack, Preference preference) {
    if (best.height <= good_enough)
      return;
    Packing packing = pack(part, order_by(part, preference));
    if (packing.height < best.height)
      best = std::move(packing);
  };
  const auto [least, most] = std::ranges::minmax(part.pieces, {}, &Piece::align);
  const bool mixed = least.align != most.align;
  const bool small = part.pieces.size() <= policy::most_first_fit_pieces;

  attempt(pack_skyline, Preference::longest);
  attempt(pack_skyline, Preference::largest_area);
  attempt(pack_skyline, Preference::largest);
  if (mixed)
    attempt(pack_skyline, Preference::most_aligned);
  if (small)
    attempt(pack_first_fit, Preference::largest);
  if (small && mixed)
    attempt(pack_first_fit, Preference::most_aligned);
  return best;
}

// Gives each item its offset in the arena. The base is stacked from 0, and every part starts on top
// of it, since no two parts are live together.
std::vector<uint64_t> gather(const Problem &problem, const std::vector<Packing> &packings,
                             size_t count) {
  std::vector<uint64_t> offsets(count);
  uint64_t base = 0;
  for (const Piece &piece : problem.base) {
    offsets[piece.item] = base;
    base += piece.bytes;
  }
  for (size_t part = 0; part < packings.size(); ++part)
    for (size_t i = 0; i < packings[part].offsets.size(); ++i)
      offsets[problem.parts[part].pieces[i].item] = base + packings[part].offsets[i];
  return offsets;
}

} // namespace
} // namespace gov::layout

gov::Layout gov::compute_layout(std::span<const gov_layout_item> items, uint64_t effort,
                                uint64_t timeout_ns) {
  using namespace layout;
  Effort meter(effort, timeout_ns);
  check(items);
  const Problem problem = reduce(items);
  std::vector<Packing> packings;
  packings.reserve(problem.parts.size());
  for (const Part &part : problem.parts)
    packings.push_back(pack_quickly(part, problem.least_height));
  improve(problem, packings, meter);

  Layout result{gather(problem, packings, items.size()), 0, problem.lower_bound_bytes,
                meter.spent()};
  for (size_t i = 0; i < items.size(); ++i)
    result.arena_bytes = std::max(result.arena_bytes, result.offsets[i] + items[i].bytes);
  return result;
}
