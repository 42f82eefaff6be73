// Each lane's ledger against its live blocks, and the tree of budgets.
#pragma once

#include "census.hpp"

namespace gov::valid {

inline void check_ledger(const Lane &lane, const std::vector<const Block *> &live) {
  Tally all;
  for (gov_tag tag = 0; tag < lane.ledger.tag_bound(); ++tag) {
    const Tally counted = lane.ledger.under(tag);
    all.bytes += counted.bytes;
    all.buffers += counted.buffers;
    Tally found;
    if (counted.bytes != 0 || counted.buffers != 0)
      for (const Block *block : live)
        if (block->tag == tag && block->owner == &lane)
          found = {found.bytes + block->bytes, found.buffers + 1};
    REQUIRE(counted.bytes == found.bytes && counted.buffers == found.buffers);
  }
  REQUIRE(lane.ledger.live_bytes() == all.bytes && lane.ledger.live_buffers() == all.buffers);
}

// Gives what is live. The regions have no prefixes and are not imported.
inline Tally check_ledgers(Provider &provider, Census &census) {
  std::vector<const Block *> live;
  for (const Block *block : census.tiles()) {
    if (block->id == 0)
      continue;
    REQUIRE(block->index == nullptr && !block->is_region);
    REQUIRE(block->size == Shape(block->bytes, placement_step).size ||
            block->size == Shape(block->bytes, Shape::framework_align).size);
    census.add_placed(*block);
    live.push_back(block);
  }
  for (const auto &[address, region] : provider.regions_.by_address_) {
    if (const Block *block = region->block_) {
      REQUIRE(block->is_region && block->start == address && block->bytes == region->buffer_.bytes);
      live.push_back(block);
    }
  }
  Tally total;
  int64_t reported = provider.lanes_.total_.reported;
  each_lane(provider, [&](const Lane &lane) {
    check_ledger(lane, live);
    total.bytes += lane.ledger.live_bytes();
    total.buffers += lane.ledger.live_buffers();
    reported += lane.ledger.unreported_;
  });
  REQUIRE(total.buffers == live.size());
  REQUIRE(static_cast<uint64_t>(reported) == total.bytes);
  return total;
}

// Gives how many budgets it has seen. Only a leaf has a provider.
inline size_t check_subtree(const Budget &budget) {
  size_t nodes = 1;
  uint64_t charged = budget.leased_;
  for (const Budget *child = budget.first_child_; child; child = child->next_sibling_) {
    REQUIRE(child->parent_.get() == &budget && child->tree_ == budget.tree_);
    charged += std::max(child->used_, child->floor_);
    nodes += check_subtree(*child);
  }
  REQUIRE(nodes == 1 ? budget.used_ >= charged : budget.used_ == charged);
  uint64_t room = budget.own_room();
  if (const Budget *parent = budget.parent_.get(); parent && parent->room() != UINT64_MAX)
    room = std::min(room, parent->room() + excess(budget.floor_, budget.used_));
  REQUIRE(budget.room() == room);
  REQUIRE(budget.limit() == 0 || budget.overdraft() >= excess(budget.used_, budget.limit()));
  REQUIRE(budget.is_disturbed() == (budget.overdraft() != 0));
  return nodes;
}

inline void check_budgets(const Provider &provider) {
  const Budget &own = provider.budget_;
  const std::scoped_lock lock(own.tree_->lock);
  REQUIRE(own.used_ == provider.account_.used() + own.leased_);
  REQUIRE(own.tree_->waiters == nullptr);
  REQUIRE(check_subtree(own.root()) == own.tree_->nodes);
}

} // namespace gov::valid
