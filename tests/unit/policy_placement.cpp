// The policy on where blocks go in memory that is already mapped.
#include "policy/placement.hpp"
#include "unit.hpp"

namespace gov::policy {
namespace {

TEST(a_budget_is_tight_in_its_last_eighth_or_when_the_request_would_not_fit) {
  CHECK(!is_tight(100, 800, 1) && is_tight(99, 800, 1));
  CHECK(!is_tight(500, 800, 500) && is_tight(500, 800, 501));
  CHECK(!is_tight(UINT64_MAX, 0, max_bytes));
}

TEST(only_blocks_of_a_few_pages_are_packed_and_only_in_a_tight_budget) {
  CHECK(packs_side_by_side(15 * MiB, 2 * MiB, true));
  CHECK(!packs_side_by_side(16 * MiB, 2 * MiB, true));
  CHECK(!packs_side_by_side(15 * MiB, 2 * MiB, false));
}

TEST(memory_is_bounded_under_any_limit_or_past_half_of_the_device) {
  CHECK(is_memory_bounded(1024 * GiB, 0, 80 * GiB));
  CHECK(!is_memory_bounded(0, 40 * GiB, 80 * GiB) && is_memory_bounded(0, 41 * GiB, 80 * GiB));
}

TEST(a_free_takes_in_less_idle_memory_when_memory_is_bounded) {
  EQUAL(largest_adopted(64 * MiB, 2 * MiB, false), 128 * MiB);
  EQUAL(largest_adopted(64 * MiB, 2 * MiB, true), 2 * MiB);
  EQUAL(largest_adopted(2 * MiB, 2 * MiB, true), MiB);
}

} // namespace
} // namespace gov::policy
