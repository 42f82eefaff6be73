// The policy on when to add pages, and when to map the present ones again.
#include "policy/growth.hpp"
#include "unit.hpp"

namespace gov::policy {
namespace {

constexpr uint64_t peak = 8 * GiB;
constexpr uint64_t deepest = MappingDebt::deepest;
constexpr uint64_t start_ns = 1'000'000'000'000;

constexpr Footprint above_peak(uint64_t bytes) { return {peak + bytes, peak}; }

MappingDebt debt_of(uint64_t pages) {
  MappingDebt debt(start_ns);
  debt.note_remapped(pages);
  return debt;
}

// The time at which that many pages of a debt have been paid.
constexpr uint64_t after_paying(uint64_t pages) {
  return start_ns + pages * MappingDebt::ns_per_page;
}

TEST(pages_grow_with_the_footprint_or_the_request) {
  EQUAL(page_size(0, MiB, 0, 2 * MiB), 2 * MiB);
  EQUAL(page_size(300 * MiB, MiB, 0, 2 * MiB), 8 * MiB);
  EQUAL(page_size(64 * GiB, MiB, 0, 2 * MiB), largest_page);
  EQUAL(page_size(128 * MiB, 128 * MiB, 0, 2 * MiB), largest_page);
}

TEST(a_limit_keeps_pages_small_but_never_below_the_granule) {
  EQUAL(page_size(8 * GiB, GiB, 10 * GiB, 2 * MiB), 4 * MiB);
  EQUAL(page_size(GiB, GiB, GiB, 2 * MiB), 2 * MiB);
  EQUAL(page_size(64 * GiB, GiB, 0, 64 * MiB), 64 * MiB);
}

TEST(pending_frees_may_reach_the_peak_or_an_eighth_of_the_device) {
  EQUAL(most_pending_bytes(GiB, 80 * GiB), 10 * GiB);
  EQUAL(most_pending_bytes(30 * GiB, 80 * GiB), 30 * GiB);
}

TEST(a_footprint_is_within_a_margin_up_to_its_last_byte) {
  CHECK(above_peak(MiB).is_within(MiB) && !above_peak(MiB + 1).is_within(MiB));
}

TEST(each_splice_that_did_not_last_doubles_the_room_to_grow) {
  constexpr uint64_t margin = peak / 25 + 16 * MiB;
  CHECK(grows_to_settle(above_peak(margin), 1) && !grows_to_settle(above_peak(margin + 1), 1));
  CHECK(grows_to_settle(above_peak(4 * margin), 3) && !grows_to_settle(above_peak(5 * margin), 3));
  CHECK(grows_to_settle({64 * MiB, 0}, 1) && !grows_to_settle({65 * MiB, 0}, 1));
  CHECK(grows_to_settle(above_peak(1024 * GiB), 1000));
}

TEST(growing_past_short_splices_never_goes_where_a_move_would_be_preferred) {
  CHECK(grows_past_short_splices(above_peak(128 * MiB)));
  CHECK(!grows_past_short_splices(above_peak(129 * MiB)));
  for (uint64_t live = MiB; live < 64 * GiB; live *= 2)
    for (Footprint grown{live, live}; grows_past_short_splices(grown); grown.committed += MiB)
      CHECK(!debt_of(0).prefers_moving(grown, start_ns));
}

TEST(with_no_debt_a_splice_is_worth_a_small_saving_and_a_move_only_a_large_one) {
  MappingDebt debt = debt_of(0);
  CHECK(!debt.prefers_splicing(above_peak(24 * MiB), start_ns));
  CHECK(debt.prefers_splicing(above_peak(25 * MiB), start_ns));
  CHECK(!debt.prefers_moving(above_peak(GiB + 64 * MiB), start_ns));
  CHECK(debt.prefers_moving(above_peak(GiB + 65 * MiB), start_ns));
}

TEST(the_margin_widens_with_the_cube_of_the_debt) {
  for (const uint64_t share : {4, 2}) {
    MappingDebt debt = debt_of(deepest / share);
    const uint64_t margin = 24 * MiB + peak / 2 / (share * share * share);
    CHECK(!debt.prefers_splicing(above_peak(margin), start_ns));
    CHECK(debt.prefers_splicing(above_peak(margin + 1), start_ns));
  }
}

TEST(at_the_deepest_debt_the_arena_grows_until_time_or_new_pages_pay_some) {
  constexpr Footprint huge = above_peak(10 * peak);
  MappingDebt waits = debt_of(deepest);
  CHECK(!waits.prefers_splicing(huge, start_ns) && !waits.prefers_moving(huge, start_ns));
  CHECK(!waits.prefers_splicing(huge, after_paying(1) - 1));
  CHECK(waits.prefers_splicing(huge, after_paying(1)));
  MappingDebt grows = debt_of(deepest);
  grows.note_new_pages(1);
  CHECK(grows.prefers_moving(huge, start_ns));
}

TEST(a_debt_has_a_bound_so_that_it_is_paid_in_bounded_time) {
  MappingDebt debt = debt_of(1000 * deepest);
  CHECK(debt.prefers_splicing(above_peak(25 * MiB), after_paying(3 * deepest)));
}

TEST(time_and_growth_are_not_saved_up_against_a_later_debt) {
  MappingDebt debt = debt_of(0);
  const uint64_t later = after_paying(10 * deepest);
  debt.note_new_pages(10 * deepest);
  CHECK(debt.prefers_splicing(above_peak(peak), later));
  debt.note_remapped(deepest);
  CHECK(!debt.prefers_splicing(above_peak(peak), later));
}

TEST(a_time_before_the_last_payment_pays_nothing) {
  CHECK(!debt_of(deepest).prefers_splicing(above_peak(peak), start_ns - 1));
}

TEST(at_the_limit_a_move_wins_if_little_is_missing_or_splices_have_long_failed) {
  CHECK(debt_of(0).prefers_splicing_at_limit(80 * MiB, 10 * MiB, start_ns));
  CHECK(!debt_of(0).prefers_splicing_at_limit(80 * MiB, 9 * MiB, start_ns));
  MappingDebt debt = debt_of(2 * deepest);
  CHECK(!debt.prefers_splicing_at_limit(80 * MiB, 80 * MiB, start_ns));
  CHECK(debt.prefers_splicing_at_limit(80 * MiB, 80 * MiB, after_paying(1)));
}

} // namespace
} // namespace gov::policy
