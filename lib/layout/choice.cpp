// This file scores sections and pieces for the search. It uses only integers, so that every machine
// makes the same choices. A chooser belongs to one thread.
#include "layout/choice.hpp"

#include "policy/layout.hpp"

#include <algorithm>
#include <numeric>

namespace gov::layout {

// Weights are fixed-point numbers, in which this stands for 1.
constexpr uint64_t first_weight = 1024;

Chooser::Chooser(const Part &part)
    : rank_(part.pieces.size()), failures_(part.sections, first_weight),
      failure_weight_(first_weight) {}

void Chooser::set_style(const Style &style) {
  follow_failures_ = style.follow_failures;
  prefer_flush_ = style.prefer_flush;
  for (uint32_t rank = 0; rank < style.order.size(); ++rank)
    rank_[style.order[rank]] = rank;
}

std::span<const uint32_t> Chooser::count_candidates(const Board &board, const Valley &valley) {
  counts_.assign(valley.end - valley.begin + 1, 0);
  board.each_candidate(valley, [&](uint32_t i) {
    ++counts_[board.piece(i).begin - valley.begin];
    --counts_[board.piece(i).end - valley.begin];
  });
  counts_.pop_back();
  std::partial_sum(counts_.begin(), counts_.end(), counts_.begin());
  return counts_;
}

// A section can go on with any of its candidates, or with a gap if it has slack. The one with the
// fewest such ways wins, and of equals the one with the least slack. A valley with no candidate
// leaves no choice at all, so it is returned at once.
Choice Chooser::choose(const Board &board, uint64_t capacity) {
  Valley best;
  uint32_t best_section = 0;
  std::pair best_score(UINT64_MAX, UINT64_MAX);
  for (Valley valley = board.next_valley(0); valley.end != 0;
       valley = board.next_valley(valley.end)) {
    const std::span<const uint32_t> counts = count_candidates(board, valley);
    if (std::ranges::max(counts) == 0)
      return {valley, std::nullopt};
    for (uint32_t section = valley.begin; section < valley.end; ++section) {
      const uint64_t candidates = counts[section - valley.begin];
      if (candidates == 0)
        continue;
      const uint64_t slack = capacity - valley.height - board.load(section);
      const uint64_t ways = candidates + (slack != 0 ? 1 : 0);
      const std::pair score(follow_failures_ ? (ways << 33) / failures_[section] : ways, slack);
      if (score < best_score) {
        best_score = score;
        best = valley;
        best_section = section;
      }
    }
  }
  return {best, best_piece(board, best, best_section)};
}

// Picks one of the candidates that are live in the section. If the style prefers flush pieces, one
// scores for each side of the valley that it touches, and double if its top is level with that
// side. The ranking breaks ties.
uint32_t Chooser::best_piece(const Board &board, const Valley &valley, uint32_t section) const {
  uint32_t best = 0;
  std::pair best_score(1, UINT32_MAX);
  board.each_candidate(valley, [&](uint32_t i) {
    const Piece &piece = board.piece(i);
    if (section < piece.begin || section >= piece.end)
      return;
    const uint64_t top = round_up(valley.height, piece.align) + piece.bytes;
    int flush = 0;
    if (prefer_flush_ && piece.begin == valley.begin)
      flush += piece.begin != 0 && board.height(piece.begin - 1) == top ? 2 : 1;
    if (prefer_flush_ && piece.end == valley.end)
      flush += piece.end != failures_.size() && board.height(piece.end) == top ? 2 : 1;
    if (const std::pair score(-flush, rank_[i]); score < best_score) {
      best_score = score;
      best = i;
    }
  });
  return best;
}

// Each failure weighs a little more than the last, which makes old ones fade without a visit to
// every section. All weights are scaled down together before they can overflow.
void Chooser::note_failure(uint32_t section) {
  failures_[section] += failure_weight_;
  failure_weight_ += failure_weight_ / policy::failure_memory;
  if (failure_weight_ < first_weight << 12)
    return;
  failure_weight_ >>= 10;
  for (uint64_t &failures : failures_)
    failures = (failures >> 10) + 1;
}

} // namespace gov::layout
