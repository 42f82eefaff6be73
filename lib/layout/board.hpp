// A board is a packing in progress, built from the bottom up. Each change is written to a trail, so
// that a search can take any number of steps back. It belongs to one search.
//
// A piece is waiting until it is placed. Its floor is the greatest height among its sections, which
// is the lowest that it could still go.
#pragma once

#include "base/scope.hpp"
#include "layout/problem.hpp"

namespace gov::layout {

// A valley is a run of sections of one height, between higher ones. Its candidates are the waiting
// pieces that lie wholly within it and are not postponed. No other piece can rest on its floor.
struct Valley {
  uint32_t begin = 0;
  uint32_t end = 0;
  uint64_t height = 0;
  uint64_t wall = UINT64_MAX; // the lower side that a waiting piece reaches over
};

class Board : Immovable {
public:
  // `ground` is the height that each section starts from.
  Board(const Part &part, std::vector<uint64_t> ground);

  [[nodiscard]] const Piece &piece(uint32_t i) const { return part_.pieces[i]; }
  [[nodiscard]] bool complete() const { return waiting_count_ == 0; }
  [[nodiscard]] uint64_t height(uint32_t section) const { return height_[section]; }
  // The bytes that are still to be placed there.
  [[nodiscard]] uint64_t load(uint32_t section) const { return load_[section]; }
  // The highest section under a waiting piece.
  [[nodiscard]] uint64_t floor(uint32_t i) const { return floor_[i]; }
  [[nodiscard]] Packing packing() const;

  // Gives the first valley from this section on, or one whose `end` is 0 if there is none.
  [[nodiscard]] Valley next_valley(uint32_t from) const;

  // Visits the waiting pieces that are live in any of these sections.
  template <class Visit>
  void each_waiting(uint32_t begin, uint32_t end, Visit visit) const {
    for (uint32_t i = reaching_[begin], last = starting_[end]; i < last; ++i)
      if (state_[i] != placed && piece(i).end > begin)
        visit(i);
  }

  // Visits the pieces that may go on the valley's floor.
  template <class Visit>
  void each_candidate(const Valley &valley, Visit visit) const {
    for (uint32_t i = starting_[valley.begin], last = starting_[valley.end]; i < last; ++i)
      if (state_[i] == ready && piece(i).end <= valley.end)
        visit(i);
  }

  // Puts a piece on its floor, which raises the floors of the waiting pieces that overlap it.
  void place(uint32_t i);
  // Keeps a candidate off its floor: it must rest on a piece that is yet to be placed.
  void postpone(uint32_t i) { set(state_[i], postponed, i); }
  // Gives up the space in a valley that has no candidate.
  void fill(const Valley &valley);

  // A mark is a place in the trail. undo() restores the board as it was there.
  [[nodiscard]] size_t mark() const { return trail_.size(); }
  void undo(size_t mark);

  // Visits the waiting pieces that have been raised, postponed or made ready since a mark.
  template <class Visit>
  void each_changed(size_t mark, Visit visit) const {
    for (size_t at = mark; at < trail_.size(); ++at)
      if (trail_[at].piece != no_piece)
        visit(trail_[at].piece);
  }

private:
  enum : uint64_t { ready, postponed, placed };
  static constexpr uint32_t no_piece = UINT32_MAX;

  struct Change {
    uint64_t *cell;
    uint64_t before;
    uint32_t piece;
  };

  void set(uint64_t &cell, uint64_t value, uint32_t piece = no_piece) {
    trail_.push_back({&cell, cell, piece});
    cell = value;
  }

  const Part &part_;
  std::vector<uint32_t> starting_; // the first piece that begins in this section or later
  std::vector<uint32_t> reaching_; // the first piece that ends after this section begins
  std::vector<uint64_t> height_;
  std::vector<uint64_t> load_;
  std::vector<uint64_t> bridges_; // waiting pieces that are in this section and the one before
  std::vector<uint64_t> floor_;
  std::vector<uint64_t> state_;
  uint64_t waiting_count_;
  std::vector<Change> trail_; // points into this object
};

} // namespace gov::layout
