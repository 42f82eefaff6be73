// This file has the search's steps forwards and backwards, and the tests that show a dead end
// early. A search belongs to one thread.
#include "layout/search.hpp"

namespace gov::layout {

Search::Search(const Part &part, std::vector<uint64_t> ground, Effort &effort)
    : part_(part), effort_(effort), board_(part, std::move(ground)), chooser_(part),
      blame_((part.pieces.size() + 63) / 64), stacked_(part.sections) {}

Search::Outcome Search::run(uint64_t capacity, const Style &style, uint64_t max_dead_ends) {
  board_.undo(0);
  steps_.clear();
  chooser_.set_style(style);
  capacity_ = capacity;
  open_ = fits(0, part_.sections);
  return resume(capacity, max_dead_ends);
}

Search::Outcome Search::resume(uint64_t capacity, uint64_t max_dead_ends) {
  capacity_ = capacity;
  dead_ends_ = 0;
  for (;; open_ = open_ ? advance() : retreat()) {
    if (open_ && board_.complete())
      return Outcome::found;
    if (!open_ && steps_.empty())
      return Outcome::impossible;
    if ((open_ && dead_ends_ > max_dead_ends) || !effort_.proceed())
      return Outcome::gave_up;
  }
}

// Takes one step down: it places the chosen piece, or fills a valley that has no candidate.
bool Search::advance() {
  effort_.spend(100 + 3 * uint64_t{part_.sections} + part_.pieces.size());
  const Choice choice = chooser_.choose(board_, capacity_);
  const Valley &valley = choice.valley;
  const size_t mark = board_.mark();
  if (choice.piece) {
    board_.place(*choice.piece);
  } else {
    // If a postponed piece fits in the space to be given up, it could be lowered into that space.
    // The branch that placed it there has been tried already, so this one can find nothing new.
    bool wasteful = false;
    board_.each_waiting(valley.begin, valley.end, [&](uint32_t i) {
      const Piece &piece = board_.piece(i);
      wasteful |= round_up(board_.floor(i), piece.align) + piece.bytes <= valley.wall;
    });
    if (wasteful) {
      dead_end(valley.begin);
      blame_all_in(valley);
      return false;
    }
    board_.fill(valley);
  }
  steps_.push_back({choice, mark});
  return fits_after(mark);
}

// Undoes the last step after a dead end. If the step changed no piece that is to blame, its other
// branch would fail in the same way, so it is skipped. Otherwise a piece that was placed is now
// postponed. Once both branches have failed, the blame for both passes to the steps before.
bool Search::retreat() {
  Step &step = steps_.back();
  bool matters = false;
  board_.each_changed(step.mark,
                      [&](uint32_t i) { matters |= (blame_[i / 64] >> i % 64 & 1) != 0; });
  effort_.spend(20 + 2 * (board_.mark() - step.mark));
  board_.undo(step.mark);

  if (matters && !step.choice.piece) {
    blame_all_in(step.choice.valley);
  } else if (matters && step.against_placing.empty()) {
    blame(*step.choice.piece);
    step.against_placing = blame_;
    return postpone(step.choice.valley, *step.choice.piece);
  } else if (matters) {
    std::ranges::transform(blame_, step.against_placing, blame_.begin(), std::bit_or());
  }
  steps_.pop_back();
  return false;
}

// Takes a step's second branch, in which the piece does not rest on this valley's floor.
// `next_level` is the lowest height at which it could then start: on a wall, or on another
// candidate.
bool Search::postpone(const Valley &valley, uint32_t index) {
  const Piece &piece = board_.piece(index);
  uint64_t next_level = valley.wall;
  board_.each_candidate(valley, [&](uint32_t i) {
    const Piece &other = board_.piece(i);
    // Identical pieces would fail in the same way, so they are postponed with it.
    if (other.begin == piece.begin && other.end == piece.end && other.bytes == piece.bytes &&
        other.align == piece.align)
      board_.postpone(i);
    else
      next_level = std::min(next_level, valley.height + other.bytes);
  });
  // A section that is left with no candidate stays empty up to the next level.
  const std::span<const uint32_t> counts = chooser_.count_candidates(board_, valley);
  for (uint32_t section = piece.begin; section < piece.end; ++section) {
    if (counts[section - valley.begin] == 0 && next_level > capacity_ - board_.load(section)) {
      dead_end(section);
      blame_all_in(valley);
      return false;
    }
  }
  return true;
}

// Runs fits() on the sections of the pieces that have changed since the mark.
bool Search::fits_after(size_t mark) {
  uint32_t begin = part_.sections;
  uint32_t end = 0;
  board_.each_changed(mark, [&](uint32_t i) {
    begin = std::min(begin, board_.piece(i).begin);
    end = std::max(end, board_.piece(i).end);
  });
  return begin >= end || fits(begin, end);
}

// Tests a bound that any packing must meet. In each section, the pieces that cannot start below
// some level must fit between that level and the capacity. Stacking the pieces from the highest
// floor down tests every level in one pass. If a section overflows, the pieces stacked in it are to
// blame.
bool Search::fits(uint32_t begin, uint32_t end) {
  by_floor_.clear();
  board_.each_waiting(begin, end, [&](uint32_t i) {
    by_floor_.emplace_back(round_up(board_.floor(i), board_.piece(i).align), i);
  });
  std::sort(by_floor_.begin(), by_floor_.end(), std::greater());
  std::fill(stacked_.begin() + begin, stacked_.begin() + end, 0);
  effort_.spend(20 * by_floor_.size());
  for (size_t at = 0; at < by_floor_.size(); ++at) {
    const uint64_t level = by_floor_[at].first;
    const Piece piece = board_.piece(by_floor_[at].second);
    const uint32_t first = std::max(begin, piece.begin);
    const uint32_t last = std::min(end, piece.end);
    const uint64_t room = excess(capacity_, level);
    effort_.spend(last - first);
    for (uint32_t section = first; section < last; ++section) {
      stacked_[section] += piece.bytes;
      if (stacked_[section] <= room)
        continue;
      dead_end(section);
      for (const auto &[floor, i] : std::span(by_floor_).first(at + 1))
        if (board_.piece(i).begin <= section && section < board_.piece(i).end)
          blame(i);
      return false;
    }
  }
  return true;
}

void Search::dead_end(uint32_t section) {
  ++dead_ends_;
  chooser_.note_failure(section);
  std::ranges::fill(blame_, 0);
}

void Search::blame_all_in(const Valley &valley) {
  board_.each_waiting(valley.begin, valley.end, [&](uint32_t i) { blame(i); });
}

} // namespace gov::layout
