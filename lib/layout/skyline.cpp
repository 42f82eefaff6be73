// The skyline is the upper outline of what has been packed so far. This packer keeps taking its
// lowest stretch, and puts there the best-ranked piece that fits within it. If none does, the
// stretch is raised to its lower neighbour. All its state belongs to one call.
#include "base/bytes.hpp"
#include "layout/greedy.hpp"

#include <algorithm>
#include <numeric>
#include <queue>

namespace gov::layout {
namespace {

constexpr uint32_t none = UINT32_MAX;

// Waiting finds the best-ranked unplaced piece whose lifetime lies within some sections. It is a
// k-d tree of begins and ends. A subtree is a range of `nodes_` with its root in the middle, and
// each root sums up its subtree so that a search can skip it.
class Waiting {
public:
  Waiting(const Part &part, const Ranking &order) : place_(order.size()) {
    for (uint32_t rank = 0; rank < order.size(); ++rank) {
      const Piece &piece = part.pieces[order[rank]];
      nodes_.push_back({.own = {piece.begin, piece.end, rank}, .all = {}});
    }
    build(0, nodes_.size(), false);
  }

  // Removes the lowest rank whose lifetime is within these sections, and gives it, or `none`.
  uint32_t take(uint32_t begin, uint32_t end) {
    Entry wanted{begin, end, none};
    find(0, nodes_.size(), wanted);
    if (wanted.rank != none)
      remove(0, nodes_.size(), place_[wanted.rank]);
    return wanted.rank;
  }

private:
  struct Entry {
    uint32_t begin = 0;
    uint32_t end = none;
    uint32_t rank = none;

    [[nodiscard]] bool beats(const Entry &wanted) const {
      return rank < wanted.rank && begin >= wanted.begin && end <= wanted.end;
    }
  };
  struct Node {
    Entry own;
    Entry all; // the subtree's latest begin, earliest end and lowest rank
  };

  [[nodiscard]] Entry summary(size_t low, size_t high) const {
    return low < high ? nodes_[std::midpoint(low, high)].all : Entry{};
  }

  void summarise(size_t low, size_t high) {
    const size_t middle = std::midpoint(low, high);
    Entry all = nodes_[middle].own;
    for (const Entry &side : {summary(low, middle), summary(middle + 1, high)})
      all = {std::max(all.begin, side.begin), std::min(all.end, side.end),
             std::min(all.rank, side.rank)};
    nodes_[middle].all = all;
  }

  void build(size_t low, size_t high, bool by_end) {
    if (low == high)
      return;
    const size_t middle = std::midpoint(low, high);
    const auto key = [&](const Node &node) {
      return uint64_t{by_end ? node.own.end : node.own.begin} << 32 | node.own.rank;
    };
    std::nth_element(nodes_.data() + low, nodes_.data() + middle, nodes_.data() + high,
                     [&](const Node &a, const Node &b) { return key(a) < key(b); });
    place_[nodes_[middle].own.rank] = middle;
    build(low, middle, !by_end);
    build(middle + 1, high, !by_end);
    summarise(low, high);
  }

  // Lowers `wanted.rank` to the best in the subtree that fits. The half with the better rank goes
  // first, since what it finds often rules the other half out.
  void find(size_t low, size_t high, Entry &wanted) {
    if (!summary(low, high).beats(wanted))
      return;
    const size_t middle = std::midpoint(low, high);
    if (nodes_[middle].own.beats(wanted))
      wanted.rank = nodes_[middle].own.rank;
    if (summary(low, middle).rank < summary(middle + 1, high).rank) {
      find(low, middle, wanted);
      find(middle + 1, high, wanted);
    } else {
      find(middle + 1, high, wanted);
      find(low, middle, wanted);
    }
  }

  void remove(size_t low, size_t high, size_t place) {
    const size_t middle = std::midpoint(low, high);
    if (place == middle)
      nodes_[middle].own = {};
    else if (place < middle)
      remove(low, middle, place);
    else
      remove(middle + 1, high, place);
    summarise(low, high);
  }

  std::vector<Node> nodes_;
  std::vector<size_t> place_; // by rank
};

// Skyline keeps the outline as stretches of equal height, each at the index of its first section. A
// stretch that is merged away stays in the heap, and is skipped when it comes to the top.
class Skyline {
public:
  struct Stretch {
    uint64_t height = 0;
    uint32_t begin = 0;
    uint32_t end = 0; // 0 where none starts

    auto operator<=>(const Stretch &) const = default;
  };

  explicit Skyline(uint32_t sections) : starting_(sections + 1), before_(sections + 1, none) {
    add({0, 0, sections});
  }

  // Takes the lowest stretch out; `add` must then cover its sections again.
  Stretch take_lowest() {
    while (starting_[lowest_.top().begin] != lowest_.top())
      lowest_.pop();
    const Stretch stretch = lowest_.top();
    erase(stretch);
    return stretch;
  }

  // Adds a stretch, and merges it with the neighbours that have the same height.
  void add(Stretch stretch) {
    if (stretch.begin == stretch.end)
      return;
    for (const Stretch &side : {left_of(stretch), right_of(stretch)}) {
      if (side.end != 0 && side.height == stretch.height) {
        erase(side);
        stretch = {side.height, std::min(side.begin, stretch.begin),
                   std::max(side.end, stretch.end)};
      }
    }
    starting_[stretch.begin] = stretch;
    before_[stretch.end] = stretch.begin;
    lowest_.push(stretch);
  }

  [[nodiscard]] uint64_t lower_neighbour(const Stretch &stretch) const {
    uint64_t height = UINT64_MAX;
    for (const Stretch &side : {left_of(stretch), right_of(stretch)})
      if (side.end != 0)
        height = std::min(height, side.height);
    return height;
  }

private:
  [[nodiscard]] Stretch left_of(const Stretch &stretch) const {
    return before_[stretch.begin] == none ? Stretch{} : starting_[before_[stretch.begin]];
  }
  [[nodiscard]] Stretch right_of(const Stretch &stretch) const { return starting_[stretch.end]; }

  void erase(const Stretch &stretch) {
    starting_[stretch.begin] = {};
    before_[stretch.end] = none;
  }

  std::vector<Stretch> starting_;
  std::vector<uint32_t> before_; // where the stretch that ends here begins
  std::priority_queue<Stretch, std::vector<Stretch>, std::greater<>> lowest_; // some are stale
};

} // namespace

Packing pack_skyline(const Part &part, const Ranking &order) {
  Packing packing{std::vector<uint64_t>(order.size())};
  Waiting waiting(part, order);
  Skyline skyline(part.sections);
  for (size_t left = order.size(); left != 0;) {
    const Skyline::Stretch low = skyline.take_lowest();
    const uint32_t rank = waiting.take(low.begin, low.end);
    if (rank == none) {
      skyline.add({skyline.lower_neighbour(low), low.begin, low.end});
      continue;
    }
    const Piece &piece = part.pieces[order[rank]];
    const uint64_t offset = round_up(low.height, piece.align);
    packing.offsets[order[rank]] = offset;
    packing.height = std::max(packing.height, offset + piece.bytes);
    skyline.add({low.height, low.begin, piece.begin});
    skyline.add({offset + piece.bytes, piece.begin, piece.end});
    skyline.add({low.height, piece.end, low.end});
    --left;
  }
  return packing;
}

} // namespace gov::layout
