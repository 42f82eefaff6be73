#include "budget/claim.hpp"

#include "budget/reclaimer.hpp"

namespace gov {
namespace {

// These end a claim whose gains others keep taking, or whose reclaimer only says that it gives.
constexpr unsigned most_sheddings = 64;
constexpr unsigned most_stalls = 16;
// How often a claim that waits for holders asks the reclaimers again.
constexpr uint64_t round_interval_ns = 50'000'000;

} // namespace

Claim::Claim(Budget &budget, const Terms &terms, const Pool *own)
    : budget_(budget), terms_(terms), own_(own),
      deadline_(terms.may_reclaim ? terms.timeout_ns : 0) {}

Claim::~Claim() {
  if (waiter_.at)
    budget_.dequeue(waiter_);
}

bool Claim::take_turn(uint64_t bytes) {
  // A reclaimer may be working for the very claim that it would wait behind.
  if (!budget_.has_waiters_in_tree() || terms_.skips_queue || Reclaimer::any_in_callback())
    return true;
  while ((blocker_ = budget_.blocker(waiter_, bytes))) {
    if (terms_.waits && waiter_.at != blocker_)
      budget_.enqueue(waiter_, *blocker_);
    if (!pause())
      return false;
  }
  return true;
}

const Budget &Claim::refuser(const Shortage &shortage) const {
  if (shortage.queued)
    return *blocker_;
  if (shortage.status != GOV_ERROR_OVER_BUDGET)
    return budget_.root();
  const uint64_t room = budget_.room();
  return budget_.refuser(room + std::min(shortage.missing, UINT64_MAX - room));
}

template <class Visit>
void Claim::each_donor(const Shortage &shortage, Visit visit) {
  if (shortage.status == GOV_ERROR_OUT_OF_ADDRESS_SPACE)
    return;
  const Budget &limiting = refuser(shortage);
  budget_.donors().each([&](const Donor &donor) {
    const uint64_t spare =
        own_ && donor.pool == own_ ? 0 : donor.budget.spare_for(budget_, limiting);
    return spare == 0 || visit(donor, spare);
  });
}

bool Claim::shed_pools(const Shortage &shortage) {
  uint64_t shed = 0;
  if (sheddings_ < most_sheddings) {
    each_donor(shortage, [&](const Donor &donor, uint64_t spare) {
      if (donor.pool)
        shed += donor.pool->shed(std::min(spare, shortage.missing - shed));
      return shed < shortage.missing;
    });
  }
  sheddings_ += shed >= shortage.missing ? 1 : 0;
  return shed != 0;
}

uint64_t Claim::pending_in_pools(const Shortage &shortage) {
  uint64_t pending = 0;
  each_donor(shortage, [&](const Donor &donor, uint64_t spare) {
    pending += donor.pool ? std::min(spare, donor.pool->pending_bytes()) : 0;
    return true;
  });
  return pending;
}

// The note is made first, so that a claim cannot fail for it after a holder has given memory up.
uint64_t Claim::ask(Reclaimer &reclaimer, uint64_t wanted) {
  auto answer = std::ranges::find(answers_, reclaimer.name(), &Answer::reclaimer);
  if (answer == answers_.end())
    answer = answers_.insert(answer, {reclaimer.name(), wanted});
  const uint64_t given = reclaimer.ask(wanted);
  answer->given += given;
  ++answer->calls;
  return given;
}

// Small frees are progress long before they empty a page. The first look has nothing to go by.
bool Claim::is_live_falling() {
  uint64_t live = 0;
  budget_.donors().each([&](const Donor &donor) {
    live += donor.pool ? donor.pool->live_bytes() : 0;
    return true;
  });
  return live != 0 && live < std::exchange(least_live_, std::min(least_live_, live));
}

bool Claim::ask_next(const Shortage &shortage) {
  bool gave = false;
  each_donor(shortage, [&](const Donor &donor, uint64_t spare) {
    if (!donor.reclaimer || donor.rank() < next_rank_)
      return true;
    gave = ask(*donor.reclaimer, std::min(spare, shortage.missing)) != 0;
    next_rank_ = donor.rank();
    if (!gave || (++stalls_ % most_stalls == 0 && !is_live_falling())) {
      ++next_rank_.second;
      stalls_ = 0;
    }
    return !gave;
  });
  return gave;
}

bool Claim::ask_reclaimers(const Shortage &shortage) {
  if (!terms_.may_reclaim || Reclaimer::any_in_callback())
    return false;
  if (shortage.missing < least_missing_) {
    progressed_ = least_missing_ != UINT64_MAX;
    least_missing_ = shortage.missing;
    stalls_ = 0;
  }
  if (ask_next(shortage))
    return true;
  // What one gave may have let an earlier one give more.
  if (!std::exchange(progressed_, false))
    return false;
  next_rank_ = {INT64_MIN, 0};
  return ask_next(shortage);
}

bool Claim::wait_for_holders(const Shortage &shortage) {
  if (!terms_.waits || shortage.status == GOV_ERROR_OUT_OF_ADDRESS_SPACE)
    return false;
  if (const Budget &at = refuser(shortage); waiter_.at != &at)
    budget_.enqueue(waiter_, at);
  if (waited_ns() - round_began_ns_ >= round_interval_ns) {
    round_began_ns_ = waited_ns();
    next_rank_ = {INT64_MIN, 0};
    sheddings_ = 0;
  }
  return pause();
}

bool Claim::relieve(const Shortage &shortage) {
  const uint64_t room = budget_.room();
  if (shed_pools(shortage))
    return true;
  if (pending_in_pools(shortage) >= shortage.missing && (wait_for_holders(shortage) || pause()))
    return true;
  // Frees may have completed since the pools were first asked.
  return shed_pools(shortage) || budget_.room() > room || ask_reclaimers(shortage) ||
         wait_for_holders(shortage);
}

gov_shortfall Claim::describe(uint64_t requested, const Shortage &shortage,
                              uint64_t pending) const {
  const bool by_budget = shortage.status == GOV_ERROR_OVER_BUDGET;
  const Budget &budget = by_budget ? refuser(shortage) : budget_;
  const gov_budget_stats stats = budget.stats();
  gov_shortfall shortfall{
      0, 0, requested, shortage.missing, stats.used_bytes, stats.limit_bytes, pending, {}};
  if (by_budget)
    budget.name().copy(shortfall.budget, sizeof shortfall.budget - 1);
  if (terms_.shortfall)
    *terms_.shortfall = shortfall;
  return shortfall;
}

void shed_overdrafts(const Budget &budget) {
  budget.donors().each([](const Donor &donor) {
    if (const uint64_t overdraft = donor.budget.overdraft(); donor.pool && overdraft != 0)
      donor.pool->shed(overdraft);
    return true;
  });
}

} // namespace gov
