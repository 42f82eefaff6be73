// A budget is a node in a tree of limits. Memory is charged to it before it is mapped, and refunded
// after it is gone.
//
// Thread-safe. One mutex guards the figures of a whole tree, so nothing is charged under a spin
// lock. Each change works out again what every node has room for. The warm path can then read that
// with no lock, from one cache line, at any depth.
#pragma once

#include "base/counted.hpp"
#include "budget/reclaim_sources.hpp"

#include <gov/budget.h>

struct gov_budget {};

namespace gov {

class Budget : public gov_budget, public Counted<Budget> {
public:
  struct Figures {
    std::string name;
    size_t depth = 0;
    gov_budget_stats stats{};
  };

  // A limit of 0 is none.
  static Ref<Budget> create(std::string name, uint32_t tier, Budget *parent, uint64_t limit);
  void last_release();

  [[nodiscard]] const std::string &name() const { return name_; }
  [[nodiscard]] uint32_t tier() const { return tier_; }
  [[nodiscard]] uint64_t limit() const { return limit_; }
  [[nodiscard]] ReclaimSources &sources() const { return tree_->sources; }
  [[nodiscard]] const Budget &root() const { return parent_ ? parent_->root() : *this; }

  // These look at the budgets above too.
  [[nodiscard]] uint64_t room() const { return room_; }
  // The most that it could ever have, or 0 if nothing limits it.
  [[nodiscard]] uint64_t ceiling() const { return ceiling_; }
  // What it should give back, because a limit was lowered below what is used.
  [[nodiscard]] uint64_t overdraft() const { return overdraft_; }
  // Whether it is overdrawn or has a claim waiting, so that nobody may quietly reuse memory.
  [[nodiscard]] bool is_disturbed() const { return disturbed_; }
  // Whether it is nearly spent, or could not take `bytes` more.
  [[nodiscard]] bool is_tight_for(uint64_t bytes) const {
    return policy::is_tight(room(), ceiling(), bytes);
  }

  void set_limit(uint64_t limit);
  // Sets the bytes that are kept for this budget. The caller has charged them, and refunds them
  // next.
  void set_floor(uint64_t floor);

  [[nodiscard]] bool try_charge(uint64_t bytes);
  void overdraw(uint64_t bytes);
  void refund(uint64_t bytes);
  // Call it once a charge has become memory, so that one that was rolled back leaves no trace.
  void note_peak();
  void note_leased(int64_t change) { leased_ += static_cast<uint64_t>(change); }

  struct Refusal {
    const Budget &by;
    uint64_t missing = 0; // under that budget's own limit; one above it may lack more
  };
  // The lowest budget, from this one up, that would refuse `bytes` more; or this one.
  [[nodiscard]] Refusal refusal_of(uint64_t bytes) const;
  // How many of the bytes charged here may be taken for `claimant`, which can be of another tree.
  // Bytes within a floor may not.
  [[nodiscard]] uint64_t spare_for(const Budget &claimant) const;
  [[nodiscard]] bool is_under(const Budget &other) const;

  [[nodiscard]] gov_budget_stats stats() const;
  // The whole tree, each parent before its children.
  [[nodiscard]] std::vector<Figures> survey() const;

  // A claim's place in the tree's queue.
  struct Waiter {
    const Budget *at = nullptr; // null unless it holds later claims back
    uint64_t ticket = UINT64_MAX;
    Waiter *link = nullptr;
  };
  // The budget at which an earlier claim waits, or null. A claim that has to wait gets its ticket.
  const Budget *blocker(Waiter &waiter, uint64_t bytes) const;
  [[nodiscard]] bool has_waiters_in_tree() const { return tree_->has_waiters; }
  void enqueue(Waiter &waiter, const Budget &at);
  void dequeue(Waiter &waiter);

  // No claim is in progress. Returns what is charged here, apart from leases.
  uint64_t validate() const;

private:
  struct Tree {
    Mutex lock{Rank::budget_tree};
    std::vector<Budget *> nodes; // depth first, and siblings from the oldest
    Waiter *waiters = nullptr;
    Peekable<bool> has_waiters;
    uint64_t tickets = 0;
    ReclaimSources sources;
  };
  static constexpr size_t most_depth = 32;

  Budget(std::string name, uint32_t tier, Budget *parent, uint64_t limit);
  ~Budget() = default;

  // These hold the tree's lock.
  [[nodiscard]] uint64_t own_room() const {
    if (limit_ != 0)
      return excess(limit_, used_);
    // With no limit, only a count that is about to overflow refuses anything.
    return used_ < UINT64_MAX / 2 ? UINT64_MAX : UINT64_MAX - used_;
  }
  [[nodiscard]] bool is_within_floor(uint64_t more = 0) const {
    return floor_ != 0 && used_ <= floor_ && more <= floor_ - used_;
  }
  [[nodiscard]] uint64_t waiters_before(uint64_t ticket) const;
  [[nodiscard]] gov_budget_stats stats_locked() const;
  void add(uint64_t change);
  void refresh_tree() const;
  void refresh();
  void validate_node() const;

  const std::string name_;
  const uint32_t tier_;
  const Ref<Budget> parent_;
  const size_t depth_;
  const std::shared_ptr<Tree> tree_;
  Peekable<uint64_t> limit_;
  uint64_t floor_ = 0;
  uint64_t used_ = 0;
  uint64_t peak_ = 0;
  bool queued_ = false;
  std::atomic<uint64_t> leased_{0};

  alignas(cache_line) Peekable<uint64_t> room_;
  Peekable<uint64_t> ceiling_;
  Peekable<uint64_t> overdraft_;
  Peekable<bool> disturbed_;
};

} // namespace gov
