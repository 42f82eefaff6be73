// A claim is one request for bytes, and run() is the library's one retry loop. Allocations, leases,
// growing regions and wakes all use it. A claim belongs to one thread, which holds no lock.
//
// The caller supplies an attempt, which either succeeds or says what it is short of. Between two
// attempts the claim takes one step that could help. It is refused when no step is left.
//
// The loop ends because every step is of one of three kinds:
//
//   - It waits, which spends some of the time-out. The claim waits only for frees that will
//     complete by themselves, unless the caller has asked to wait for other holders too.
//   - It makes progress that can be measured: fewer bytes are missing than ever before, or fewer
//     are live. Neither can fall for ever.
//   - It merely could help. Each such step has a counter, with a bound in policy/waiting.hpp.
//
// A polled claim takes the same steps, but throws instead of waiting. suspension.hpp has the rest.
#pragma once

#include "budget/account.hpp"
#include "budget/suspension.hpp"

namespace gov {

// What the caller allows a claim to do.
struct Terms {
  uint64_t timeout_ns = GOV_DEFAULT_TIMEOUT_NS;
  bool may_reclaim = true;
  bool waits = false; // for holders to give memory back
  bool skips_queue = false;
  gov_shortfall *shortfall = nullptr; // filled in on a refusal
  Suspension *suspension = nullptr;   // for a polled claim
  bool may_spill = true;              // for an allocation, once the claim has been refused

  // How long it may wait.
  [[nodiscard]] uint64_t patience_ns() const { return may_reclaim ? timeout_ns : 0; }

  // A claim in a capture must not wait for anything outside it, nor call a reclaimer that might.
  [[nodiscard]] Terms in_capture_if(bool is_capturing) const {
    Terms terms = *this;
    terms.may_reclaim = may_reclaim && !is_capturing;
    terms.skips_queue = skips_queue || is_capturing;
    return terms;
  }
};

// Why an attempt failed.
struct Shortage {
  enum class Of : uint8_t {
    budget,    // a limit has no room
    device,    // the device has no memory
    allocator, // an injected allocator has none, although the device has
    addresses, // no more address space can be reserved
    turn,      // the room is kept for an earlier claim
    order,     // a stream must catch up first, or a claim with precedence must end
    luck       // another thread changed things under the attempt, so the next one may succeed
  };

  Of of = Of::budget;
  uint64_t missing = 0;
  // Pending frees of this many bytes would make room, so no reclaimer is asked while there are.
  uint64_t sure_bytes = missing;
  // With this many they might, so they are worth waiting for.
  uint64_t hopeful_bytes = sure_bytes;
  // No step could help.
  bool is_final = false;
  // The attempt has already made what use it could of its own provider's idle pages.
  bool used_own_pages = false;

  // After the device has refused some of `needed` bytes.
  static Shortage of_device(PageSource &source, uint64_t needed) {
    return {Of::device, std::max(excess(needed, source.free_bytes()), source.granule())};
  }

  [[nodiscard]] gov_status status() const;
  [[nodiscard]] Shortage for_good() const {
    Shortage copy = *this;
    copy.is_final = true;
    return copy;
  }
};

class Claim : Immovable, ClaimHistory {
public:
  using ClaimHistory::Answer;

  // A provider's claim also names the provider, and the list of those on the same device.
  Claim(Budget &budget, const Terms &terms, PageHolder *own = nullptr,
        ReclaimSources *on_device = nullptr);
  ~Claim();

  // Calls `attempt` until it returns no shortage. Returns false if the claim is refused.
  template <class Attempt>
  [[nodiscard]] bool run(Attempt attempt) {
    for (;;) {
      seen_ = look();
      const std::optional<Shortage> shortage = attempt();
      if (!shortage)
        return true;
      if (shortage_ = *shortage; !relieve(shortage_))
        return false;
    }
  }

  // These are for attempts.
  // A shortage if an earlier claim is waiting, unless `bytes` more are within a floor.
  std::optional<Shortage> check_turn(uint64_t bytes);
  // A shortage if it should not grow yet, because a claim of another member has precedence.
  std::optional<Shortage> check_precedence();
  // Waits for its turn and then calls `try_charge`, which charges `bytes` to the budget.
  template <class TryCharge>
  std::optional<Shortage> charge(uint64_t bytes, TryCharge try_charge) {
    budget_.confirm_ceiling_for(bytes);
    if (budget_.ceiling() != 0 && bytes > budget_.ceiling())
      return over_budget(bytes).for_good();
    if (const auto queued = bytes == 0 ? std::nullopt : check_turn(bytes))
      return queued;
    if (const auto held_back = bytes == 0 ? std::nullopt : check_precedence())
      return held_back;
    return try_charge() ? std::nullopt : std::optional(over_budget(bytes));
  }
  // The shortage after the budget has refused `bytes`.
  [[nodiscard]] Shortage over_budget(uint64_t bytes) const {
    return {Shortage::Of::budget, std::max<uint64_t>(1, excess(bytes, budget_.room()))};
  }
  // Has providers release idle pages. True if any did.
  bool shed_idle_pages(const Shortage &shortage);
  [[nodiscard]] const Terms &terms() const { return terms_; }
  [[nodiscard]] bool has_time() const { return deadline_.has_time(); }
  // Rises whenever a step has seen memory come back.
  [[nodiscard]] uint64_t gains() const { return gains_; }

  // These are for a refusal.
  // Why the latest attempt failed.
  [[nodiscard]] const Shortage &shortage() const { return shortage_; }
  // Counts the refusal, fills in the caller's shortfall, and returns the same figures.
  gov_shortfall describe(uint64_t requested, uint64_t pending) const;
  // The pending frees that could help, in all providers.
  PendingFrees pending_frees(const Shortage &shortage);
  // The words to add to a message if the host could help by synchronising a stream.
  [[nodiscard]] std::string advice() const;
  // Who holds what, if the limit or the device of a group stands in the way.
  [[nodiscard]] std::optional<Holdings> holdings() const;
  [[nodiscard]] const std::vector<Answer> &answers() const { return answers_; }
  [[nodiscard]] uint64_t waited_ns() const { return deadline_.waited_ns(); }
  // The part of that which no earlier poll has seen.
  [[nodiscard]] uint64_t newly_waited_ns() const { return waited_ns() - earlier_waited_ns_; }

  // Its wait, and what reclaimers gave for it, unless an earlier poll has seen them.
  [[nodiscard]] const gov_claim_counts &newly_met() const { return newly_met_; }

  using ClaimHistory::foreign_refusal;
  using ClaimHistory::foreign_refusal_at;
  // Set if the claim only frees memory under its budget, for another member of the group.
  std::optional<Sacrifice> for_neighbour;

private:
  // What other threads could change in the claim's favour.
  struct Outlook {
    uint64_t room = 0;
    uint64_t progress = 0;
  };

  [[nodiscard]] Outlook look() const { return {budget_.room(), own_ ? own_->progress() : 0}; }
  // The budget that stands in the way. For the device, it is the root.
  [[nodiscard]] Budget::Refusal refusal(const Shortage &shortage) const;
  bool relieve(const Shortage &shortage);
  bool find_memory(const Shortage &shortage);
  bool trim_allocators(const Shortage &shortage);
  bool has_improved();
  bool pause(const Shortage &shortage);
  bool wait(const Shortage &shortage);
  template <class Visit>
  void each_source(ReclaimSources &sources, const Shortage &shortage, Visit visit);
  template <class Visit>
  void each_holder(const Shortage &shortage, Visit visit);
  bool ask_reclaimers(const Shortage &shortage, uint64_t wanted);
  bool ask_next(const Shortage &shortage, uint64_t wanted);
  bool is_live_falling();
  uint64_t ask(Reclaimer &reclaimer, uint64_t wanted);
  [[nodiscard]] std::shared_ptr<Neighbours> neighbours_for(const Shortage &shortage) const;
  bool has_group_made_room();
  bool ask_neighbours(const Shortage &shortage, Sacrifice sacrifice);

  Budget &budget_;
  const Terms terms_;
  PageHolder *own_;
  ReclaimSources *on_device_;
  Suspension::Place *place_; // where a polled claim keeps its waiter and its history
  Deadline deadline_;
  Deadline idle_deadline_{terms_.timeout_ns}; // for neighbours, if it may not reclaim
  Budget::Waiter own_waiter_;
  Budget::Waiter &waiter_;
  const Budget *blocker_ = nullptr;

  Shortage shortage_;
  Outlook seen_; // before the latest attempt
  unsigned lost_races_ = 0;
  unsigned second_looks_ = 0;
  gov_claim_counts newly_met_{};
};

// The message for a claim of `bytes` that has holdings.
Error explain_in_group(const Shortage &shortage, uint64_t bytes, const Holdings &holdings);

// Has each holder of a tree give back the idle pages that a limit no longer allows.
void shed_overdrafts(const Budget &budget);

} // namespace gov
