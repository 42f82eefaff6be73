// PageTransaction: which page fills a gap, and what is left when it ends early.
#include "pages/transaction.hpp"
#include "scripted_pages.hpp"

namespace gov::unit {
namespace {

struct Change : LimitedPages {
  // Maps the next page for a gap, and returns its size, or 0 if there is none.
  uint64_t fill(PageTransaction &transaction, uint64_t room, uint64_t page_size = granule) {
    Page *page = transaction.next_page(room, page_size);
    CHECK(!page || set.map(*page, next_address += GiB));
    return page ? page->size : 0;
  }

  std::vector<Page *> lifted;
  uint64_t next_address = 100 * GiB;
};

TEST(a_gap_gets_the_largest_lifted_page_that_fits_and_the_rest_are_released) {
  Change s;
  {
    PageTransaction transaction(s.set, s.lifted);
    for (const uint64_t granules : {2, 4, 1})
      transaction.lift(s.add(granules * GiB, granules * granule));
    EQUAL(s.fill(transaction, 3 * granule), 2 * granule);
    CHECK(transaction.pages_moved() == 1 && transaction.pages_created() == 0);
    CHECK(s.uses(7 * granule));
  }
  CHECK(s.uses(2 * granule) && s.lifted.empty() && s.set.validate(1, false) == 2 * granule);
}

TEST(a_page_is_exchanged_for_smaller_ones_with_no_moment_of_room_for_others) {
  Change s;
  {
    PageTransaction transaction(s.set, s.lifted);
    transaction.lift(s.add(GiB, 16 * granule));
    for (int count = 0; count < 3; ++count) {
      EQUAL(s.fill(transaction, granule), granule);
      EQUAL(s.account.budget().room(), 0);
    }
  }
  CHECK(s.uses(3 * granule));
}

TEST(a_new_page_is_no_larger_than_the_page_size_or_the_gap) {
  Change s;
  PageTransaction transaction(s.set, s.lifted);
  CHECK(transaction.try_charge(5 * granule) && !transaction.try_charge(12 * granule));
  EQUAL(s.fill(transaction, 5 * granule, 4 * granule), 4 * granule);
  EQUAL(s.fill(transaction, granule, 4 * granule), granule);
  EQUAL(transaction.pages_created(), 2);
}

TEST(no_page_is_created_that_was_not_charged_for) {
  Change s;
  PageTransaction transaction(s.set, s.lifted);
  EQUAL(status_of([&] { s.fill(transaction, granule); }), GOV_ERROR_INTERNAL);
  CHECK(s.uses(0));
}

TEST(where_pages_do_not_join_one_new_page_fills_the_whole_gap) {
  Change s;
  s.source.can_join_pages = false;
  PageTransaction transaction(s.set, s.lifted);
  transaction.lift(s.add(GiB));
  CHECK(transaction.try_charge(2 * granule));
  EQUAL(s.fill(transaction, 3 * granule), 3 * granule);
  CHECK(s.uses(3 * granule));
}

TEST(a_transaction_that_meets_a_full_device_refunds_everything) {
  Change s;
  {
    PageTransaction transaction(s.set, s.lifted);
    transaction.lift(s.add(GiB, 4 * granule));
    CHECK(transaction.try_charge(granule));
    s.source.capacity = 0;
    EQUAL(s.fill(transaction, granule), 0);
  }
  CHECK(s.uses(0) && s.set.validate(0, false) == 0);
}

TEST(a_page_that_cannot_be_lifted_is_quarantined_and_the_rest_is_rolled_back) {
  Change s;
  const auto change = [&] {
    PageTransaction transaction(s.set, s.lifted);
    CHECK(transaction.try_charge(granule));
    transaction.lift(s.add(GiB));
    s.source.fail_next(ScriptedPages::Call::unmap);
    transaction.lift(s.add(2 * GiB, 2 * granule));
  };
  EQUAL(status_of(change), GOV_ERROR_DRIVER);
  CHECK(s.uses(2 * granule) && s.account.quarantined() == 2 * granule);
  EQUAL(s.set.validate(0, false), 0);
}

TEST(a_release_that_fails_in_the_rollback_does_not_keep_the_other_pages) {
  Change s;
  {
    PageTransaction transaction(s.set, s.lifted);
    for (const uint64_t address : {GiB, 2 * GiB, 3 * GiB})
      transaction.lift(s.add(address));
    s.source.fail_next(ScriptedPages::Call::release);
  }
  CHECK(s.uses(granule) && s.account.quarantined() == granule && s.lifted.empty());
}

TEST(a_page_that_cannot_be_released_does_not_pay_for_a_new_one) {
  Change s;
  PageTransaction transaction(s.set, s.lifted);
  transaction.lift(s.add(GiB, 2 * granule));
  s.source.fail_next(ScriptedPages::Call::release);
  EQUAL(status_of([&] { s.fill(transaction, granule); }), GOV_ERROR_DRIVER);
  EQUAL(status_of([&] { s.fill(transaction, granule); }), GOV_ERROR_INTERNAL);
  CHECK(s.uses(2 * granule) && s.account.quarantined() == 2 * granule);
}

} // namespace
} // namespace gov::unit
