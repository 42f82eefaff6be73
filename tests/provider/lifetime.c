/* Handles released in any order, closing, and callbacks that call gov. */
#include "eager.h"

TEST(ANYWHERE, with_nothing_left_the_last_release_destroys_before_it_returns) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  const struct eager *eager = inject_eager(provider);
  gov_stream *own = gov_provider_copy_stream(provider);
  gov_stream_retain(own);
  drop_provider(provider);
  drop_stream(stream);
  synchronize(own);
  EQUAL(eager->destructions, 0);
  gov_stream_release(own);
  EQUAL(eager->destructions, 1);
}

TEST(ANYWHERE, a_provider_released_with_a_free_pending_releases_then_destroys) {
  gov_provider *provider = make_provider(0);
  const struct eager *eager = inject_eager(provider);
  const gov_buffer buffer = allocate(provider, 64, NULL);
  close_gate(gov_provider_compute_stream(provider));
  deallocate(provider, buffer, NULL);
  drop_provider(provider);
  CHECK(gate_is_shut() && eager->releases == 0 && eager->destructions == 0);
  open_gate();
  EVENTUALLY(eager->destructions == 1);
  CHECK(eager->releases == 1 && eager->calls_after_destroy == 0);
}

TEST(ANYWHERE, a_released_provider_still_frees_its_live_buffers) {
  gov_provider *provider = make_provider(0);
  const struct eager *eager = inject_eager(provider);
  const gov_buffer buffers[] = {allocate(provider, 64, NULL), allocate(provider, 64, NULL)};
  drop_provider(provider);
  deallocate(provider, buffers[0], NULL);
  EVENTUALLY(eager->releases == 1);
  EQUAL(eager->destructions, 0);
  deallocate(provider, buffers[1], gov_provider_compute_stream(provider));
  EVENTUALLY(eager->destructions == 1);
  EQUAL(eager->releases, 2);
}

struct orphans {
  gov_provider *provider;
  gov_buffer buffers[4];
};

static void release_or_free(unsigned index, void *shared) {
  const struct orphans *orphans = shared;
  if (index == COUNT(orphans->buffers))
    gov_provider_release(orphans->provider);
  else
    deallocate(orphans->provider, orphans->buffers[index],
               gov_provider_compute_stream(orphans->provider));
}

TEST(FAKE | ALONE, an_arena_gives_everything_back_whoever_lets_go_last) {
  drop_provider(make_provider(0));
  const struct fake_usage before = fake()->usage();
  for (int round = 0; round < 100; ++round) {
    struct orphans orphans = {make_provider(0), {{0}}};
    cancel_after_test(orphans.provider);
    for (size_t i = 0; i < COUNT(orphans.buffers); ++i)
      orphans.buffers[i] = allocate_filled(orphans.provider, i * MiB + 1,
                                           gov_provider_compute_stream(orphans.provider), 1);
    run_threads(COUNT(orphans.buffers) + 1, release_or_free, &orphans);
    struct fake_usage after;
    EVENTUALLY((after = fake()->usage(), memcmp(&before, &after, sizeof after) == 0));
  }
}

TEST(ANYWHERE, closing_waits_for_frees_and_then_no_callback_runs) {
  gov_provider *provider = make_provider(0);
  const struct eager *eager = inject_eager(provider);
  gov_buffer buffer = allocate(provider, 64, NULL);
  REFUSED(BUSY, "1 buffers are live", gov_provider_close(provider, 0, GOV_FOREVER, &error));
  close_gate(gov_provider_compute_stream(provider));
  deallocate(provider, buffer, NULL);
  REFUSED(TIMEOUT, "pending", gov_provider_close(provider, 0, 10 * MS, &error));
  EQUAL(eager->destructions, 0);
  open_gate_in(20);
  OK(gov_provider_close(provider, 0, GOV_FOREVER, &error));
  CHECK(eager->releases == 1 && eager->destructions == 1);
  REFUSED(CLOSED, "closed", try_allocate(provider, 64, NULL, &buffer));
  OK(gov_provider_close(provider, 0, 0, &error));
  drop_provider(provider);
  CHECK(eager->destructions == 1 && eager->calls_after_destroy == 0);
}

TEST(ANYWHERE, abandoning_quarantines_what_an_allocator_still_had_out) {
  gov_provider *provider = make_provider(0);
  struct eager *eager = inject_eager(provider);
  const gov_buffer buffer = allocate(provider, 64, NULL);
  OK(gov_provider_close(provider, GOV_CLOSE_ABANDON, 0, &error));
  deallocate(provider, buffer, NULL);
  wait_idle(provider);
  CHECK(eager->destructions == 1 && eager->releases == 0);
  EQUAL(stats(provider).quarantined_bytes, 64);
  if (running_on(DRIVER))
    use_context();
  OK(eager_vtable.deallocate(eager, buffer.address, 64, 256, &error));
}

TEST(ANYWHERE, closing_an_arena_gives_its_pages_back_and_ends_the_warm_path) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  gov_buffer kept = allocate(provider, 64, stream);
  deallocate(provider, allocate(provider, 8 * MiB, stream), stream);
  OK(gov_provider_close(provider, GOV_CLOSE_ABANDON, GOV_FOREVER, &error));
  EQUAL(stats(provider).committed_bytes, 2 * MiB);
  deallocate(provider, kept, stream);
  REFUSED(CLOSED, "closed", try_allocate(provider, 64, stream, &kept));
}

struct reentry {
  gov_provider *provider;
  gov_stream *stream;
  gov_buffer other;
  atomic_bool done;
};

static void call_back_in(struct eager *eager) {
  struct reentry *reentry = eager->context;
  if (atomic_exchange(&reentry->done, true))
    return;
  deallocate(reentry->provider, reentry->other, NULL);
  deallocate(reentry->provider, allocate(reentry->provider, 8, NULL), NULL);
  EQUAL(stats(reentry->provider).live_bytes, 0);
  REFUSED(WOULD_DEADLOCK, "callback",
          gov_provider_wait_idle(reentry->provider, GOV_FOREVER, &error));
  REFUSED(WOULD_DEADLOCK, "callback", gov_provider_close(reentry->provider, 0, 0, &error));
}

TEST(ANYWHERE, a_release_may_call_gov_but_not_wait_for_itself) {
  static struct reentry reentry;
  reentry.provider = make_provider(0);
  struct eager *eager = inject_eager(reentry.provider);
  eager->context = &reentry;
  eager->on_release = call_back_in;
  reentry.other = allocate(reentry.provider, 64, NULL);
  deallocate(reentry.provider, allocate(reentry.provider, 64, NULL), NULL);
  EVENTUALLY(eager->releases == 3);
}

static pthread_mutex_t host_lock = PTHREAD_MUTEX_INITIALIZER;

static void take_host_lock(struct eager *eager) {
  (void)eager;
  pthread_mutex_lock(&host_lock);
  pthread_mutex_unlock(&host_lock);
}

TEST(ANYWHERE, a_release_may_want_a_lock_that_a_caller_of_gov_holds) {
  gov_provider *provider = make_provider(0);
  struct eager *eager = inject_eager(provider);
  eager->on_release = take_host_lock;
  pthread_mutex_lock(&host_lock);
  deallocate(provider, allocate(provider, 64, NULL), NULL);
  EVENTUALLY(eager->released_bytes == 64);
  deallocate(provider, allocate(provider, 32, NULL), NULL);
  EQUAL(stats(provider).pending_bytes, 96);
  EQUAL(trim(provider), 0);
  drop_provider(provider);
  pthread_mutex_unlock(&host_lock);
  EVENTUALLY(eager->destructions == 1);
  EQUAL(eager->releases, 2);
}

static void let_go_of_everything(void *pointer) {
  struct reentry *reentry = pointer;
  gov_buffer buffer = {0};
  REFUSED(WOULD_DEADLOCK, "host function",
          try_allocate(reentry->provider, 8, reentry->stream, &buffer));
  REFUSED(WOULD_DEADLOCK, "host function", gov_stream_synchronize(reentry->stream, &error));
  REFUSED(WOULD_DEADLOCK, "host function", gov_provider_trim(reentry->provider, 0, NULL, &error));
  deallocate(reentry->provider, reentry->other, reentry->stream);
  EQUAL(stats(reentry->provider).live_bytes, 0);
  gov_stream_release(reentry->stream);
  gov_provider_release(reentry->provider);
  reentry->done = true;
}

/* The fake driver aborts on any call from a host function. */
TEST(ANYWHERE, a_host_function_may_free_and_release_and_is_refused_the_rest) {
  for (int injected = 0; injected < 2; ++injected) {
    static struct reentry reentry;
    reentry.done = false;
    reentry.provider = make_provider(0);
    const struct eager *eager = injected ? inject_eager(reentry.provider) : NULL;
    reentry.stream = make_stream(reentry.provider, 0);
    reentry.other = allocate_filled(reentry.provider, 64, reentry.stream, 1);
    close_gate(reentry.stream);
    OK(gov_stream_launch_host(reentry.stream, let_go_of_everything, &reentry, &error));
    cancel_after_test(reentry.provider);
    cancel_after_test(reentry.stream);
    open_gate();
    EVENTUALLY(reentry.done && (!eager || eager->destructions == 1));
    CHECK(!eager || eager->releases == 1);
  }
}

static atomic_int failure_phase;

static void linger(void *provider, const gov_error *failure) {
  (void)failure;
  REFUSED(WOULD_DEADLOCK, "itself",
          gov_provider_set_failure_callback(provider, NULL, NULL, &error));
  failure_phase = 1;
  sleep_ms(50);
  failure_phase = 2;
}

TEST(ANYWHERE, removing_the_failure_callback_waits_out_a_running_call) {
  gov_provider *provider = make_provider(0);
  inject_eager(provider)->refuse_release = true;
  OK(gov_provider_set_failure_callback(provider, linger, provider, &error));
  deallocate(provider, allocate(provider, 64, NULL), NULL);
  EVENTUALLY(failure_phase != 0);
  OK(gov_provider_set_failure_callback(provider, NULL, NULL, &error));
  EQUAL(failure_phase, 2);
}

static atomic_int allocation_phase;

static void stall(struct eager *eager) {
  (void)eager;
  allocation_phase = 1;
  EVENTUALLY(allocation_phase == 2);
}

static void allocate_or_close(unsigned index, void *provider) {
  if (index == 0) {
    deallocate(provider, allocate(provider, 64, NULL), NULL);
    return;
  }
  EVENTUALLY(allocation_phase == 1);
  REFUSED(BUSY, "allocating", gov_provider_close(provider, 0, GOV_FOREVER, &error));
  allocation_phase = 2;
}

TEST(ANYWHERE, closing_is_refused_while_the_allocator_is_serving) {
  gov_provider *provider = make_provider(0);
  struct eager *eager = inject_eager(provider);
  eager->on_allocate = stall;
  run_threads(2, allocate_or_close, provider);
  OK(gov_provider_close(provider, 0, GOV_FOREVER, &error));
  CHECK(eager->releases == 1 && eager->calls_after_destroy == 0);
}

static gov_provider *closing;
static bool is_closed;

static void allocate_from_arena_or_close(unsigned index, void *result) {
  const gov_buffer none = {0};
  gov_buffer buffer;
  if (index == 0) {
    *(gov_buffer *)result =
        try_allocate(closing, 256 * MiB, NULL, &buffer) == GOV_OK ? buffer : none;
    return;
  }
  is_closed = gov_provider_close(closing, 0, GOV_FOREVER, NULL) == GOV_OK;
}

TEST(ANYWHERE, a_close_and_an_arena_allocation_do_not_both_succeed) {
  for (int round = 0; round < 50; ++round) {
    gov_buffer buffer;
    closing = make_provider(0);
    deallocate(closing, allocate(closing, 1, NULL), NULL);
    run_threads(2, allocate_from_arena_or_close, &buffer);
    CHECK(is_closed == (buffer.id == 0));
    if (!is_closed)
      deallocate(closing, buffer, NULL);
    drop_provider(closing);
  }
}
