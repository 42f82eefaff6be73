/* Charges for memory that gov does not allocate. */
#include "scene.h"

TEST(HOST, a_lease_grows_and_shrinks_all_or_nothing) {
  gov_budget *root = make_budget("root", NULL, 100, 0), *child = make_budget("child", root, 0, 0);
  gov_shortfall shortfall = {.struct_size = sizeof shortfall};
  gov_lease *lease = NULL;
  OK(gov_lease_take(child, 60, NULL, &lease, NULL, &error));
  REFUSED(OVER_BUDGET, "60 of 100", gov_lease_grow(lease, 41, NULL, &shortfall, &error));
  CHECK(shortfall.requested_bytes == 41 && shortfall.missing_bytes == 1 &&
        shortfall.limit_bytes == 100);
  OK(gov_lease_grow(lease, 40, NULL, NULL, &error));
  REFUSED(INVALID_ARGUMENT, "has 100 bytes", gov_lease_shrink(lease, 101, &error));
  REFUSED(INVALID_ARGUMENT, "wrapped", gov_lease_grow(lease, UINT64_MAX, NULL, NULL, &error));
  OK(gov_lease_shrink(lease, 70, &error));
  CHECK(gov_lease_bytes(lease) == 30 && used(root) == 30 && budget_stats(child).leased_bytes == 30);
  gov_lease_retain(lease);
  gov_lease_release(lease);
  EQUAL(used(root), 30);
  gov_lease_release(lease);
  EQUAL(used(root), 0);
}

TEST(ANYWHERE, what_exists_already_is_recorded_even_past_the_limit) {
  gov_provider *provider = make_provider(8 * MiB);
  gov_budget *budget = gov_provider_budget(provider);
  gov_lease *lease = NULL;
  gov_buffer buffer;
  deallocate(provider, allocate(provider, 4 * MiB, NULL), NULL);
  wait_idle(provider);
  OK(gov_lease_record(budget, 9 * MiB, &lease, &error));
  EQUAL(used(budget), 9 * MiB);
  EQUAL(stats(provider).committed_bytes, 0);
  REFUSED(OVER_BUDGET, "`provider`", try_allocate(provider, 1, NULL, &buffer));
  gov_lease_release(lease);
  hold(provider, 8 * MiB, NULL, NULL);
}

TEST(HOST, bad_claim_options_are_refused) {
  gov_budget *root = make_budget("root", NULL, 0, 0);
  REFUSED(INVALID_ARGUMENT, "0x4", try_lease(root, 1, 4));
  REFUSED(INVALID_ARGUMENT, "waits for nothing",
          try_lease(root, 1, GOV_CLAIM_WAIT | GOV_CLAIM_NO_RECLAIM));
  REFUSED(INVALID_ARGUMENT, "`budget` is null", try_lease(NULL, 1, 0));
}
