// A budget is a node in a tree of limits. Memory is charged to it before it is mapped, and refunded
// after it is gone.
//
// Thread-safe. One mutex guards the figures of a whole tree, so nothing is charged under a spin
// lock. Each change works out again what every node has room for. The warm path can then read that
// with no lock, from one cache line, at any depth.
#pragma once

#include "base/counted.hpp"
#include "budget/claim_counters.hpp"
#include "budget/neighbours.hpp"
#include "budget/reclaim_sources.hpp"
#include "policy/tenants.hpp"

#include <gov/budget.h>

struct gov_budget {};

namespace gov {

// Names a budget that buffers or regions have named, while it exists. 0 is none. See tenancy.hpp.
using TenantNumber = uint16_t;

class Budget : public gov_budget, public Counted<Budget> {
public:
  struct Figures {
    std::string name;
    size_t depth = 0;
    gov_budget_stats stats{};
    gov_claim_counts counts{};
    uint64_t id = 0;
    std::string parent; // its name; empty for a root
  };

  // A limit of 0 is none.
  static Ref<Budget> create(std::string name, uint32_t tier, Budget *parent, uint64_t limit);
  [[gnu::noinline]] void last_release();

  [[nodiscard]] const std::string &name() const { return name_; }
  // No other budget of the process ever has it.
  [[nodiscard]] uint64_t id() const { return id_; }
  [[nodiscard]] uint32_t tier() const { return tier_; }
  [[nodiscard]] uint64_t limit() const { return limit_; }
  [[nodiscard]] ReclaimSources &sources() const { return tree_->sources; }
  [[nodiscard]] TenantNumber tenant_number() const { return tenant_number_; }
  // The budget that a caller knows it as: itself, or the tenant of a tenancy.
  [[nodiscard]] Budget &named() { return is_tenancy() ? *parent_ : *this; }
  [[nodiscard]] const Budget &named() const { return is_tenancy() ? *parent_ : *this; }
  [[nodiscard]] const Budget &root() const { return parent_ ? parent_->root() : *this; }

  // These look at the budgets above too.
  [[nodiscard]] uint64_t room() const { return room_; }
  // The most that it could ever have, or 0 if nothing limits it.
  [[nodiscard]] uint64_t ceiling() const { return ceiling_; }
  // What it should give back, because a limit was lowered below what is used.
  [[nodiscard]] uint64_t overdraft() const { return overdraft_; }
  // Whether a claim is waiting that later ones here must stay behind.
  [[nodiscard]] bool is_queued() const { return queued_; }
  // Whether it is overdrawn or has a claim waiting, so that nobody may quietly reuse memory.
  [[nodiscard]] bool is_disturbed() const { return disturbed_; }
  // Whether it is nearly spent, or could not take `bytes` more.
  [[nodiscard]] bool is_tight_for(uint64_t bytes) const {
    return policy::is_tight(room(), ceiling(), bytes);
  }

  // Makes it disturbed for good. That is for a provider that will never have a warm path, whose
  // calls then turn back before they take a lock. Budgets under it, and so its tenants' allowances,
  // are not affected.
  void shut_warm_path();
  void set_limit(uint64_t limit);
  // Sets the bytes that are kept for this budget. The caller has charged them, and refunds them
  // next.
  void set_floor(uint64_t floor);

  // Puts it in a group, which then bounds what it uses as a limit does. Null takes it out again.
  void set_neighbours(std::shared_ptr<Neighbours> neighbours);
  [[nodiscard]] std::shared_ptr<Neighbours> neighbours() const;
  [[nodiscard]] bool has_group_in_tree() const { return tree_->has_group; }
  // Brings the room up to date with the groups of this budget and those above it.
  void look_at_neighbours() const;
  // Does that if `bytes` pass the ceiling, since another process may have raised it.
  void confirm_ceiling_for(uint64_t bytes) const {
    if (has_group_in_tree() && bytes > ceiling() - 1)
      look_at_neighbours();
  }
  // Whether another member's claim has precedence in one of those groups, as of the latest look.
  [[nodiscard]] bool should_hold_back() const;

  // One payer's part of what is charged here. It changes under the tree's lock, which spares the
  // payer an atomic addition, and a second turn of that lock to learn that there is no new peak.
  struct Share {
    Peekable<uint64_t> used;
    Peekable<bool> may_be_peak; // as of its latest charge
  };

  [[nodiscard]] bool try_charge(uint64_t bytes, Share *share = nullptr);
  void overdraw(uint64_t bytes);
  void refund(uint64_t bytes, Share *share = nullptr);
  // Call it once a charge has become memory, so that one that was rolled back leaves no trace.
  void note_peak();
  // Says that it is a provider's own, and so is charged for more than its children and leases.
  void note_account() { has_account_ = true; }
  void note_leased(int64_t change) { leased_ += static_cast<uint64_t>(change); }

  struct Refusal {
    const Budget &by;
    uint64_t missing = 0;     // under that budget's own limit; one above it may lack more
    bool is_by_group = false; // its own limit has the room, and its group has not
  };
  // The lowest budget, from this one up, that would refuse `bytes` more; or this one.
  [[nodiscard]] Refusal refusal_of(uint64_t bytes) const;
  // How many of the bytes charged here may be taken for `claimant`, which can be of another tree.
  // Bytes within a floor may not.
  [[nodiscard]] uint64_t spare_for(const Budget &claimant) const;
  [[nodiscard]] bool is_under(const Budget &other) const;

  [[nodiscard]] gov_budget_stats stats() const;
  // The whole tree, each parent before its children.
  [[nodiscard]] std::vector<Figures> survey() const { return root().survey_subtree(); }
  // The same, for this budget and those under it.
  [[nodiscard]] std::vector<Figures> survey_subtree() const;
  [[nodiscard]] std::vector<Ref<Budget>> children() const;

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

  // No claim is in progress. Returns what is charged here, apart from leases and children.
  uint64_t validate() const;

  mutable ClaimCounters counters;

private:
  friend class Tenancy;
  friend class Tenancies;

  struct Tree {
    BriefMutex lock{Rank::budget_tree};
    std::vector<Budget *> nodes; // depth first, and siblings from the oldest
    Waiter *waiters = nullptr;
    Peekable<bool> has_waiters;
    Peekable<bool> has_group;
    uint64_t tickets = 0;
    size_t tenancies = 0;
    bool has_shut_allowances = false; // a refresh found some that must now be recalled
    ReclaimSources sources;
  };
  // How a node stands, with the nodes above it taken into account. The default is no constraint.
  struct Standing {
    uint64_t room = UINT64_MAX;
    uint64_t ceiling = 0;
    uint64_t overdraft = 0;
    bool is_queued = false;
    bool has_floor = false;
  };
  static constexpr size_t most_depth = 32;

  Budget(std::string name, uint32_t tier, Budget *parent, uint64_t limit, Budget *top);
  ~Budget() = default;
  void join_tree();

  [[nodiscard]] bool is_tenancy() const { return top_ != nullptr; }
  // The first node that a charge here does not reach, or null.
  [[nodiscard]] const Budget *beyond() const { return top_ ? top_->parent_ : nullptr; }

  // These hold the tree's lock.
  [[nodiscard]] uint64_t own_room() const { return std::min(room_in_limit(), room_in_group()); }
  [[nodiscard]] uint64_t room_in_group() const {
    return allotment_.most == UINT64_MAX ? UINT64_MAX : excess(allotment_.most, used_);
  }
  [[nodiscard]] uint64_t room_in_limit() const {
    if (limit_ != 0)
      return excess(limit_, used_);
    // With no limit, only a count that is about to overflow refuses anything.
    return used_ < UINT64_MAX / 2 ? UINT64_MAX : UINT64_MAX - used_;
  }
  [[nodiscard]] bool is_past_peak() const {
    return used_ > peak_ || (parent_ && parent_->is_past_peak());
  }
  [[nodiscard]] bool is_within_floor(uint64_t more = 0) const {
    return floor_ != 0 && used_ <= floor_ && more <= floor_ - used_;
  }
  [[nodiscard]] uint64_t waiters_before(uint64_t ticket) const;
  [[nodiscard]] gov_budget_stats stats_locked() const;
  // What its parent is charged for it.
  [[nodiscard]] uint64_t counted_above() const { return std::max(used_, floor_) - in_pages_; }
  [[nodiscard]] bool try_charge_in_group(uint64_t bytes, Share *share);
  [[gnu::noinline]] void add(uint64_t change);
  const Budget &add_unrefreshed(uint64_t change);
  [[nodiscard]] Standing standing_under(const Standing &above) const;
  [[nodiscard]] Standing standing_from(const Budget &top) const;
  void refresh_tree() const { root().refresh_subtree(); }
  [[gnu::noinline]] void refresh_subtree() const;
  void refresh();
  void add_within_limit(uint64_t change);
  template <class Predicate>
  void recall_if(Predicate matters) const;
  [[gnu::noinline]] void recall_for_this() const;
  [[nodiscard]] uint64_t charged_for_others() const;
  void validate_node() const;

  const std::string name_;
  const uint64_t id_;
  const uint32_t tier_;
  Budget *const parent_;
  Ref<Budget> parent_reference_; // a tenancy has one only after the tenant's last other has gone
  Budget *const top_;            // for a tenancy, the highest budget that it charges; else null
  const size_t depth_;
  const std::shared_ptr<Tree> tree_;
  Peekable<uint64_t> limit_;
  bool has_warm_path_ = true;
  uint64_t floor_ = 0;
  uint64_t used_ = 0;
  uint64_t peak_ = 0;
  // The bytes of tenancies whose top this is. The parent counts those as its providers' pages.
  uint64_t in_pages_ = 0;
  mutable uint64_t waiter_count_ = 0;
  Peekable<bool> queued_;
  std::atomic<bool> has_account_{false};
  std::atomic<uint64_t> leased_{0};
  std::shared_ptr<Neighbours> neighbours_;
  Neighbours::Allotment allotment_;

  alignas(cache_line) Peekable<uint64_t> room_;
  Peekable<uint64_t> ceiling_;
  Peekable<uint64_t> overdraft_;
  Peekable<bool> disturbed_;

  // The warm path of a tenant reads these, which seldom change.
  alignas(cache_line) Peekable<TenantNumber> tenant_number_;
  Peekable<uint64_t> most_allowance_; // of a tenancy, in each cache
};

} // namespace gov
