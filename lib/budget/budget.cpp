// The arithmetic of a tree of budgets. Every figure changes under the tree's one mutex.
#include "budget/budget.hpp"

#include "base/error.hpp"

namespace gov {
namespace {

// Leaves the line alone if nothing has changed, since other threads keep reading it.
template <class T>
void update(Peekable<T> &field, T value) {
  if (field != value)
    field = value;
}

} // namespace

template <class Visit>
void Budget::each_in_tree(Visit visit) const {
  for (Budget *node = tree_->root; node;) {
    visit(*node);
    Budget *next = node->first_child_;
    for (; !next && node; node = node->parent_.get())
      next = node->next_sibling_;
    node = next;
  }
}

// Works out what each node may have, from the root down. A node has the room that its parent has,
// plus the unused part of its own floor, since the parent has been charged for that already.
void Budget::refresh_tree() const {
  update(tree_->has_waiters, tree_->waiters != nullptr);
  each_in_tree([](Budget &node) {
    uint64_t room = node.own_room();
    uint64_t ceiling = node.limit_;
    uint64_t overdraft = ceiling == 0 ? 0 : excess(node.used_, ceiling);
    node.queued_ = node.waiters_before(UINT64_MAX) != 0;
    if (const Budget *parent = node.parent_.get()) {
      const uint64_t above = parent->room_;
      room = std::min(room, above + std::min(excess(node.floor_, node.used_), UINT64_MAX - above));
      if (const uint64_t most = std::max<uint64_t>(node.floor_, parent->ceiling_);
          parent->ceiling_ != 0 && (ceiling == 0 || most < ceiling))
        ceiling = most;
      overdraft = std::max(overdraft,
                           std::min<uint64_t>(parent->overdraft_, excess(node.used_, node.floor_)));
      node.queued_ = node.queued_ || (parent->queued_ && !node.is_within_floor());
    }
    update(node.room_, room);
    update(node.ceiling_, ceiling);
    update(node.overdraft_, overdraft);
    update(node.disturbed_, node.queued_ || overdraft != 0);
  });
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
  Budget **last = parent ? &parent->first_child_ : &tree_->root;
  while (*last)
    last = &(*last)->next_sibling_;
  *last = this;
  ++tree_->nodes;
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
    Budget **at = &parent_->first_child_;
    while (*at != this)
      at = &(*at)->next_sibling_;
    *at = next_sibling_;
    --tree_->nodes;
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
  if (bytes > UINT64_MAX - tree_->root->used_)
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

const Budget &Budget::refuser(uint64_t bytes) const {
  const std::scoped_lock lock(tree_->lock);
  for (const Budget *node = this; node; node = node->parent_.get()) {
    if (bytes > node->own_room())
      return *node;
    bytes = excess(bytes, excess(node->floor_, node->used_));
  }
  return *this;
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
  all.reserve(tree_->nodes);
  each_in_tree(
      [&](const Budget &node) { all.push_back({node.name_, node.depth_, node.stats_locked()}); });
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

// Returns how many budgets it has seen. Only a leaf has a provider.
size_t Budget::validate_subtree() const {
  size_t nodes = 1;
  uint64_t charged = leased_;
  for (const Budget *child = first_child_; child; child = child->next_sibling_) {
    GOV_REQUIRE(child->parent_.get() == this && child->tree_ == tree_);
    charged += std::max(child->used_, child->floor_);
    nodes += child->validate_subtree();
  }
  GOV_REQUIRE(nodes == 1 ? used_ >= charged : used_ == charged);
  uint64_t expected_room = own_room();
  if (parent_ && parent_->room() != UINT64_MAX)
    expected_room = std::min(expected_room, parent_->room() + excess(floor_, used_));
  GOV_REQUIRE(room() == expected_room);
  GOV_REQUIRE(limit() == 0 || overdraft() >= excess(used_, limit()));
  GOV_REQUIRE(is_disturbed() == (overdraft() != 0));
  return nodes;
}

uint64_t Budget::validate() const {
  const std::scoped_lock lock(tree_->lock);
  GOV_REQUIRE(tree_->waiters == nullptr && root().validate_subtree() == tree_->nodes);
  return used_ - leased_;
}

} // namespace gov
