// This file has the arithmetic of a tree of budgets. Every figure changes under the tree's one
// mutex.
#include "budget/budget.hpp"

namespace gov {
namespace {

// Leaves the line alone if nothing has changed, since other threads keep reading it.
template <class T>
void update(Peekable<T> &field, T value) {
  if (field != value)
    field = value;
}

} // namespace

// Works out what this node may have. It has the room that its parent has, plus the unused part of
// its own floor, since the parent has been charged for that already.
void Budget::refresh() {
  uint64_t room = own_room();
  uint64_t ceiling = limit_;
  uint64_t overdraft = ceiling == 0 ? 0 : excess(used_, ceiling);
  queued_ = waiters_before(UINT64_MAX) != 0;
  if (parent_) {
    const uint64_t above = parent_->room_;
    room = std::min(room, above + std::min(excess(floor_, used_), UINT64_MAX - above));
    if (const uint64_t most = std::max(floor_, parent_->ceiling());
        parent_->ceiling_ != 0 && (ceiling == 0 || most < ceiling))
      ceiling = most;
    overdraft = std::max(overdraft, std::min(parent_->overdraft(), excess(used_, floor_)));
    queued_ = queued_ || (parent_->queued_ && !is_within_floor());
  }
  update(room_, room);
  update(ceiling_, ceiling);
  update(overdraft_, overdraft);
  update(disturbed_, queued_ || overdraft != 0);
}

void Budget::refresh_tree() const {
  update(tree_->has_waiters, tree_->waiters != nullptr);
  std::ranges::for_each(tree_->nodes, &Budget::refresh);
}

// Adds to what is used here and above. A parent sees only the change beyond a child's floor. A
// refund is passed as a number that wraps.
void Budget::add(uint64_t change) {
  for (Budget *node = this; node && change != 0; node = node->parent_.get()) {
    const uint64_t before = std::max(node->used_, node->floor_);
    node->used_ += change;
    change = std::max(node->used_, node->floor_) - before;
  }
  refresh_tree();
}

Budget::Budget(std::string name, uint32_t tier, Budget *parent, uint64_t limit)
    : name_(std::move(name)), tier_(tier), parent_(share(parent)),
      depth_(parent ? parent->depth_ + 1 : 0),
      tree_(parent ? parent->tree_ : std::make_shared<Tree>()), limit_(limit) {
  const std::scoped_lock lock(tree_->lock);
  std::vector<Budget *> &nodes = tree_->nodes;
  const auto is_kin = [&](const Budget *node) { return parent && node->is_under(*parent); };
  nodes.insert(std::find_if(nodes.rbegin(), nodes.rend(), is_kin).base(), this);
  refresh_tree();
}

Ref<Budget> Budget::create(std::string name, uint32_t tier, Budget *parent, uint64_t limit) {
  if (parent && parent->depth_ + 1 == most_depth)
    fail(GOV_ERROR_INVALID_ARGUMENT, "a tree of budgets is at most %zu deep", most_depth);
  return Ref<Budget>(new Budget(std::move(name), tier, parent, limit));
}

void Budget::last_release() {
  if (parent_) {
    const std::scoped_lock lock(tree_->lock);
    std::erase(tree_->nodes, this);
    // What is still used is quarantined, and stays charged.
    parent_->add(0 - excess(floor_, used_));
  }
  delete this;
}

void Budget::set_limit(uint64_t limit) {
  const std::scoped_lock lock(tree_->lock);
  limit_ = limit;
  refresh_tree();
}

void Budget::set_floor(uint64_t floor) {
  const std::scoped_lock lock(tree_->lock);
  floor_ = floor;
}

bool Budget::try_charge(uint64_t bytes) {
  const std::scoped_lock lock(tree_->lock);
  if (bytes > room_)
    return false;
  add(bytes);
  return true;
}

void Budget::overdraw(uint64_t bytes) {
  const std::scoped_lock lock(tree_->lock);
  if (bytes > UINT64_MAX - root().used_)
    fail(GOV_ERROR_INVALID_ARGUMENT, "%" PRIu64 " bytes more would overflow the count", bytes);
  add(bytes);
}

void Budget::refund(uint64_t bytes) {
  if (bytes == 0)
    return;
  const std::scoped_lock lock(tree_->lock);
  GOV_CHECK(bytes <= used_);
  add(0 - bytes);
}

void Budget::note_peak() {
  const std::scoped_lock lock(tree_->lock);
  for (Budget *node = this; node; node = node->parent_.get())
    node->peak_ = std::max(node->peak_, node->used_);
}

Budget::Refusal Budget::refusal_of(uint64_t bytes) const {
  const std::scoped_lock lock(tree_->lock);
  for (const Budget *node = this; node; node = node->parent_.get()) {
    if (bytes > node->own_room())
      return {*node, bytes - node->own_room()};
    bytes = excess(bytes, excess(node->floor_, node->used_));
  }
  return {*this};
}

bool Budget::is_under(const Budget &other) const {
  const Budget *node = this;
  while (node && node != &other)
    node = node->parent_.get();
  return node != nullptr;
}

uint64_t Budget::spare_for(const Budget &claimant) const {
  const std::scoped_lock lock(tree_->lock);
  uint64_t spare = UINT64_MAX;
  for (const Budget *node = this; node && !claimant.is_under(*node); node = node->parent_.get())
    spare = std::min(spare, excess(node->used_, node->floor_));
  return spare;
}

gov_budget_stats Budget::stats_locked() const {
  return {0,       tier_, limit_,
          floor_,  used_, std::max(peak_, used_),
          leased_, room_, waiters_before(UINT64_MAX)};
}

gov_budget_stats Budget::stats() const {
  const std::scoped_lock lock(tree_->lock);
  return stats_locked();
}

std::vector<Budget::Figures> Budget::survey() const {
  std::vector<Figures> all;
  const std::scoped_lock lock(tree_->lock);
  all.reserve(tree_->nodes.size());
  for (const Budget *node : tree_->nodes)
    all.push_back({node->name_, node->depth_, node->stats_locked()});
  return all;
}

uint64_t Budget::waiters_before(uint64_t ticket) const {
  uint64_t count = 0;
  for (const Waiter *waiter = tree_->waiters; waiter; waiter = waiter->link)
    count += waiter->at == this && waiter->ticket < ticket ? 1 : 0;
  return count;
}

const Budget *Budget::blocker(Waiter &waiter, uint64_t bytes) const {
  const std::scoped_lock lock(tree_->lock);
  for (const Budget *node = this; node; node = node->parent_.get()) {
    if (node->waiters_before(waiter.ticket) != 0) {
      waiter.ticket = std::min(waiter.ticket, tree_->tickets++);
      return node;
    }
    if (node->is_within_floor(bytes))
      break;
  }
  return nullptr;
}

void Budget::enqueue(Waiter &waiter, const Budget &at) {
  const std::scoped_lock lock(tree_->lock);
  waiter.ticket = std::min(waiter.ticket, tree_->tickets++);
  if (!std::exchange(waiter.at, &at))
    waiter.link = std::exchange(tree_->waiters, &waiter);
  refresh_tree();
}

void Budget::dequeue(Waiter &waiter) {
  const std::scoped_lock lock(tree_->lock);
  Waiter **at = &tree_->waiters;
  while (*at != &waiter)
    at = &(*at)->link;
  *at = waiter.link;
  refresh_tree();
}

// A budget comes before its children, and is charged exactly for them and its leases. Only a leaf
// has a provider.
void Budget::validate_node() const {
  bool is_leaf = true;
  bool has_passed_this = false;
  uint64_t charged = leased_;
  for (const Budget *node : tree_->nodes) {
    has_passed_this = has_passed_this || node == this;
    if (node->parent_.get() != this)
      continue;
    GOV_REQUIRE(has_passed_this && node->tree_ == tree_);
    charged += std::max(node->used_, node->floor_);
    is_leaf = false;
  }
  GOV_REQUIRE(!parent_ || std::ranges::count(tree_->nodes, parent_.get()) == 1);
  GOV_REQUIRE(is_leaf ? used_ >= charged : used_ == charged);
  uint64_t expected_room = own_room();
  if (parent_ && parent_->room() != UINT64_MAX)
    expected_room = std::min(expected_room, parent_->room() + excess(floor_, used_));
  GOV_REQUIRE(room() == expected_room);
  GOV_REQUIRE(limit() == 0 || overdraft() >= excess(used_, limit()));
  GOV_REQUIRE(is_disturbed() == (overdraft() != 0));
}

uint64_t Budget::validate() const {
  const std::scoped_lock lock(tree_->lock);
  GOV_REQUIRE(tree_->waiters == nullptr && std::ranges::count(tree_->nodes, this) == 1);
  std::ranges::for_each(tree_->nodes, &Budget::validate_node);
  return used_ - leased_;
}

} // namespace gov
