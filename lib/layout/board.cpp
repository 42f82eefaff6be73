// This file has the moves that can be made on a board. After the constructor, every write goes
// through set(), so that it can be undone. A board belongs to one thread.
#include "layout/board.hpp"

#include "base/bytes.hpp"

#include <algorithm>
#include <numeric>

namespace gov::layout {

// Loads and bridges are first entered as differences between sections, and then summed.
Board::Board(const Part &part, std::vector<uint64_t> ground)
    : part_(part), starting_(part.sections + 1), height_(std::move(ground)),
      load_(part.sections + 1), bridges_(part.sections + 1), state_(part.pieces.size(), ready),
      waiting_count_(part.pieces.size()) {
  for (uint32_t i = 0; i < part.pieces.size(); ++i) {
    const auto &[bytes, align, begin, end, item] = piece(i);
    floor_.push_back(*std::max_element(height_.begin() + begin, height_.begin() + end));
    reaching_.resize(std::max<size_t>(reaching_.size(), end), i);
    ++starting_[begin + 1];
    load_[begin] += bytes;
    load_[end] -= bytes;
    ++bridges_[begin + 1];
    --bridges_[end];
  }
  std::partial_sum(starting_.begin(), starting_.end(), starting_.begin());
  std::partial_sum(load_.begin(), load_.end(), load_.begin());
  std::partial_sum(bridges_.begin(), bridges_.end(), bridges_.begin());
}

Packing Board::packing() const {
  Packing packing;
  for (uint32_t i = 0; i < floor_.size(); ++i) {
    packing.offsets.push_back(round_up(floor_[i], piece(i).align));
    packing.height = std::max(packing.height, packing.offsets[i] + piece(i).bytes);
  }
  return packing;
}

// A boundary that no waiting piece crosses ends a valley without being a wall, because what lies
// beyond it no longer matters to the pieces on this side.
Valley Board::next_valley(uint32_t from) const {
  for (uint32_t begin = from, end = 0; begin < part_.sections; begin = end) {
    Valley valley{begin, begin + 1, height_[begin]};
    while (bridges_[valley.end] != 0 && height_[valley.end] == valley.height)
      ++valley.end;
    end = valley.end;
    if (bridges_[begin] != 0)
      valley.wall = height_[begin - 1];
    if (bridges_[end] != 0)
      valley.wall = std::min(valley.wall, height_[end]);
    if (load_[begin] != 0 && valley.wall > valley.height)
      return valley;
  }
  return {};
}

void Board::place(uint32_t i) {
  const auto &[bytes, align, begin, end, item] = piece(i);
  const uint64_t top = round_up(floor_[i], align) + bytes;
  set(state_[i], placed);
  set(waiting_count_, waiting_count_ - 1);
  for (uint32_t section = begin; section < end; ++section) {
    set(height_[section], top);
    set(load_[section], load_[section] - bytes);
    if (section != begin)
      set(bridges_[section], bridges_[section] - 1);
  }
  // A postponed piece may now rest on this one, so it becomes a candidate again.
  each_waiting(begin, end, [&](uint32_t other) {
    if (floor_[other] <= top && state_[other] != ready)
      set(state_[other], ready, other);
    if (floor_[other] < top)
      set(floor_[other], top, other);
  });
}

// Raises the valley to its lower wall. The pieces within it are all postponed, and stay so, because
// the space that was given up is nothing to rest on.
void Board::fill(const Valley &valley) {
  for (uint32_t section = valley.begin; section < valley.end; ++section)
    set(height_[section], valley.wall);
  each_waiting(valley.begin, valley.end, [&](uint32_t i) {
    if (floor_[i] < valley.wall)
      set(floor_[i], valley.wall, i);
  });
}

void Board::undo(size_t mark) {
  for (; trail_.size() > mark; trail_.pop_back())
    *trail_.back().cell = trail_.back().before;
}

} // namespace gov::layout
