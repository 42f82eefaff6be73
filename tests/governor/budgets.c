/* A tree of limits that providers share. */
#include "eager.h"
#include "scene.h"

TEST(ANYWHERE, memory_is_charged_to_every_budget_above_it) {
  gov_budget *root = make_budget("root", NULL, 64 * MiB, 0);
  gov_budget *team = make_budget("team", root, 0, 0);
  gov_provider *provider = make_provider_under(team);
  const gov_buffer buffer = allocate(provider, 8 * MiB, NULL);
  take_lease(root, 1000);
  EQUAL(used(gov_provider_budget(provider)), 8 * MiB);
  EQUAL(used(team), 8 * MiB);
  EQUAL(used(root), 8 * MiB + 1000);
  EQUAL(budget_stats(team).available_bytes, 56 * MiB - 1000);
  deallocate(provider, buffer, NULL);
  wait_idle(provider);
  drop_provider(provider);
  EQUAL(used(root), 1000);
  EQUAL(budget_stats(team).peak_used_bytes, 8 * MiB);
  SAME(gov_budget_name(team), "team");
}

TEST(ANYWHERE, a_refusal_names_the_budget_with_its_numbers_and_changes_nothing) {
  gov_budget *root = make_budget("root", NULL, 16 * MiB, 0);
  gov_provider *provider = make_provider_under(make_budget("roomy", root, GiB, 0));
  hold(make_provider_under(root), 10 * MiB, NULL, NULL);
  const gov_allocation_request request = {
      .struct_size = sizeof request, .bytes = 8 * MiB, .align = 1};
  gov_shortfall shortfall = {.struct_size = sizeof shortfall};
  gov_buffer buffer;
  REFUSED(OVER_BUDGET, "`root`",
          gov_provider_allocate_with(provider, &request, &buffer, &shortfall, &error));
  SAME(shortfall.budget, "root");
  CHECK(shortfall.requested_bytes == 8 * MiB && shortfall.missing_bytes == 2 * MiB);
  CHECK(shortfall.committed_bytes == 10 * MiB && shortfall.limit_bytes == 16 * MiB);
  EQUAL(budget_stats(root).peak_used_bytes, 10 * MiB);
}

TEST(ANYWHERE, a_siblings_idle_pages_are_trimmed_before_anyone_is_refused) {
  gov_budget *root = make_budget("root", NULL, 32 * MiB, 0);
  gov_provider *first = make_provider_under(root), *second = make_provider_under(root);
  gov_stream *stream = make_stream(first, GOV_STREAM_NO_CAPTURE);
  deallocate(first, allocate_filled(first, 30 * MiB, stream, 1), stream);
  hold(second, 10 * MiB, NULL, NULL);
  EQUAL(stats(first).committed_bytes, 22 * MiB);
  OK(try_lease(root, 22 * MiB, GOV_CLAIM_NO_RECLAIM));
  EQUAL(stats(first).committed_bytes, 0);
}

TEST(ANYWHERE, a_claim_waits_for_a_siblings_pending_free) {
  gov_budget *root = make_budget("root", NULL, 16 * MiB, 0);
  gov_provider *first = make_provider_under(root), *second = make_provider_under(root);
  gov_stream *stream = make_stream(first, 0);
  const gov_buffer buffer = allocate(first, 16 * MiB, stream);
  gov_buffer refused;
  close_gate(stream);
  deallocate(first, buffer, stream);
  REFUSED(OVER_BUDGET, "`root`", try_allocate(second, 16 * MiB, NULL, &refused));
  open_gate_in(30);
  hold(second, 16 * MiB, NULL, NULL);
  CHECK(!gate_is_shut());
}

TEST(ANYWHERE, a_lowered_limit_revokes_nothing_and_takes_back_what_is_freed) {
  gov_budget *root = make_budget("root", NULL, 0, 0);
  gov_provider *provider = make_provider_under(root);
  gov_stream *stream = make_stream(provider, GOV_STREAM_NO_CAPTURE);
  const gov_buffer kept = hold(provider, 8 * MiB, stream, NULL),
                   going = allocate(provider, 8 * MiB, stream);
  deallocate(provider, allocate(provider, 8 * MiB, stream), stream);
  fill(stream, kept, 0, kept.bytes, 3);
  wait_idle(provider);
  OK(gov_budget_set_limit(root, 10 * MiB, &error));
  EQUAL(used(root), 16 * MiB);
  REFUSED(OVER_BUDGET, "`root`", try_lease(root, 1, 0));
  deallocate(provider, going, stream);
  wait_idle(provider);
  EQUAL(used(root), 10 * MiB);
  CHECK(holds(stream, kept, 3));
}

TEST(ANYWHERE, a_floor_is_kept_for_its_budget_whatever_the_others_take) {
  gov_budget *root = make_budget("root", NULL, 32 * MiB, 0);
  gov_budget *sure = make_budget("sure", root, 0, 12 * MiB);
  gov_provider *provider = make_provider_under(sure);
  EQUAL(used(root), 12 * MiB);
  deallocate(provider, allocate(provider, 20 * MiB, NULL), NULL);
  wait_idle(provider);
  REFUSED(OVER_BUDGET, "`root`", try_lease(root, 20 * MiB + 1, 0));
  EQUAL(stats(provider).committed_bytes, 12 * MiB);
  take_lease(root, 20 * MiB);
  trim(provider);
  OK(gov_budget_set_limit(root, MiB, &error));
  hold(provider, 12 * MiB, NULL, NULL);
  REFUSED(OVER_BUDGET, "`root`", try_lease(sure, 1, 0));
}

TEST(ANYWHERE, a_floor_that_the_parent_lacks_is_refused_and_one_that_ends_is_refunded) {
  gov_budget *root = make_budget("root", NULL, 10, 0), *child = NULL;
  gov_budget_options options = {.struct_size = sizeof options, .parent = root, .floor_bytes = 11};
  REFUSED(OVER_BUDGET, "`root`", gov_budget_create(&options, &child, &error));
  options.floor_bytes = 10;
  OK(gov_budget_create(&options, &child, &error));
  CHECK(used(root) == 10 && used(child) == 0 && budget_stats(child).leased_bytes == 0);
  gov_budget_release(child);
  EQUAL(used(root), 0);
}

TEST(ANYWHERE, a_limit_can_be_a_share_of_what_is_free) {
  gov_budget_options options = {
      .struct_size = sizeof options, .limit_share = 0.25, .device = test_device()};
  gov_device_info info = {.struct_size = sizeof info};
  gov_budget *budget = NULL;
  OK(gov_device_describe(&options.device, &info, &error));
  OK(gov_budget_create(&options, &budget, &error));
  const uint64_t limit = budget_stats(budget).limit_bytes;
  gov_budget_release(budget);
  CHECK(limit > MiB && limit <= info.total_bytes / 4);
  if (running_on(DRIVER))
    EQUAL(limit, device_free_bytes() / 4);
  options.limit_share = 1.5;
  REFUSED(INVALID_ARGUMENT, "limit_share", gov_budget_create(&options, &budget, &error));
}

TEST(ANYWHERE, each_tier_has_a_tree_of_its_own) {
  gov_budget_options options = {
      .struct_size = sizeof options, .tier = GOV_TIER_PINNED, .limit_bytes = PAGE};
  gov_budget *pinned = NULL, *child = NULL;
  gov_provider *refused = NULL;
  gov_buffer buffer;
  OK(gov_budget_create(&options, &pinned, &error));
  gov_provider_options under = {
      .struct_size = sizeof under, .device = test_device(), .budget = pinned};
  REFUSED(INVALID_ARGUMENT, "tier", gov_provider_create(&under, &refused, &error));
  options =
      (gov_budget_options){.struct_size = sizeof options, .tier = GOV_TIER_HOST, .parent = pinned};
  REFUSED(INVALID_ARGUMENT, "tier", gov_budget_create(&options, &child, &error));
  under.flags = GOV_PROVIDER_PINNED;
  gov_provider *pool = make_provider_with(under);
  gov_budget_release(pinned);
  REFUSED(OVER_BUDGET, "`budget`", try_allocate(pool, PAGE + 1, NULL, &buffer));
}

TEST(ANYWHERE, an_injected_allocator_is_charged_too) {
  gov_budget *root = make_budget("root", NULL, 1000, 0);
  gov_provider *provider = make_provider_under(root);
  const struct eager *eager = inject_eager(provider);
  gov_buffer buffer;
  deallocate(provider, allocate(provider, 900, NULL), NULL);
  take_lease(root, 500);
  REFUSED(OVER_BUDGET, "`root`", try_allocate(provider, 501, NULL, &buffer));
  EQUAL(eager->allocations, 1);
}

TEST(HOST, a_tree_is_at_most_32_deep_and_a_name_255_bytes) {
  char name[257] = "";
  gov_budget_options options = {.struct_size = sizeof options, .name = memset(name, 'x', 256)};
  gov_budget *refused = NULL;
  REFUSED(INVALID_ARGUMENT, "255", gov_budget_create(&options, &refused, &error));
  options.name = NULL;
  for (int depth = 0; depth < 32; ++depth)
    options.parent = make_budget(name + 1, options.parent, 0, 0);
  REFUSED(INVALID_ARGUMENT, "32 deep", gov_budget_create(&options, &refused, &error));
}

TEST(DRIVER, the_drivers_free_memory_rises_by_what_trim_reports) {
  gov_provider *provider = make_provider(0);
  deallocate(provider, allocate(provider, 300 * MiB, NULL), NULL);
  wait_idle(provider);
  const uint64_t before = device_free_bytes(), released = trim(provider);
  CHECK(released >= 300 * MiB);
  CHECK(llabs((int64_t)(device_free_bytes() - before - released)) <= (int64_t)PAGE);
}
