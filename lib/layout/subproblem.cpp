// This file chooses the pieces of a subproblem, and works out the ground that they stand on. All
// its state belongs to one call.
#include "layout/subproblem.hpp"

#include <string>

namespace gov::layout {
namespace {

// Renumbers the sections, keeping only the boundaries at which one of these pieces begins or ends.
// Sections that merge take the highest of their grounds.
Subproblem compress(std::vector<Piece> pieces, const std::vector<uint64_t> &ground) {
  std::vector<uint32_t> cuts;
  for (const Piece &piece : pieces)
    cuts.insert(cuts.end(), {piece.begin, piece.end});
  std::sort(cuts.begin(), cuts.end());
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  for (Piece &piece : pieces)
    for (uint32_t *edge : {&piece.begin, &piece.end})
      *edge = static_cast<uint32_t>(std::ranges::lower_bound(cuts, *edge) - cuts.begin());
  std::ranges::sort(pieces, {}, &Piece::item);

  Subproblem subproblem{{std::move(pieces)}, {}};
  for (size_t at = 1; at < cuts.size(); ++at, ++subproblem.part.sections)
    subproblem.ground.push_back(
        *std::max_element(ground.begin() + cuts[at - 1], ground.begin() + cuts[at]));
  return subproblem;
}

} // namespace

Subproblem cut_subproblem(const Part &whole, const Packing &packing, uint32_t begin, uint32_t end,
                          size_t most, Effort &effort) {
  std::vector<std::pair<uint64_t, uint32_t>> from_top;
  for (uint32_t i = 0; i < whole.pieces.size(); ++i)
    if (whole.pieces[i].begin < end && begin < whole.pieces[i].end)
      from_top.emplace_back(packing.offsets[i], i);
  std::sort(from_top.begin(), from_top.end(), std::greater());
  effort.spend(2 * whole.pieces.size() + 100 * from_top.size() + whole.sections);

  // A section is covered once a piece that stays has been met in it, and that piece's top is its
  // ground. The marks are a string because find() then tests many sections at a time.
  constexpr char open = 'o';
  constexpr char covered = 'c';
  std::string cover(whole.sections, covered);
  std::fill(cover.begin() + begin, cover.begin() + end, open);
  std::vector<uint64_t> ground(whole.sections);
  std::vector<Piece> taken;
  for (const auto &[offset, i] : from_top) {
    Piece piece = whole.pieces[i];
    const std::string_view under = std::string_view(cover).substr(0, piece.end);
    if (taken.size() < most && under.find(covered, piece.begin) == std::string_view::npos) {
      piece.item = i;
      taken.push_back(piece);
      continue;
    }
    for (size_t at = under.find(open, piece.begin); at < piece.end; at = under.find(open, at)) {
      cover[at] = covered;
      ground[at] = offset + piece.bytes;
    }
  }
  return compress(std::move(taken), ground);
}

} // namespace gov::layout
