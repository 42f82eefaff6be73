// A Search looks, depth first, for a packing that is no higher than a capacity. It belongs to one
// thread.
//
// If such a packing exists, its pieces can be lowered until each rests on the ground or on another
// piece. So it is enough to build from the bottom up. Each step takes a candidate of some valley,
// and has two branches: it places the piece there, or postpones it.
//
// The search backjumps. A dead end names the pieces that are to blame for it, and the search goes
// straight back to the last step that changed one of them.
#pragma once

#include "layout/choice.hpp"
#include "layout/effort.hpp"

namespace gov::layout {

class Search {
public:
  enum class Outcome : uint8_t { found, impossible, gave_up };

  Search(const Part &part, std::vector<uint64_t> ground, Effort &effort);

  // Starts afresh, except that it remembers which sections were hard.
  Outcome run(uint64_t capacity, const Style &style, uint64_t max_dead_ends);

  // Goes on after `gave_up`, with a larger capacity. Branches that the smaller capacity ruled out
  // are not tried again, so `impossible` from here proves nothing.
  Outcome resume(uint64_t capacity, uint64_t max_dead_ends);

  // After `found`.
  [[nodiscard]] Packing packing() const { return board_.packing(); }

private:
  // A set of pieces, with a bit for each.
  using Blame = std::vector<uint64_t>;

  struct Step {
    Choice choice;
    size_t mark;
    Blame against_placing = {}; // not empty once the piece is postponed instead
  };

  // Each of these returns false at a dead end, and has then set `blame_`.
  bool advance();
  bool postpone(const Valley &valley, uint32_t index);
  bool fits_after(size_t mark);
  bool fits(uint32_t begin, uint32_t end);

  // Takes back the last step. True if its other branch is open.
  bool retreat();

  void dead_end(uint32_t section);
  void blame(uint32_t i) { blame_[i / 64] |= uint64_t{1} << i % 64; }
  void blame_all_in(const Valley &valley);

  const Part &part_;
  Effort &effort_;
  Board board_;
  Chooser chooser_;
  uint64_t capacity_ = 0;
  uint64_t dead_ends_ = 0;
  bool open_ = false; // not at a dead end
  std::vector<Step> steps_;
  Blame blame_;
  std::vector<std::pair<uint64_t, uint32_t>> by_floor_;
  std::vector<uint64_t> stacked_;
};

} // namespace gov::layout
