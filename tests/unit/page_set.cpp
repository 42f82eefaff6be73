// PageSet: a page is charged for as long as it has memory, whichever driver call fails.
#include "scripted_pages.hpp"

namespace gov::unit {
namespace {

using Call = ScriptedPages::Call;

Access access_at(const LimitedPages &s, uint64_t address) {
  const std::optional<Access> access = s.source.mappings.at(address);
  if (!access)
    failed("a mapping was never opened");
  return *access;
}

void put_to_sleep(LimitedPages &s) {
  s.set.freeze(true);
  s.set.evict([](const Page &) { return true; });
}

bool restore(LimitedPages &s, uint64_t bytes) {
  Credit credit(s.account);
  CHECK(credit.try_charge(bytes));
  return s.set.restore(credit, [](const Page &) {});
}

TEST(a_page_is_charged_once_and_goes_with_its_last_mapping) {
  LimitedPages s;
  Page &page = s.add(GiB);
  CHECK(s.set.map(page, 2 * GiB));
  EQUAL(s.set.validate(2, false), granule);
  CHECK(s.set.discard(page, GiB) && s.uses(granule));
  CHECK(s.set.discard(page, 2 * GiB) && s.uses(0) && s.source.mappings.empty());
}

TEST(a_full_device_gives_no_page_and_the_credit_is_refunded) {
  LimitedPages s;
  s.source.capacity = 0;
  {
    Credit credit(s.account);
    CHECK(credit.try_charge(granule) && !s.set.create(granule, Page::Kind::ordinary, credit));
  }
  CHECK(s.uses(0) && s.set.validate(0, false) == 0);
}

TEST(a_page_that_could_not_be_mapped_or_opened_is_discarded_without_a_trace) {
  for (const Call call : {Call::map, Call::grant_access}) {
    for (const gov_status status : {GOV_ERROR_OUT_OF_MEMORY, GOV_ERROR_DRIVER}) {
      LimitedPages s;
      Page &page = s.create(granule);
      s.source.fail_next(call, status);
      const gov_status thrown = status_of([&] { CHECK(!s.set.map(page, GiB)); });
      CHECK(thrown == (status == GOV_ERROR_DRIVER ? status : GOV_OK));
      CHECK(s.set.discard(page, GiB) && s.uses(0) && s.source.mappings.empty());
    }
  }
}

TEST(a_failed_unmap_leaves_the_mapping_as_it_was) {
  LimitedPages s;
  Page &page = s.add(GiB);
  s.source.fail_next(Call::unmap);
  EQUAL(status_of([&] { s.set.unmap(page, GiB); }), GOV_ERROR_DRIVER);
  CHECK(s.set.validate(1, false) == granule && s.account.quarantined() == 0);
}

TEST(a_page_that_will_not_go_is_quarantined_and_stays_charged) {
  for (const Call call : {Call::unmap, Call::release}) {
    LimitedPages s;
    Page &page = s.add(GiB);
    const uint64_t suppressed = suppressed_errors().count;
    s.source.fail_next(call);
    const bool is_address_usable = s.set.discard(page, GiB);
    CHECK(is_address_usable == (call == Call::release));
    CHECK(s.uses(granule) && s.account.quarantined() == granule && s.set.validate(0, false) == 0);
    EQUAL(suppressed_errors().count, suppressed + 1);
  }
}

TEST(a_quarantined_page_is_counted_once_and_is_not_released_with_its_other_mappings) {
  LimitedPages s;
  Page &page = s.add(GiB);
  CHECK(s.set.map(page, 2 * GiB) && s.set.map(page, 3 * GiB));
  for (const uint64_t address : {GiB, 2 * GiB}) {
    s.source.fail_next(Call::unmap);
    CHECK(!s.set.discard(page, address));
  }
  CHECK(s.set.discard(page, 3 * GiB) && s.uses(granule) && s.account.quarantined() == granule);
  CHECK(!s.add(4 * GiB).is_quarantined);
}

TEST(an_imported_page_is_never_charged) {
  LimitedPages s;
  Page &page = s.set.import(0, granule);
  CHECK(s.set.map(page, GiB) && s.account.used() == 0);
  CHECK(s.set.discard(page, GiB) && s.uses(0));
}

TEST(a_set_that_ends_gives_everything_back) {
  LimitedPages s;
  {
    PageSet brief(s.source, s.account, Rank::regions);
    Credit credit(s.account);
    CHECK(credit.try_charge(granule));
    Page *page = brief.create(granule, Page::Kind::ordinary, credit);
    CHECK(page && brief.map(*page, GiB) && brief.map(*page, 2 * GiB));
  }
  CHECK(s.uses(0) && s.source.mappings.empty());
}

TEST(peers_get_present_and_future_pages_and_read_only_mappings_stay_so) {
  LimitedPages s;
  CHECK(s.set.map(s.add(GiB), 2 * GiB, true));
  s.set.grant(0b010);
  s.set.grant(0b100);
  s.add(3 * GiB);
  for (const uint64_t address : {GiB, 2 * GiB, 3 * GiB})
    CHECK(access_at(s, address).peers == 0b110 &&
          access_at(s, address).read_only == (address == 2 * GiB));
}

TEST(a_sleep_takes_the_ordinary_pages_that_may_go_in_order_of_address) {
  LimitedPages s;
  s.add(3 * GiB);
  s.add(2 * GiB, granule, Page::Kind::exportable);
  s.add(GiB, 2 * granule);
  s.set.freeze(true);
  EQUAL(status_of([&] { s.set.require_awake(); }), GOV_ERROR_ASLEEP);
  std::vector<uint64_t> offered;
  s.set.evict([&](const Page &page) {
    HeldLocks::expect_none();
    offered.push_back(page.mappings.front().address);
    return page.size != granule;
  });
  CHECK(offered == std::vector{GiB, 3 * GiB} && s.uses(2 * granule));
}

TEST(a_wake_maps_every_address_for_writing_and_protects_afterwards) {
  LimitedPages s;
  CHECK(s.set.map(s.add(GiB), 2 * GiB, true));
  put_to_sleep(s);
  CHECK(s.uses(0) && s.source.mappings.empty() && s.set.validate(2, true) == 0);
  CHECK(restore(s, granule) && !access_at(s, 2 * GiB).read_only);
  s.set.protect();
  s.set.freeze(false);
  CHECK(access_at(s, 2 * GiB).read_only && !access_at(s, GiB).read_only);
  EQUAL(s.set.validate(2, false), granule);
}

TEST(a_wake_on_a_full_device_is_charged_for_what_it_got_and_can_be_tried_again) {
  LimitedPages s;
  s.add(GiB);
  s.add(2 * GiB);
  put_to_sleep(s);
  s.source.capacity = granule;
  CHECK(!restore(s, 2 * granule) && s.uses(granule));
  s.source.capacity = GiB;
  CHECK(restore(s, granule) && s.uses(2 * granule));
}

TEST(a_page_that_will_not_unmap_for_a_sleep_keeps_its_memory) {
  LimitedPages s;
  s.add(GiB);
  s.add(2 * GiB);
  s.source.fail_next(Call::unmap);
  put_to_sleep(s);
  CHECK(s.uses(granule) && s.account.quarantined() == 0);
  CHECK(restore(s, granule) && s.uses(2 * granule));
}

TEST(the_validator_finds_a_lost_mapping_and_two_pages_with_one_handle) {
  LimitedPages s;
  const Page &first = s.add(GiB);
  Page &second = s.add(2 * GiB);
  CHECK(is_valid([&] { (void)s.set.validate(2, false); }));
  CHECK(!is_valid([&] { (void)s.set.validate(3, false); }));
  const PageHandle own = std::exchange(second.handle, first.handle);
  const bool is_accepted = is_valid([&] { (void)s.set.validate(2, false); });
  second.handle = own;
  CHECK(!is_accepted);
}

} // namespace
} // namespace gov::unit
