/* The governor never takes a holder's memory: it asks. */
#include "eager.h"
#include "scene.h"

#include <pthread.h>

static char asked[256];

/* Notes its name, and gives up to `step` bytes of its lease each time. */
struct holder {
  char name;
  gov_lease *lease;
  uint64_t step;
};

static uint64_t give(void *context, uint64_t wanted) {
  const struct holder *holder = context;
  uint64_t bytes = gov_lease_bytes(holder->lease);
  bytes = bytes < holder->step ? bytes : holder->step;
  CHECK(wanted != 0);
  strncat(asked, &holder->name, 1);
  if (bytes != 0)
    OK(gov_lease_shrink(holder->lease, bytes, &error));
  return bytes;
}

static void add_holder(gov_budget *budget, char name, int32_t priority, uint64_t bytes,
                       uint64_t step) {
  struct holder *holder = malloc(sizeof *holder);
  after_test(free, holder);
  *holder = (struct holder){name, take_lease(budget, bytes), step};
  add_reclaimer(budget, NULL, priority, give, holder);
  asked[0] = '\0';
}

TEST(HOST, reclaimers_are_asked_by_priority_and_one_that_gives_nothing_does_not_end_the_search) {
  gov_budget *root = make_budget("root", NULL, 100, 0);
  add_holder(root, 'd', -1, 40, 40);
  add_holder(root, 'b', 5, 20, 10);
  add_holder(root, 'c', 5, 40, 10);
  add_holder(root, 'a', 9, 0, 0);
  REFUSED(OVER_BUDGET, "`root`", try_lease(root, 1, GOV_CLAIM_NO_RECLAIM));
  REFUSED(OVER_BUDGET, "`root`", try_lease(root, 101, 0));
  SAME(asked, "");
  OK(try_lease(root, 25, 0));
  SAME(asked, "abbbc");
}

TEST(HOST, only_reclaimers_whose_memory_would_help_are_asked) {
  gov_budget *root = make_budget("root", NULL, 100, 0);
  gov_budget *tight = make_budget("tight", root, 20, 0), *sure = make_budget("sure", root, 0, 30);
  add_holder(sure, 's', 9, 30, 30);
  add_holder(root, 'r', 0, 50, 50);
  add_holder(tight, 't', -9, 20, 20);
  OK(try_lease(tight, 20, 0));
  SAME(asked, "t");
  OK(try_lease(root, 70, 0));
  SAME(asked, "tr");
}

static uint64_t boast(void *calls, uint64_t wanted) {
  ++*(int *)calls;
  return wanted;
}

TEST(HOST, a_reclaimer_that_only_says_that_it_gives_is_passed_over) {
  gov_budget *root = make_budget("root", NULL, 10, 0);
  static int calls;
  add_reclaimer(root, NULL, 1, boast, &calls);
  add_holder(root, 'a', 0, 5, 5);
  take_lease(root, 5);
  OK(try_lease(root, 5, 0));
  EQUAL(calls, 16);
  REFUSED(OVER_BUDGET, "`root`", try_lease(root, 6, 0));
}

static struct {
  gov_provider *provider;
  gov_stream *stream;
  gov_buffer buffer;
  gov_reclaimer *self;
  int depth;
} cache;

static uint64_t evict(void *unused, uint64_t wanted) {
  (void)unused;
  gov_buffer other;
  const uint64_t bytes = cache.buffer.bytes;
  EQUAL(++cache.depth, 1);
  if (bytes != 0) {
    REFUSED(OVER_BUDGET, "limit", try_allocate(cache.provider, wanted, NULL, &other));
    REFUSED(WOULD_DEADLOCK, "own function", gov_reclaimer_remove(cache.self, &error));
    deallocate(cache.provider, cache.buffer, cache.stream);
  }
  cache.buffer.bytes = 0;
  --cache.depth;
  return bytes;
}

static void expect_eviction_behind_a_gate(bool injected) {
  cache.provider = make_provider(8 * MiB);
  if (injected)
    inject_eager(cache.provider);
  cache.stream = make_stream(cache.provider, 0);
  cache.buffer = allocate(cache.provider, 8 * MiB, cache.stream);
  cache.self = add_reclaimer(gov_provider_budget(cache.provider), NULL, 0, evict, NULL);
  close_gate(cache.stream);
  open_gate_in(50);
  hold(cache.provider, 8 * MiB, NULL, NULL);
  CHECK(!gate_is_shut() && cache.buffer.bytes == 0);
}

TEST(ANYWHERE, a_reclaimer_may_call_gov_is_never_nested_and_its_pending_free_is_waited_for) {
  expect_eviction_behind_a_gate(false);
  expect_eviction_behind_a_gate(true);
}

TEST(FAKE, reclaimers_and_siblings_are_asked_when_the_device_is_full) {
  gov_budget *root = make_budget("root", NULL, 0, 0);
  gov_provider *sibling = make_provider_under(root), *provider = make_provider_under(root);
  deallocate(sibling, allocate(sibling, 20 * GiB, NULL), NULL);
  hold(provider, 20 * GiB, NULL, NULL);
  CHECK(stats(sibling).committed_bytes <= 12 * GiB);
  add_holder(root, 'a', 0, 0, 0);
  gov_buffer buffer;
  REFUSED(OUT_OF_MEMORY, "the device", try_allocate(provider, 20 * GiB, NULL, &buffer));
  SAME(asked, "a");
}

TEST(DRIVER | ALONE, no_reclaimer_is_asked_in_a_capture_or_on_a_lost_device) {
  gov_provider *provider = make_provider(PAGE);
  gov_stream *stream = make_stream(provider, 0);
  gov_buffer buffer;
  use_context();
  add_holder(gov_provider_budget(provider), 'a', 0, PAGE, PAGE);
  CU(StreamBeginCapture(raw(stream), CU_STREAM_CAPTURE_MODE_GLOBAL));
  REFUSED(OVER_BUDGET, "limit", try_allocate(provider, 1, stream, &buffer));
  CU(GraphExecDestroy(end_capture(raw(stream))));
  launch_fault(raw(stream));
  CHECK(cu()->StreamSynchronize(raw(stream)) != CUDA_SUCCESS);
  REFUSED(DEVICE_LOST, "lost", try_allocate(provider, 1, stream, &buffer));
  SAME(asked, "");
}

static atomic_int stage;

static uint64_t linger(void *unused, uint64_t wanted) {
  (void)unused;
  (void)wanted;
  stage = 1;
  sleep_ms(50);
  stage = 2;
  return 0;
}

static void *claim_in_vain(void *budget) {
  REFUSED(OVER_BUDGET, "`root`", try_lease(budget, 1, 0));
  return NULL;
}

TEST(HOST, removing_a_reclaimer_waits_out_its_running_call) {
  gov_budget *root = make_budget("root", NULL, 1, 0);
  gov_reclaimer *reclaimer = NULL;
  pthread_t thread;
  take_lease(root, 1);
  OK(gov_reclaimer_add(root, "slow", 0, linger, NULL, &reclaimer, &error));
  EQUAL(pthread_create(&thread, NULL, claim_in_vain, root), 0);
  EVENTUALLY(stage != 0);
  OK(gov_reclaimer_remove(reclaimer, &error));
  EQUAL(stage, 2);
  pthread_join(thread, NULL);
}

static uint64_t release_lease(void *lease, uint64_t wanted) {
  gov_lease_release(*(gov_lease **)lease);
  *(gov_lease **)lease = NULL;
  (void)wanted;
  return 0;
}

TEST(HOST, a_reclaimer_may_release_the_very_lease_that_is_growing) {
  gov_budget *root = make_budget("root", NULL, 10, 0);
  static gov_lease *lease;
  OK(gov_lease_take(root, 8, NULL, &lease, NULL, &error));
  add_reclaimer(root, NULL, 0, release_lease, &lease);
  REFUSED(OVER_BUDGET, "`root`", gov_lease_grow(lease, 4, NULL, NULL, &error));
  CHECK(lease == NULL && used(root) == 0);
}

static gov_buffer entries[128];
static size_t evicted;

static uint64_t evict_one(void *provider, uint64_t wanted) {
  (void)wanted;
  if (evicted == COUNT(entries))
    return 0;
  deallocate(provider, entries[evicted], NULL);
  return entries[evicted++].bytes;
}

TEST(HOST, a_reclaimer_that_frees_a_little_each_time_is_asked_until_a_page_is_empty) {
  gov_provider *provider = make_provider(8 * MiB);
  for (size_t i = 0; i < COUNT(entries); ++i)
    entries[i] = hold(provider, 64 * KiB, NULL, NULL);
  add_reclaimer(gov_provider_budget(provider), NULL, 0, evict_one, provider);
  hold(provider, 4 * MiB, NULL, NULL);
  EQUAL(evicted, 64);
}
