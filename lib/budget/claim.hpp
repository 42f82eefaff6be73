// One request for bytes, and the steps that can make room for it. Used by one thread, with no lock
// held. After a step gives true, the caller tries again.
#pragma once

#include "base/deadline.hpp"
#include "budget/account.hpp"

#include <optional>

namespace gov {

struct Terms {
  uint64_t timeout_ns = GOV_DEFAULT_TIMEOUT_NS;
  bool may_reclaim = true;
  bool waits = false; // for holders to give memory back
  bool skips_queue = false;
  gov_shortfall *shortfall = nullptr; // filled in on a refusal
};

struct Shortage {
  uint64_t missing = 0;
  gov_status status = GOV_ERROR_OVER_BUDGET; // who is short: a budget, the device or addresses
  bool queued = false;                       // room is kept for an earlier claim
};

class Claim : Immovable {
public:
  struct Answer {
    std::string reclaimer;
    uint64_t wanted = 0; // the first time
    uint64_t given = 0;
    uint64_t calls = 0;
  };

  // `own` is a pool that the caller sees to itself.
  Claim(Budget &budget, const Terms &terms, const Pool *own = nullptr);
  ~Claim();

  // Waits behind earlier claims, unless `bytes` more are within a floor. False if the time ran out.
  bool take_turn(uint64_t bytes);

  bool shed_pools(const Shortage &shortage);
  uint64_t pending_in_pools(const Shortage &shortage);
  bool pause() { return deadline_.pause(); }
  bool ask_reclaimers(const Shortage &shortage);
  bool wait_for_holders(const Shortage &shortage);
  // All of those, in order.
  bool relieve(const Shortage &shortage);

  // Calls `try_charge` until it succeeds, or gives the shortage that could not be relieved.
  template <class TryCharge>
  std::optional<Shortage> charge(uint64_t bytes, TryCharge try_charge) {
    const auto shortage = [&] {
      return Shortage{std::max<uint64_t>(1, excess(bytes, budget_.room()))};
    };
    if (bytes == 0 && try_charge())
      return std::nullopt;
    if (budget_.ceiling() != 0 && bytes > budget_.ceiling())
      return shortage();
    if (!take_turn(bytes))
      return Shortage{bytes, GOV_ERROR_OVER_BUDGET, true};
    // The last try catches a release that ended while the steps were looking.
    for (bool hope = true; !try_charge(); hope = relieve(shortage()))
      if (!hope)
        return shortage();
    return std::nullopt;
  }

  // The budget that stands in the way; for the device, the root.
  [[nodiscard]] const Budget &refuser(const Shortage &shortage) const;
  // Fills in the caller's shortfall, and gives the same figures.
  gov_shortfall describe(uint64_t requested, const Shortage &shortage, uint64_t pending) const;

  [[nodiscard]] const std::vector<Answer> &answers() const { return answers_; }
  [[nodiscard]] uint64_t waited_ns() const { return deadline_.waited_ns(); }

private:
  template <class Visit>
  void each_donor(const Shortage &shortage, Visit visit);
  bool ask_next(const Shortage &shortage);
  bool is_live_falling();
  uint64_t ask(Reclaimer &reclaimer, uint64_t wanted);

  Budget &budget_;
  const Terms terms_;
  const Pool *own_;
  Deadline deadline_;
  Budget::Waiter waiter_;
  const Budget *blocker_ = nullptr;
  unsigned sheddings_ = 0;

  std::pair<int64_t, uint64_t> next_rank_{INT64_MIN, 0}; // the first reclaimer still to ask
  uint64_t least_missing_ = UINT64_MAX;
  uint64_t least_live_ = UINT64_MAX;
  unsigned stalls_ = 0;
  bool progressed_ = false;
  uint64_t round_began_ns_ = 0;
  std::vector<Answer> answers_;
};

// Has each pool of a tree give back the idle pages that a limit no longer allows.
void shed_overdrafts(const Budget &budget);

} // namespace gov
