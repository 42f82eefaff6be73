/* No false refusal, where the model's random steps cannot count exactly: a cache of whole pages
 * fills all the room there is, and a busy stream still reads it. A claim must cost the cache no
 * more entries than it needs, and must be served once their frees complete. */
#include "fixtures.h"
#include "pool.h"
#include "work.h"

#include <inttypes.h>

enum { ENTRIES = 8 };

/* What the cache has filled. For the last two, the claim is another provider's. */
enum bound { LIMIT, PINNED_LIMIT, INJECTED_LIMIT, POOL, SHARED_BUDGET, DEVICE };

struct trial {
  enum bound bound;
  unsigned needed, freed_before; /* entries */
  bool on_stream;
  uint64_t timeout_ns; /* of the first claim, during which the stream stays busy */
};

static struct cache {
  gov_provider *provider;
  gov_stream *busy;
  gov_buffer entries[ENTRIES];
  unsigned evicted;
} cache;

static unsigned long long *opened;

static void open_ticket(void *ticket) { raise_gate(opened, (uintptr_t)ticket); }

static uint64_t evict_one(void *unused, uint64_t wanted) {
  (void)unused;
  (void)wanted;
  if (cache.evicted == ENTRIES)
    return 0;
  deallocate(cache.provider, cache.entries[cache.evicted++], cache.busy);
  return PAGE;
}

/* Gives the provider that will claim. */
static gov_provider *make_providers(enum bound bound) {
  const uint64_t room = ENTRIES * PAGE;
  if (bound == SHARED_BUDGET) {
    const gov_budget_options limit = {.struct_size = sizeof limit, .limit_bytes = room};
    gov_provider_options options = {.struct_size = sizeof options, .device = test_device()};
    OK(gov_budget_create(&limit, &options.budget, &error));
    cache.provider = make_provider_with(options);
    gov_provider *sibling = make_provider_with(options);
    gov_budget_release(options.budget);
    return sibling;
  }
  cache.provider = bound == PINNED_LIMIT
                       ? make_pinned(room)
                       : make_provider(bound == POOL || bound == DEVICE ? 0 : room);
  if (bound == INJECTED_LIMIT || bound == POOL)
    CHECK(inject_pool(cache.provider, bound == POOL ? room : LARGEST_POOL) != NULL);
  return bound == DEVICE ? make_provider(0) : cache.provider;
}

static void empty_device(void *ballast) { CU(MemRelease((uintptr_t)ballast)); }

static void *fill_device(void) {
  size_t free_bytes = 0, total_bytes = 0;
  const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
  CUmemGenericAllocationHandle ballast = 0;
  CU(MemGetInfo(&free_bytes, &total_bytes));
  CU(MemCreate(&ballast, free_bytes, &on_device, 0));
  after_test(empty_device, (void *)(uintptr_t)ballast);
  return (void *)(uintptr_t)ballast;
}

static void require_outcome(const struct trial *trial, bool is_right, const char *fault) {
  if (!is_right)
    failed(__FILE__, __LINE__,
           "%s: bound %d, %u entries needed, %u freed before and %u in all, %s stream, time-out "
           "%" PRIu64 ": %s",
           fault, trial->bound, trial->needed, trial->freed_before, cache.evicted,
           trial->on_stream ? "a" : "no", trial->timeout_ns, error.message);
}

static void claim_from_busy_cache(const struct trial *trial, gov_provider *claimer,
                                  gov_stream *stream) {
  void *ticket = (void *)(uintptr_t)(read_word(opened) + 1);
  after_test(open_ticket, ticket);
  queue_gate(cache.busy, opened, (uintptr_t)ticket);
  while (cache.evicted < trial->freed_before)
    evict_one(NULL, PAGE);

  gov_allocation_request request = {.struct_size = sizeof request,
                                    .bytes = trial->needed * PAGE,
                                    .align = 256,
                                    .stream = stream,
                                    .timeout_ns = trial->timeout_ns};
  gov_buffer buffer;
  gov_status status = gov_provider_allocate_with(claimer, &request, &buffer, NULL, &error);
  cancel_after_test(ticket);
  open_ticket(ticket);
  if (status == GOV_ERROR_OVER_BUDGET || status == GOV_ERROR_OUT_OF_MEMORY) {
    request.timeout_ns = PATIENCE_NS;
    status = gov_provider_allocate_with(claimer, &request, &buffer, NULL, &error);
  }
  if (status == GOV_OK)
    deallocate(claimer, buffer, stream);
  require_outcome(trial, cache.evicted <= trial->needed,
                  "a reclaimer was asked for what pending frees already cover");
  require_outcome(trial, status == GOV_OK, "a false refusal");
}

static void check_trial(struct trial trial) {
  reset_pools();
  cache = (struct cache){0};
  gov_provider *claimer = make_providers(trial.bound);
  cache.busy = make_stream(cache.provider, 0);
  gov_stream *stream = make_stream(claimer, 0);
  for (unsigned i = 0; i < ENTRIES; ++i)
    cache.entries[i] = allocate(cache.provider, PAGE, cache.busy);
  void *ballast = trial.bound == DEVICE ? fill_device() : NULL;
  gov_reclaimer *reclaimer = NULL;
  OK(gov_reclaimer_add(gov_provider_budget(cache.provider), "cache", 0, evict_one, NULL, &reclaimer,
                       &error));

  claim_from_busy_cache(&trial, claimer, trial.on_stream ? stream : NULL);

  OK(gov_reclaimer_remove(reclaimer, &error));
  while (cache.evicted < ENTRIES)
    evict_one(NULL, PAGE);
  if (ballast) {
    cancel_after_test(ballast);
    empty_device(ballast);
  }
  wait_idle(claimer);
  wait_idle(cache.provider);
  drop_stream(stream);
  drop_stream(cache.busy);
  if (claimer != cache.provider)
    drop_provider(claimer);
  drop_provider(cache.provider);
}

static void check_each_claim(enum bound bound, unsigned needed, unsigned freed_before) {
  opened = prepare_work() + SHARED_WORDS - 2;
  for (unsigned on_stream = 0; on_stream < 2; ++on_stream)
    for (uint64_t timeout_ns = 0; timeout_ns <= MS; timeout_ns += MS)
      check_trial((struct trial){bound, needed, freed_before, on_stream, timeout_ns});
}

TEST(ANYWHERE, a_busy_cache_gives_up_only_what_a_claim_needs) {
  for (enum bound bound = 0; bound < DEVICE; ++bound) {
    check_each_claim(bound, 1, 0);
    check_each_claim(bound, 3, 1);
    check_each_claim(bound, 3, 3);
  }
}

/* Only the fake device is sure to stay exactly full. */
TEST(FAKE, a_full_device_serves_from_the_frees_of_an_unrelated_provider) {
  check_each_claim(DEVICE, 3, 3);
}
