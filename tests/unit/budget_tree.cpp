// Budget: the arithmetic of limits and floors in a tree, and its queue of claims.
#include "budget/lease.hpp"
#include "unit.hpp"

namespace gov::unit {
namespace {

// A root of 100 bytes with two children. Only the left one has a limit, of 60.
struct Tree {
  // Keeps bytes for a child, in the way that its creator does.
  static void give_floor(Budget &budget, uint64_t floor) {
    CHECK(budget.try_charge(floor));
    budget.set_floor(floor);
    budget.refund(floor);
  }

  Ref<Budget> root = Budget::create("root", 0, nullptr, 100);
  Ref<Budget> left = Budget::create("left", 0, root.get(), 60);
  Ref<Budget> right = Budget::create("right", 0, root.get(), 0);
};

TEST(a_charge_counts_in_every_budget_above_and_leaves_siblings_less_room) {
  const Tree t;
  CHECK(t.left->try_charge(50));
  EQUAL(t.root->stats().used_bytes, 50);
  CHECK(t.left->room() == 10 && t.right->room() == 50);
  t.left->refund(50);
  CHECK(t.left->room() == 60 && t.right->room() == 100 && t.left->validate() == 0);
}

TEST(a_refused_charge_changes_nothing_and_the_lowest_budget_in_the_way_is_named) {
  const Tree t;
  CHECK(t.right->try_charge(70));
  CHECK(!t.left->try_charge(31) && t.left->validate() == 0);
  CHECK(&t.left->refusal_of(31).by == t.root.get() && &t.left->refusal_of(61).by == t.left.get());
  CHECK(t.left->refusal_of(60).missing == 30 && t.left->refusal_of(61).missing == 1);
  CHECK(t.left->try_charge(30));
}

TEST(the_ceiling_is_the_lowest_limit_on_the_way_up) {
  const Tree t;
  CHECK(t.left->ceiling() == 60 && t.right->ceiling() == 100);
  t.root->set_limit(40);
  EQUAL(t.left->ceiling(), 40);
  t.root->set_limit(0);
  CHECK(t.right->ceiling() == 0 && t.right->room() == UINT64_MAX);
}

TEST(a_floor_is_kept_from_siblings_and_is_not_charged_twice) {
  const Tree t;
  Tree::give_floor(*t.left, 40);
  EQUAL(t.right->room(), 60);
  CHECK(t.left->try_charge(30));
  EQUAL(t.right->room(), 60);
  CHECK(t.right->try_charge(60));
  EQUAL(t.left->room(), 10);
  t.root->validate();
}

TEST(only_bytes_above_a_floor_may_be_taken_for_another_budget) {
  const Tree t;
  Tree::give_floor(*t.left, 40);
  CHECK(t.left->try_charge(55));
  EQUAL(t.left->spare_for(*t.right), 15);
  EQUAL(t.left->spare_for(*t.left), UINT64_MAX);
}

TEST(a_budget_that_ends_returns_its_floor_but_not_what_is_still_charged) {
  Tree t;
  Tree::give_floor(*t.left, 40);
  CHECK(t.left->try_charge(10));
  t.left.reset();
  CHECK(t.right->room() == 90 && t.root->survey().size() == 2);
}

TEST(a_limit_below_what_is_used_overdraws_the_budgets_that_are_above_their_floors) {
  const Tree t;
  Tree::give_floor(*t.left, 40);
  CHECK(t.left->try_charge(40) && t.right->try_charge(50));
  t.root->set_limit(70);
  CHECK(t.right->overdraft() == 20 && t.right->is_disturbed() && t.right->room() == 0);
  CHECK(t.left->overdraft() == 0 && !t.left->is_disturbed());
  t.root->validate();
  t.right->refund(20);
  CHECK(!t.right->is_disturbed());
}

TEST(an_overdraft_passes_a_limit_but_never_wraps_the_count) {
  const Tree t;
  t.left->overdraw(500);
  EQUAL(t.left->overdraft(), 440);
  EQUAL(status_of([&] { t.right->overdraw(UINT64_MAX - 499); }), GOV_ERROR_INVALID_ARGUMENT);
  EQUAL(t.root->stats().used_bytes, 500);
}

TEST(a_charge_that_is_rolled_back_leaves_no_peak) {
  const Tree t;
  Account account(share(t.left.get()));
  {
    Credit credit(account);
    CHECK(credit.try_charge(50) && !credit.try_charge(11));
    credit.spend(20);
  }
  account.note_peak();
  account.refund(20);
  CHECK(account.used() == 0 && account.peak() == 20 && t.root->stats().peak_used_bytes == 20);
}

TEST(a_lease_is_charged_until_its_last_release) {
  const Tree t;
  Ref<Lease> lease = Lease::create(*t.left);
  lease->grow(50, {});
  EQUAL(status_of([&] { lease->grow(11, {}); }), GOV_ERROR_OVER_BUDGET);
  EQUAL(status_of([&] { lease->shrink(51); }), GOV_ERROR_INVALID_ARGUMENT);
  CHECK(t.right->room() == 50 && t.left->validate() == 0);
  lease.reset();
  EQUAL(t.right->room(), 100);
}

TEST(a_survey_lists_each_parent_before_its_children) {
  const Tree t;
  const Ref<Budget> leaf = Budget::create("leaf", 0, t.left.get(), 0);
  std::string seen;
  for (const Budget::Figures &figures : t.right->survey())
    seen += figures.name + std::to_string(figures.depth);
  CHECK(seen == "root0left1leaf2right1");
}

TEST(a_tree_has_a_greatest_depth) {
  Ref<Budget> lowest = Budget::create("", 0, nullptr, 0);
  const auto deepen = [&] { lowest = Budget::create("", 0, lowest.get(), 0); };
  for (int depth = 1; depth < 32; ++depth)
    deepen();
  EQUAL(status_of(deepen), GOV_ERROR_INVALID_ARGUMENT);
}

TEST(a_waiting_claim_holds_back_later_ones_below_it_except_within_a_floor) {
  const Tree t;
  Tree::give_floor(*t.left, 40);
  Budget::Waiter first;
  Budget::Waiter later;
  t.right->enqueue(first, *t.root);
  CHECK(t.right->is_disturbed() && !t.left->is_disturbed());
  CHECK(!t.right->blocker(first, 1) && t.right->blocker(later, 1) == t.root.get());
  CHECK(!t.left->blocker(later, 40) && t.left->blocker(later, 41) == t.root.get());
  t.right->dequeue(first);
  CHECK(!t.right->blocker(later, 1) && !t.right->is_disturbed());
}

TEST(a_claim_that_waits_at_its_own_limit_does_not_hold_back_a_sibling) {
  const Tree t;
  Budget::Waiter first;
  Budget::Waiter later;
  t.left->enqueue(first, *t.left);
  CHECK(!t.right->blocker(later, 1) && !t.right->is_disturbed());
  t.left->dequeue(first);
}

} // namespace
} // namespace gov::unit
