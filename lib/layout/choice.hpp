// The chooser makes the search's guesses: where to build next, and with which piece. A guess
// decides how soon a packing is found, but never whether it can be. A chooser belongs to one
// search.
#pragma once

#include "layout/board.hpp"
#include "layout/greedy.hpp"

#include <optional>

namespace gov::layout {

// A style is what makes one search guess differently from another.
struct Style {
  Ranking order;
  bool follow_failures; // of two sections, prefer the one that failed lately, or else the fuller
  bool prefer_flush;    // before the order, prefer a piece that lines up with the valley's sides
};

struct Choice {
  Valley valley;
  std::optional<uint32_t> piece; // none if the valley has no candidate
};

class Chooser {
public:
  explicit Chooser(const Part &part);

  void set_style(const Style &style);

  // Takes the section with the fewest ways to go on, so that a dead end shows early.
  Choice choose(const Board &board, uint64_t capacity);

  // For each section of the valley, from its first, how many candidates are live in it.
  std::span<const uint32_t> count_candidates(const Board &board, const Valley &valley);

  // Records a dead end, so that a style that follows failures branches in this section sooner.
  void note_failure(uint32_t section);

private:
  [[nodiscard]] uint32_t best_piece(const Board &board, const Valley &valley,
                                    uint32_t section) const;

  bool follow_failures_ = false;
  bool prefer_flush_ = false;
  std::vector<uint32_t> rank_;
  std::vector<uint32_t> counts_;
  std::vector<uint64_t> failures_; // by section; each counts for more than the one before
  uint64_t failure_weight_;
};

} // namespace gov::layout
