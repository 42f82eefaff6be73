// Whom a claim asks next, and how long it waits for them. It runs on the claim's thread.
#include "group/round.hpp"

#include "os/clock.hpp"
#include "policy/groups.hpp"

namespace gov::group {

// Returns true if any member gave something. One that gave all that it was asked for may have more.
bool Round::collect_answers() {
  bool gave = false;
  for (auto &[id, asked] : asked_) {
    const Call::State state = asked.call ? asked.call->poll() : Call::State::waiting;
    if (!asked.call || state == Call::State::waiting)
      continue;
    const uint64_t given = state == Call::State::answered ? asked.call->reply().amount : 0;
    if (given < asked.bytes || ++gifts_ >= policy::most_gifts) {
      asked.has_no_idle_pages = true;
      asked.has_nothing_to_reclaim |= asked.sacrifice == Sacrifice::reclaimable;
    }
    // One that has ended has given everything.
    gave = gave || given != 0 || state == Call::State::broken;
    asked.call.reset();
    if (!gave)
      member_->look(); // it has published its live bytes
  }
  return gave;
}

bool Round::has_call_younger_than(uint64_t age_ns, std::optional<Sacrifice> of) const {
  const uint64_t now = now_ns();
  return std::ranges::any_of(asked_, [&](const auto &entry) {
    const Asked &asked = entry.second;
    return asked.call && (!of || asked.sacrifice == of) && now - asked.since_ns < age_ns;
  });
}

std::optional<Member::Other> Round::next_to_ask(Sacrifice sacrifice) {
  const auto promise = [&](const Member::Other &other) {
    return std::pair(sacrifice == Sacrifice::idle_pages ? other.idle : 0, other.spare);
  };
  std::optional<Member::Other> best;
  for (const Member::Other &other : member_->others()) {
    const Asked &asked = asked_[other.id];
    const bool is_spent =
        sacrifice == Sacrifice::idle_pages ? asked.has_no_idle_pages : asked.has_nothing_to_reclaim;
    if (other.spare != 0 && !asked.call && !is_spent && (!best || promise(other) > promise(*best)))
      best = other;
  }
  return best;
}

void Round::set_precedence(bool has) noexcept {
  if (std::exchange(has_precedence_, has) == has)
    return;
  if (has)
    member_->begin_precedence();
  else
    member_->end_precedence();
}

bool Round::begin_another_pass() {
  const uint64_t writes = member_->writes_of_others();
  const bool goes_on =
      passes_ < policy::most_passes && std::exchange(writes_seen_, writes) != writes;
  set_precedence(goes_on);
  if (!goes_on)
    return false;
  ++passes_;
  for (auto &[id, asked] : asked_)
    asked.has_no_idle_pages = false;
  return true;
}

Appeal::Step Round::advance(Sacrifice sacrifice, uint64_t missing, uint64_t timeout_ns) {
  if (timeout_ns == 0) {
    // This claim cannot wait for an answer, but the next one can find the room. It cannot learn who
    // is stopped either, so it asks everyone.
    if (!std::exchange(has_hinted_, true))
      for (const Member::Other &other : member_->others())
        if (other.spare != 0)
          Call(member_->folder, other.id, {.kind = Request::hint, .amount = missing}).poll();
    return Step::exhausted;
  }
  if (collect_answers())
    return Step::gave;
  const bool asks_reclaimers = sacrifice == Sacrifice::reclaimable;
  if (has_call_younger_than(policy::next_neighbour_ns(asks_reclaimers, timeout_ns), sacrifice))
    return Step::waiting;
  if (const std::optional<Member::Other> other = next_to_ask(sacrifice)) {
    Asked &asked = asked_[other->id];
    asked.sacrifice = sacrifice;
    asked.bytes = std::min(missing, other->spare);
    asked.since_ns = now_ns();
    asked.call.emplace(member_->folder, other->id,
                       Request{.kind = asks_reclaimers ? Request::reclaimable : Request::idle_pages,
                               .amount = asked.bytes,
                               .timeout_ns = timeout_ns});
    return Step::asked;
  }
  // Further passes come last, so that they take no time from the claim's other steps.
  if (asks_reclaimers && begin_another_pass())
    return Step::waiting;
  has_asked_all_ = has_asked_all_ || asks_reclaimers;
  // After the reclaimers no step is left, so any answer that may still come is waited for.
  return has_call_younger_than(policy::neighbour_patience_ns(asks_reclaimers, timeout_ns),
                               asks_reclaimers ? std::nullopt : std::optional(sacrifice))
             ? Step::waiting
             : Step::exhausted;
}

void Round::restart() {
  if (!std::exchange(has_asked_all_, false))
    return;
  gifts_ = 0;
  for (auto &[id, asked] : asked_)
    asked.has_no_idle_pages = asked.has_nothing_to_reclaim = false;
}

} // namespace gov::group
