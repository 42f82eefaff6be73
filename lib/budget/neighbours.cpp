// What budgets and claims do differently in a group. A budget's part runs under its tree's mutex,
// and a claim's part with no lock held. Outside a group, none of it is reached.
#include "budget/claim.hpp"

#include "budget/reclaimer.hpp"
#include "policy/groups.hpp"
#include "text/utf8.hpp"

namespace gov {
namespace {

// Another process chose the name, and the message may well end up on a terminal.
std::string printable_name(std::string_view name) {
  constexpr size_t longest = 32;
  std::string shown;
  while (!name.empty() && shown.size() < longest) {
    const Character letter = first_character(name);
    const bool is_control = letter.point < 0x20 || (letter.point >= 0x7f && letter.point < 0xa0);
    shown += is_control ? "?" : name.substr(0, letter.bytes);
    name.remove_prefix(std::max<size_t>(letter.bytes, 1));
  }
  return shown;
}

} // namespace

std::string Holdings::in_words() const {
  constexpr size_t enough_text = 160; // a whole message has about 500 bytes
  std::string words;
  size_t named = 0;
  for (; named < holders.size() && words.size() < enough_text; ++named) {
    const Holder &holder = holders[named];
    words += (named == 0 ? "`" : ", `") + printable_name(holder.name) + "` (" +
             (holder.is_self ? "this one" : "pid " + std::to_string(holder.pid)) + ") " +
             (holder.floor > holder.bytes ? "has a floor of " : "holds ") +
             std::to_string(std::max(holder.bytes, holder.floor));
  }
  if (named < holders.size())
    words += ", and " + std::to_string(holders.size() - named) + " more hold less";
  return words;
}

void Budget::set_neighbours(std::shared_ptr<Neighbours> neighbours) {
  const std::scoped_lock lock(tree_->lock);
  neighbours_.swap(neighbours);
  allotment_ = {};
  tree_->has_group = std::ranges::any_of(
      tree_->nodes, [](const Budget *node) { return node->neighbours_ != nullptr; });
  refresh_tree();
}

std::shared_ptr<Neighbours> Budget::neighbours() const {
  const std::scoped_lock lock(tree_->lock);
  return neighbours_;
}

void Budget::look_at_neighbours() const {
  const std::scoped_lock lock(tree_->lock);
  const AtScopeEnd refresh([&] { refresh_tree(); });
  for (const Budget *node = this; node != beyond(); node = node->parent_)
    if (node->neighbours_)
      node->neighbours_->look();
}

bool Budget::should_hold_back() const {
  const std::scoped_lock lock(tree_->lock);
  for (const Budget *node = this; node != beyond(); node = node->parent_)
    if (node->neighbours_ && node->neighbours_->should_hold_back())
      return true;
  return false;
}

// The room that was last seen may be out of date either way, so the group has the last word. If its
// state cannot be read, the charge fails, and the claim's next look throws the cause.
bool Budget::try_charge_in_group(uint64_t bytes, Share *share) {
  const auto for_all_groups = [&](auto holds) {
    for (const Budget *node = this; node != beyond(); node = node->parent_)
      if (node->neighbours_ && !holds(*node))
        return false;
    return true;
  };
  if (bytes > room_) {
    for_all_groups([](const Budget &node) {
      return best_effort("reading a group's state", [&] { node.neighbours_->look(); });
    });
    refresh_tree();
  }
  if (bytes > room_)
    return false;
  add_unrefreshed(bytes);
  const bool is_held =
      for_all_groups([](const Budget &node) { return node.neighbours_->try_hold(node.used_); });
  if (!is_held)
    add_unrefreshed(0 - bytes);
  refresh_tree();
  if (is_held && share) {
    share->used = share->used + bytes;
    share->may_be_peak = is_past_peak();
  }
  return is_held;
}

// Holding back is a courtesy, so a claim that cannot wait goes ahead. So does a reclaimer's, which
// the other member may be waiting for. A claim that waits for holders would lose its place in the
// queue, or hold up those behind it, so it goes ahead too.
std::optional<Shortage> Claim::check_precedence() {
  if (!budget_.has_group_in_tree() || terms_.waits || terms_.skips_queue ||
      waited_ns() >= policy::holding_back_ns(terms_.patience_ns()) ||
      Reclaimer::any_in_callback() || !budget_.should_hold_back())
    return std::nullopt;
  // The precedence may have ended since the latest look.
  const bool is_known =
      best_effort("reading a group's state", [&] { budget_.look_at_neighbours(); });
  if (!is_known || !budget_.should_hold_back())
    return std::nullopt;
  return Shortage{Shortage::Of::order};
}

// Those who could relieve the shortage, or null.
std::shared_ptr<Neighbours> Claim::neighbours_for(const Shortage &shortage) const {
  if (!budget_.has_group_in_tree() || for_neighbour)
    return nullptr;
  if (shortage.of == Shortage::Of::device)
    return budget_.neighbours();
  if (shortage.of != Shortage::Of::budget)
    return nullptr;
  const Budget::Refusal refused = refusal(shortage);
  return refused.is_by_group ? refused.by.neighbours() : nullptr;
}

// Whether the group has more room than the latest attempt knew of.
bool Claim::has_group_made_room() {
  if (!budget_.has_group_in_tree() || for_neighbour)
    return false;
  const uint64_t known = std::min(seen_.room, budget_.room());
  budget_.look_at_neighbours();
  return budget_.room() > known && ++second_looks_ < policy::most_second_looks;
}

// Returns true if a neighbour gave something, or time has passed in which one might have. A claim
// that may not reclaim still waits for idle pages, since no callback or stream is involved in that.
bool Claim::ask_neighbours(const Shortage &shortage, Sacrifice sacrifice) {
  const std::shared_ptr<Neighbours> neighbours = neighbours_for(shortage);
  const bool may_ask_reclaimers = terms_.may_reclaim && !Reclaimer::any_in_callback();
  if (!neighbours || (sacrifice == Sacrifice::reclaimable && !may_ask_reclaimers))
    return false;
  const uint64_t timeout_ns = place_ ? terms_.patience_ns() : terms_.timeout_ns;
  Deadline &deadline = terms_.may_reclaim ? deadline_ : idle_deadline_;
  if (timeout_ns != 0 && !deadline.has_time())
    return false;
  if (!appeal_)
    appeal_ = neighbours->begin_appeal();
  const Appeal::Step step = appeal_->advance(sacrifice, shortage.missing, timeout_ns);
  if (step == Appeal::Step::exhausted)
    return false;
  second_looks_ = 0;
  // Any member can take the room that the answer makes, so it must not lie there for long.
  if (step == Appeal::Step::asked)
    deadline.hurry();
  if (step != Appeal::Step::gave)
    return terms_.may_reclaim ? wait(shortage) : idle_deadline_.pause();
  ++gains_;
  budget_.look_at_neighbours();
  return true;
}

std::optional<Holdings> Claim::holdings() const {
  const std::shared_ptr<Neighbours> neighbours = neighbours_for(shortage_);
  return neighbours ? std::optional(neighbours->holdings()) : std::nullopt;
}

Error explain_in_group(const Shortage &shortage, uint64_t bytes, const Holdings &holdings) {
  const bool by_limit = shortage.of == Shortage::Of::budget;
  const std::string of_limit = by_limit ? " of " + std::to_string(holdings.limit) : "";
  return make_error(shortage.status(), 0,
                    "%" PRIu64 " bytes need %" PRIu64 " more than the %s of the group `%s` allows, "
                    "whose members have %" PRIu64 "%s bytes: %s; free memory in one of them, or %s",
                    bytes, shortage.missing, by_limit ? "limit" : "device", holdings.group.c_str(),
                    holdings.bytes, of_limit.c_str(), holdings.in_words().c_str(),
                    by_limit ? "raise the limit" : "make room outside the group");
}

} // namespace gov
