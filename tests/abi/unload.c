/* Exit, unload and fork in a host that loads gov at run time. Each test has a process of its own,
 * in which gov is not loaded yet, and which must end in silence. */
#include "loader.h"

#include <sys/wait.h>
#include <unistd.h>

static gov_provider *provider;
static gov_stream *stream;
static gov_buffer kept;
static atomic_bool entered, opened, forks_done;

static void start(void) {
  const gov_provider_options options = {sizeof options, .device = test_device()};
  load_gov();
  OK(GOV(provider_create)(&options, &provider, &error));
  OK(GOV(stream_create)(provider, 0, &stream, &error));
}

static void release(void) {
  GOV(stream_release)(stream);
  GOV(provider_release)(provider);
}

static gov_status try_allocate(gov_buffer *out) {
  return GOV(provider_allocate)(provider, 2 * MiB, 256, stream, 0, out, &error);
}

static gov_buffer allocate_marked(uint8_t mark) {
  gov_buffer buffer = {0};
  OK(try_allocate(&buffer));
  OK(GOV(stream_fill)(stream, &buffer, 0, mark, 1, &error));
  return buffer;
}

static uint8_t mark_of(gov_buffer buffer) {
  uint8_t mark = 0;
  OK(GOV(stream_download)(stream, &mark, &buffer, 0, 1, &error));
  OK(GOV(stream_synchronize)(stream, &error));
  return mark;
}

/* With no stream, a free goes to the provider's own thread. */
static void deallocate(gov_buffer buffer, gov_stream *on) {
  OK(GOV(provider_deallocate)(provider, &buffer, on, &error));
}

static void in_a_child(void (*body)(void)) {
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    alarm(60);
    body();
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    _exit(0); /* a sanitizer's exit handler looks for the parent's threads */
#else
    exit(0);
#endif
  }
  int status = -1;
  waitpid(child, &status, 0);
  EQUAL(status, 0);
}

TEST(ANYWHERE | ALONE, a_hundred_rounds_of_load_use_and_unload_end_quietly) {
  CHECK(!is_loaded(GOV_LIBRARY));
  for (uint8_t round = 1; round <= 100; ++round) {
    start();
    const gov_buffer buffer = allocate_marked(round);
    EQUAL(mark_of(buffer), round);
    deallocate(buffer, round % 2 ? stream : NULL);
    release();
    unload_gov();
  }
}

static void hold(void *unused) {
  (void)unused;
  entered = true;
  EVENTUALLY(opened);
}

TEST(ANYWHERE | ALONE, work_and_buffers_outlive_an_unload) {
  start();
  kept = allocate_marked(7);
  const gov_buffer pending = allocate_marked(8);
  OK(GOV(stream_launch_host)(stream, hold, NULL, &error));
  EVENTUALLY(entered);
  deallocate(pending, NULL);
  unload_gov();
  CHECK(is_loaded(GOV_LIBRARY));
  opened = true;

  load_gov();
  gov_stats stats = {.struct_size = sizeof stats};
  OK(GOV(provider_wait_idle)(provider, GOV_FOREVER, &error));
  OK(GOV(provider_stats)(provider, &stats, &error));
  EQUAL(stats.pending_bytes, 0);
  EQUAL(stats.live_buffers, 1);
  EQUAL(mark_of(kept), 7);
  unload_gov();
}

static void free_before_gov_stops(void) {
  load_gov();
  EQUAL(mark_of(kept), 3);
  deallocate(allocate_marked(4), NULL);
  unload_gov();
}

static void free_after_gov_has_stopped(void) {
  gov_buffer buffer = {0};
  load_gov();
  deallocate(kept, stream);
  REFUSED(CLOSED, "exiting", try_allocate(&buffer));
  release();
  unload_gov();
}

TEST(ANYWHERE | ALONE, exit_handlers_may_load_gov_again_and_free_what_an_unload_left) {
  EQUAL(atexit(free_after_gov_has_stopped), 0);
  start();
  kept = allocate_marked(3);
  allocate_marked(1);
  for (int i = 0; i < 20; ++i)
    deallocate(allocate_marked(2), NULL);
  unload_gov();
  EQUAL(atexit(free_before_gov_stops), 0);
  exit(0);
}

/* The fake driver aborts on any call in a child. */
static void free_and_be_refused(void) {
  gov_buffer buffer = {0};
  load_gov();
  deallocate(kept, stream);
  REFUSED(FORKED, "forked", try_allocate(&buffer));
  release();
  unload_gov();
}

static void fork_or_allocate(unsigned index, void *unused) {
  (void)unused;
  /* Found beforehand, so that no fork catches this thread inside the dynamic linker. */
  static __typeof__(gov_provider_allocate) *allocate;
  static __typeof__(gov_provider_deallocate) *give_back;
  if (index != 0) {
    allocate = GOV(provider_allocate);
    give_back = GOV(provider_deallocate);
  }
  for (gov_buffer buffer; index != 0 && !forks_done; entered = true) {
    OK(allocate(provider, 2 * MiB, 256, stream, 0, &buffer, &error));
    OK(give_back(provider, &buffer, stream, &error));
  }
  EVENTUALLY(entered);
  for (int round = 0; index == 0 && round < 5; ++round)
    in_a_child(free_and_be_refused);
  forks_done = true;
}

TEST(ANYWHERE | ALONE, a_child_is_known_as_forked_after_an_unload_and_runs_its_exit_handlers) {
  start();
  kept = allocate_marked(5);
  unload_gov();
  in_a_child(free_and_be_refused);
  load_gov();
  run_threads(2, fork_or_allocate, NULL);
  EQUAL(mark_of(kept), 5);
}

static void use_gov(void) {
  start();
  EQUAL(mark_of(allocate_marked(9)), 9);
}

TEST(ANYWHERE | ALONE, loading_alone_touches_no_driver_and_leaves_a_child_free_to_use_gov) {
  load_gov();
  EQUAL(GOV(abi_version)(), GOV_ABI_VERSION);
  CHECK(!is_loaded("libcuda.so.1"));
  in_a_child(use_gov);
  use_gov();
}
