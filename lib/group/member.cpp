// A member's reads and writes of the ledger, under its mutex.
#include "group/member.hpp"

#include "base/error.hpp"
#include "group/round.hpp"
#include "os/clock.hpp"
#include "policy/groups.hpp"

#include <gov/budget.h>

#include <sys/random.h>

namespace gov::group {
namespace {

// A process's id means nothing in another container, and is used again.
uint64_t new_member_id() {
  uint64_t bits = 0;
  if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
    fail_system(GOV_ERROR_INTERNAL, "getrandom");
  return 1 + bits % (id_bound - 1);
}

} // namespace

Member::Member(Folder in, Key key, uint32_t ordinal, const std::string &name, uint64_t limit)
    : folder(std::move(in)), id(new_member_id()),
      ledger_(folder, std::move(key), Ledger::IfMissing::create) {
  ledger_.take_slot(id);
  const Limit found = ledger_.limit();
  record_.id = id;
  record_.pid = static_cast<uint64_t>(getpid());
  record_.ordinal = ordinal;
  record_.limit = found;
  name.copy(record_.name.data(), record_.name.size() - 1);
  if (ledger_.member_count() == 0) {
    record_.limit = {found.stamp + 1, limit, limit};
  } else if (limit != 0 && limit != found.bytes && limit != found.declared) {
    if (found.bytes != 0)
      fail(GOV_ERROR_INVALID_ARGUMENT,
           "the group `%s` has a limit of %" PRIu64 " bytes, and `group_limit` is %" PRIu64
           "; leave it out, or change the group's with `gov limit`",
           ledger_.key.group.c_str(), found.bytes, limit);
    record_.limit = {found.stamp + 1, limit, limit};
    replaced_limit_ = found;
  }
  write();
  read();
}

void Member::write() {
  is_unwritten_ = true;
  ledger_.write(record_);
  is_unwritten_ = false;
}

// The next look tries again, and throws if that fails too.
void Member::write_later_if_need_be() noexcept {
  best_effort("writing a group's state", [&] { write(); });
}

void Member::read() {
  is_readable_ = false;
  if (is_unwritten_)
    write();
  ledger_.read();
  others_claimed_ = others_held_ = 0;
  ledger_.each_member([&](const Record &other) {
    if (other.id == id)
      return;
    others_claimed_ = saturated_sum(others_claimed_, other.claimed);
    others_held_ = saturated_sum(others_held_, std::max(other.held, other.floor));
  });
  record_.limit = ledger_.limit();
  is_readable_ = true;
}

void Member::look() {
  const std::scoped_lock lock(mutex_);
  read();
}

uint64_t Member::missing_for(uint64_t bytes) const {
  const uint64_t limit = record_.limit.bytes;
  return limit == 0 ? 0 : excess(saturated_sum(others_claimed_, bytes), limit);
}

// Returns 0, or else how many bytes the group lacks. It reads before it writes too, so that a
// member which is stopped in between has claimed only bytes that it could have had.
uint64_t Member::try_take(uint64_t floor, uint64_t used) {
  const uint64_t before = record_.claimed;
  const uint64_t wanted = std::max(floor, used);
  for (unsigned collisions = 0; wanted > before; sched_yield()) {
    read();
    if (const uint64_t missing = missing_for(wanted); missing != 0)
      return missing;
    if (record_.limit.bytes == 0)
      break;
    AtScopeEnd step_back([&] {
      record_.claimed = before;
      write_later_if_need_be();
    });
    record_.claimed = wanted;
    write();
    read();
    if (missing_for(wanted) == 0) {
      step_back.dismiss();
      break;
    }
    if (++collisions == policy::most_collisions)
      return missing_for(wanted);
  }
  record_.claimed = wanted;
  record_.floor = floor;
  record_.held = used;
  write_later_if_need_be();
  return 0;
}

bool Member::try_hold(uint64_t used) noexcept {
  const std::scoped_lock lock(mutex_);
  bool is_held = used <= record_.held;
  if (!is_held)
    best_effort("charging a group", [&] { is_held = try_take(record_.floor, used) == 0; });
  return is_held;
}

Neighbours::Allotment Member::settle(uint64_t used) noexcept {
  const std::scoped_lock lock(mutex_);
  if (used != record_.held) {
    refunded_ += excess(record_.held, used);
    record_.held = used;
    record_.claimed = std::max(used, record_.floor);
    write_later_if_need_be();
  }
  Allotment allotment;
  if (const uint64_t limit = record_.limit.bytes; limit != 0)
    allotment = {std::max(record_.floor, excess(limit, others_claimed_)),
                 std::max(record_.floor, excess(limit, others_held_)),
                 std::max(record_.floor, limit)};
  if (!is_readable_)
    allotment.most = 0;
  return allotment;
}

void Member::reserve(uint64_t floor, uint64_t used) {
  Round round(shared_from_this());
  const auto try_now = [&] {
    const std::scoped_lock lock(mutex_);
    return try_take(floor, std::max(used, record_.held));
  };
  bool is_last_try = false;
  for (Deadline deadline(GOV_DEFAULT_TIMEOUT_NS); const uint64_t missing = try_now();) {
    if (is_last_try) {
      const Holdings all = holdings();
      fail(GOV_ERROR_OVER_BUDGET,
           "%s of %" PRIu64 " bytes needs %" PRIu64 " more than the limit of the group `%s` "
           "allows, which is %" PRIu64 ": %s",
           floor >= used ? "a floor" : "the provider's use", std::max(floor, used), missing,
           all.group.c_str(), all.limit, all.in_words().c_str());
    }
    const Appeal::Step step = round.advance(Sacrifice::idle_pages, missing, GOV_DEFAULT_TIMEOUT_NS);
    is_last_try =
        step == Appeal::Step::exhausted || (step != Appeal::Step::gave && !deadline.pause());
  }
}

void Member::lower_floor(uint64_t floor) noexcept {
  const std::scoped_lock lock(mutex_);
  record_.floor = floor;
  record_.claimed = std::max(record_.held, floor);
  write_later_if_need_be();
}

Limit Member::change_limit(Limit limit) {
  const std::scoped_lock lock(mutex_);
  read();
  limit.stamp = record_.limit.stamp + 1;
  const Limit before = std::exchange(record_.limit, limit);
  write_later_if_need_be();
  return before;
}

void Member::publish(const Figures &figures) noexcept {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(record_.figures, figures) != figures)
    write_later_if_need_be();
}

void Member::rename(std::string_view name) noexcept {
  const std::scoped_lock lock(mutex_);
  record_.name = {};
  std::copy_n(name.begin(), std::min(name.size(), record_.name.size() - 1), record_.name.begin());
  write_later_if_need_be();
}

void Member::begin_precedence() noexcept {
  const std::scoped_lock lock(mutex_);
  ++claims_with_precedence_;
  if (const uint64_t now = now_ns(); !policy::has_precedence(record_.precedence_ns, now)) {
    record_.precedence_ns = now;
    write_later_if_need_be();
  }
}

void Member::end_precedence() noexcept {
  const std::scoped_lock lock(mutex_);
  if (--claims_with_precedence_ == 0) {
    record_.precedence_ns = 0;
    write_later_if_need_be();
  }
}

// Of several members with precedence, the earliest goes first. A member that is below its floor
// does not hold back, since the room up to that floor is its own.
bool Member::should_hold_back() {
  const std::scoped_lock lock(mutex_);
  const uint64_t now = now_ns();
  const auto place = [&](const Record &each) {
    return policy::has_precedence(each.precedence_ns, now) ? each.precedence_ns : UINT64_MAX;
  };
  bool is_behind = false;
  ledger_.each_member([&](const Record &other) {
    is_behind = is_behind || (other.id != id && place(other) < place(record_));
  });
  return is_behind && record_.held >= record_.floor;
}

Record Member::record() {
  const std::scoped_lock lock(mutex_);
  return record_;
}

std::vector<Member::Other> Member::others() {
  std::vector<Other> all;
  const std::scoped_lock lock(mutex_);
  ledger_.each_member([&](const Record &other) {
    if (other.id != id)
      all.push_back({other.id, excess(other.held, other.floor),
                     excess(other.held, std::max(other.floor, other.figures.live))});
  });
  return all;
}

uint64_t Member::writes_of_others() {
  uint64_t sum = 0;
  const std::scoped_lock lock(mutex_);
  ledger_.each_member([&](const Record &other) { sum += other.id == id ? 0 : other.writes; });
  return sum;
}

std::unique_ptr<Appeal> Member::begin_appeal() {
  return std::make_unique<Round>(shared_from_this());
}

Holdings Member::holdings() {
  const std::scoped_lock lock(mutex_);
  Holdings all{ledger_.key.group, record_.limit.bytes, 0, {}};
  ledger_.each_member([&](const Record &found) {
    const Record &each = found.id == id ? record_ : found;
    all.bytes = saturated_sum(all.bytes, std::max(each.held, each.floor));
    all.holders.push_back({each.name.data(), each.pid, each.held, each.floor, each.id == id});
  });
  std::ranges::sort(all.holders, std::greater(), [](const Holdings::Holder &holder) {
    return std::max(holder.bytes, holder.floor);
  });
  return all;
}

} // namespace gov::group
