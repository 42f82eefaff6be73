/* Fork and exit. */
#include "eager.h"

#include <sys/wait.h>
#include <unistd.h>

static gov_provider *provider;
static gov_stream *stream;
static gov_buffer kept;
static atomic_bool forks_done;

/* The fake driver aborts on any call in a child. */
static void be_the_child(void) {
  alarm(20);
  gov_buffer buffer = {0};
  gov_provider *made = NULL;
  deallocate(provider, kept, stream);
  REFUSED(FORKED, "forked", try_allocate(provider, 64, stream, &buffer));
  REFUSED(FORKED, "forked", gov_provider_trim(provider, 0, NULL, &error));
  REFUSED(FORKED, "forked", gov_provider_create(NULL, &made, &error));
  gov_stream_release(stream);
  gov_provider_release(provider);
  _exit(0);
}

static void fork_or_allocate(unsigned index, void *unused) {
  (void)unused;
  while (index != 0 && !forks_done) {
    deallocate(provider, allocate(provider, 4 * MiB, stream), stream);
    trim(provider);
  }
  for (int round = 0; index == 0 && round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0)
      be_the_child();
    int status = -1;
    waitpid(child, &status, 0);
    EQUAL(status, 0);
  }
  forks_done = true;
}

TEST(ANYWHERE | ALONE, a_forked_child_may_free_but_not_allocate_and_the_parent_is_unharmed) {
  provider = make_provider(0);
  stream = make_stream(provider, 0);
  kept = allocate_filled(provider, 4 * MiB, stream, 5);
  run_threads(2, fork_or_allocate, NULL);
  CHECK(holds(stream, kept, 5));
  deallocate(provider, kept, stream);
}

static void free_after_gov_has_stopped(void) {
  gov_buffer buffer = {0};
  deallocate(provider, kept, stream);
  REFUSED(CLOSED, "exiting", try_allocate(provider, 64, stream, &buffer));
  gov_stream_release(stream);
  gov_provider_release(provider);
}

TEST(ANYWHERE | ALONE, exit_is_quiet_with_buffers_live_frees_pending_and_a_late_handler) {
  EQUAL(atexit(free_after_gov_has_stopped), 0);
  provider = make_provider(0);
  stream = make_stream(provider, 0);
  kept = allocate(provider, 4 * MiB, stream);
  allocate(provider, 64, stream);
  gov_provider *injected = make_provider(0);
  inject_eager(injected);
  for (int i = 0; i < 100; ++i) {
    deallocate(provider, allocate_filled(provider, 4 * MiB, stream, 1), stream);
    deallocate(injected, allocate(injected, 64, NULL), NULL);
  }
  exit(0);
}
