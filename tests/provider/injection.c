/* A host's own allocator in place of the arena, and the queue that its releases wait in. */
#include "eager.h"

TEST(ANYWHERE, one_allocation_is_one_call_and_one_free_is_one_release) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  const struct eager *eager = inject_eager(provider);
  EQUAL(gov_provider_commits_on_demand(provider), 0);
  for (unsigned round = 1; round <= 5; ++round) {
    const gov_buffer buffer = allocate_filled(provider, 5000, stream, (uint8_t)round);
    EQUAL(eager->allocations, round);
    EQUAL(stats(provider).committed_bytes, 5000);
    CHECK(holds(stream, buffer, (uint8_t)round));
    gov_buffer found = {0};
    OK(gov_buffer_find(buffer.address + 4999, &found, NULL, &error));
    EQUAL(found.id, buffer.id);
    deallocate(provider, buffer, stream);
    wait_idle(provider);
    EQUAL(eager->releases, round);
    EQUAL(stats(provider).committed_bytes, 0);
  }
}

TEST(ANYWHERE, a_release_gets_the_very_size_and_alignment_zero_included) {
  gov_provider *provider = make_provider(0);
  const struct eager *eager = inject_eager(provider);
  const size_t asked[][2] = {{0, 1}, {1, 32}, {1001, 256}};
  for (size_t i = 0; i < COUNT(asked); ++i) {
    gov_buffer buffer = {0};
    OK(gov_provider_allocate(provider, asked[i][0], asked[i][1], NULL, 0, &buffer, &error));
    deallocate(provider, buffer, NULL);
    wait_idle(provider);
    CHECK(eager->releases == i + 1 && eager->released_bytes == asked[i][0]);
    EQUAL(eager->released_align, asked[i][1]);
  }
}

TEST(ANYWHERE, an_allocators_refusal_reaches_the_caller_in_its_own_words) {
  gov_provider *provider = make_provider(0);
  inject_eager(provider);
  gov_buffer buffer = {0};
  REFUSED(UNSUPPORTED, "eager cannot align to 0",
          gov_provider_allocate(provider, 8, 0, NULL, 0, &buffer, &error));
  REFUSED(UNSUPPORTED, "to 3", gov_provider_allocate(provider, 8, 3, NULL, 0, &buffer, &error));
  REFUSED(UNSUPPORTED, "to 512", gov_provider_allocate(provider, 8, 512, NULL, 0, &buffer, &error));
  EQUAL(error.native_code, 42);
  EQUAL(stats(provider).committed_bytes, 0);
  EQUAL(stats(provider).failed_other, 3);
}

TEST(ANYWHERE, a_misaligned_block_goes_back_to_its_allocator) {
  gov_provider *provider = make_provider(0);
  struct eager *eager = inject_eager(provider);
  eager->skew = 8;
  gov_buffer buffer = {0};
  REFUSED(CALLBACK, "not aligned to 32",
          gov_provider_allocate(provider, 64, 32, NULL, 0, &buffer, &error));
  CHECK(eager->releases == 1 && stats(provider).committed_bytes == 0);
}

static void stay_silent(void *self, gov_device *out) {
  (void)self;
  (void)out;
}

TEST(ANYWHERE, an_allocator_for_another_device_is_refused_and_never_used) {
  gov_provider *provider = make_provider(0);
  const char *expected = running_on(HOST) ? "one for host device 0" : "one for CUDA device 0";
  struct eager *eager = make_eager();
  gov_allocator_vtable table = eager_vtable;
  eager->device.ordinal = 1;
  REFUSED(WRONG_DEVICE, expected, gov_provider_set_allocator(provider, &table, eager, &error));
  eager->device = (gov_device){1 - test_device().kind, 0};
  REFUSED(WRONG_DEVICE, expected, gov_provider_set_allocator(provider, &table, eager, &error));
  table.device = stay_silent;
  REFUSED(WRONG_DEVICE, expected, gov_provider_set_allocator(provider, &table, eager, &error));
  deallocate(provider, allocate(provider, 64, NULL), NULL);
  EQUAL(gov_provider_commits_on_demand(provider), 1);
  drop_provider(provider);
  CHECK(eager->allocations == 0 && eager->destructions == 0);
}

TEST(ANYWHERE, injection_is_refused_once_memory_was_ever_served) {
  gov_provider *provider = make_provider(0);
  deallocate(provider, allocate(provider, 64, NULL), NULL);
  wait_idle(provider);
  EQUAL(trim(provider), 2 * MiB);
  struct eager *eager = make_eager();
  REFUSED(ALREADY_SERVING, "cannot be replaced underneath memory that it has served",
          gov_provider_set_allocator(provider, &eager_vtable, eager, &error));
  deallocate(provider, allocate(provider, 64, NULL), NULL);
  EQUAL(eager->allocations, 0);
}

TEST(ANYWHERE, until_then_a_failed_allocation_or_an_earlier_injection_is_no_bar) {
  gov_provider *provider = make_provider(4 * MiB);
  gov_buffer buffer = {0};
  REFUSED(OVER_BUDGET, "limit", try_allocate(provider, 8 * MiB, NULL, &buffer));
  const struct eager *first = inject_eager(provider);
  const struct eager *second = inject_eager(provider);
  deallocate(provider, allocate(provider, 64, NULL), NULL);
  CHECK(first->destructions == 1 && first->allocations == 0 && second->allocations == 1);
}

TEST(ANYWHERE, the_table_is_copied_checked_and_may_be_shorter_or_longer) {
  gov_provider *provider = make_provider(0);
  struct eager *eager = make_eager();
  struct {
    gov_allocator_vtable known;
    uint64_t future;
  } table = {eager_vtable, 99};
  table.known.struct_size = offsetof(gov_allocator_vtable, device);
  REFUSED(INVALID_ARGUMENT, "`vtable->device`",
          gov_provider_set_allocator(provider, &table.known, eager, &error));
  table.known.struct_size = offsetof(gov_allocator_vtable, destroy);
  OK(gov_provider_set_allocator(provider, &table.known, eager, &error));
  table.known.struct_size = sizeof table;
  OK(gov_provider_set_allocator(provider, &table.known, eager, &error));
  EQUAL(eager->destructions, 0);
  memset(&table, 0, sizeof table);
  deallocate(provider, allocate(provider, 64, NULL), NULL);
  wait_idle(provider);
  drop_provider(provider);
  CHECK(eager->releases == 1 && eager->destructions == 1);
}

TEST(FAKE | ALONE, without_virtual_memory_the_error_points_to_injection_which_works) {
  fake()->settings->has_virtual_memory = 0;
  gov_provider *provider = make_provider(0);
  gov_buffer buffer = {0};
  REFUSED(UNSUPPORTED, "gov_provider_set_allocator", try_allocate(provider, 64, NULL, &buffer));
  EQUAL(fake()->calls("cuMemAlloc"), 0);
  inject_eager(provider);
  deallocate(provider, allocate(provider, 64, NULL), NULL);
}

static void free_behind_a_gate(gov_stream *(*gated)(gov_provider *)) {
  gov_provider *provider = make_provider(0);
  const struct eager *eager = inject_eager(provider);
  const gov_buffer buffer = allocate(provider, 4096, NULL);
  close_gate(gated(provider));
  deallocate(provider, buffer, NULL);
  REFUSED(TIMEOUT, "4096 bytes", gov_provider_wait_idle(provider, 30 * MS, &error));
  gov_stats now = stats(provider);
  CHECK(eager->released_bytes == 0 && now.live_bytes == 0 && now.pending_bytes == 4096);
  CHECK(now.releases_queued == 1 && now.releases_completed == 0);
  open_gate();
  EVENTUALLY(eager->releases == 1);
  wait_idle(provider);
  now = stats(provider);
  CHECK(now.pending_bytes == 0 && now.releases_completed == 1);
  CHECK(!pthread_equal(eager->release_thread, pthread_self()));
}

static gov_stream *guarding_stream(gov_provider *provider) {
  return make_stream(provider, GOV_STREAM_GUARDS_FREES);
}

TEST(ANYWHERE, a_plain_free_waits_behind_the_compute_stream_on_another_thread) {
  free_behind_a_gate(gov_provider_compute_stream);
}

TEST(ANYWHERE, a_plain_free_waits_behind_the_copy_stream) {
  free_behind_a_gate(gov_provider_copy_stream);
}

TEST(ANYWHERE, a_plain_free_waits_behind_a_guarding_stream) { free_behind_a_gate(guarding_stream); }

static void keep_failure(void *kept, const gov_error *failure) { *(gov_error *)kept = *failure; }

TEST(ANYWHERE, a_failed_release_is_quarantined_charged_and_reported) {
  static gov_error reported;
  gov_provider *provider = make_provider(1000);
  struct eager *eager = inject_eager(provider);
  OK(gov_provider_set_failure_callback(provider, keep_failure, &reported, &error));
  eager->refuse_release = true;
  deallocate(provider, allocate(provider, 600, NULL), NULL);
  wait_idle(provider);
  const gov_stats now = stats(provider);
  CHECK(now.quarantined_bytes == 600 && now.committed_bytes == 600 && now.releases_failed == 1);
  CHECK(reported.status == GOV_ERROR_DRIVER && strstr(reported.message, "will not let go"));
  gov_buffer buffer = {0};
  REFUSED(OVER_BUDGET, "200 more",
          gov_provider_allocate(provider, 600, 1, NULL, 0, &buffer, &error));
  CHECK(eager->allocations == 1 && eager->releases == 1);
}

TEST(ANYWHERE, at_the_limit_an_injected_allocation_waits_for_a_pending_release) {
  gov_provider *provider = make_provider(1000);
  const struct eager *eager = inject_eager(provider);
  const gov_buffer first = allocate(provider, 1000, NULL);
  close_gate(gov_provider_copy_stream(provider));
  deallocate(provider, first, NULL);
  open_gate_in(50);
  deallocate(provider, allocate(provider, 1000, NULL), NULL);
  CHECK(eager->allocations == 2 && stats(provider).peak_committed_bytes == 1000);
}

struct race {
  gov_provider *provider;
  struct eager *eager;
  gov_status injected;
};

static void inject_or_allocate(unsigned index, void *shared) {
  struct race *race = shared;
  if (index == 0)
    race->injected = gov_provider_set_allocator(race->provider, &eager_vtable, race->eager, NULL);
  else
    deallocate(race->provider, allocate(race->provider, 64, NULL), NULL);
}

TEST(ANYWHERE, injection_is_atomic_against_the_first_allocation) {
  for (int round = 0; round < 100; ++round) {
    struct race race = {make_provider(0), make_eager(), GOV_OK};
    run_threads(3, inject_or_allocate, &race);
    CHECK(race.injected == GOV_OK || race.injected == GOV_ERROR_ALREADY_SERVING);
    EQUAL(race.eager->allocations, race.injected == GOV_OK ? 2 : 0);
    wait_idle(race.provider);
    drop_provider(race.provider);
  }
}
