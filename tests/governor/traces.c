/* The trace log. */
#include "scene.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct trace_summary summary_of(const char *path) {
  struct trace_summary summary;
  summarise_trace(path, &summary);
  return summary;
}

static uint64_t count_of(const char *text, const char *part) {
  uint64_t count = 0;
  for (; (text = strstr(text, part)); ++text)
    ++count;
  return count;
}

TEST(ANYWHERE, a_trace_has_each_call_with_its_tag_and_the_replay_reads_it) {
  gov_provider *provider = make_provider(16 * MiB);
  gov_stream *stream = make_stream(provider, GOV_STREAM_NO_CAPTURE);
  const char *path = scratch_path("run.csv");
  gov_buffer refused;
  deallocate(provider, allocate(provider, 100, stream), stream);
  configure(provider, "trace", path);
  deallocate(provider, allocate(provider, 100, stream), stream);
  deallocate(provider, hold(provider, 1000, stream, "=SUM(\"a\",\nb)"), NULL);
  gov_region *region =
      make_region(provider, (gov_region_options){.capacity_bytes = GiB, .tag = 4000});
  resize(region, 3000, stream);
  resize(region, 5000, stream);
  REFUSED(OVER_BUDGET, "limit", try_allocate(provider, GiB, stream, &refused));
  const char *text = read_text(path);
  CHECK(strstr(text, "Thread,Time,Action,Pointer,Size,Stream,Tag\n") == text);
  EQUAL(count_of(text, ",\"'=SUM(\"\"a\"\", b)\"\n"), 2);
  CHECK(count_of(text, ",4000\n") == 3 && count_of(text, ",allocate failure,0x0,1073741824,") == 1);
  CHECK(summary_of(path).allocations == 4 && summary_of(path).peak_live_bytes == 5000);
  configure(provider, "trace", "none");
  deallocate(provider, allocate(provider, 100, stream), stream);
  wait_idle(provider);
  EQUAL(summary_of(path).allocations, 4);
}

TEST(ANYWHERE, the_rows_of_an_idle_program_reach_the_file) {
  gov_provider *provider = make_provider(0);
  const char *path = scratch_path("run.csv");
  gov_stream *stream = make_stream(provider, GOV_STREAM_NO_CAPTURE);
  configure(provider, "trace", path);
  free_after_test(allocate(provider, 100, stream));
  EVENTUALLY(summary_of(path).allocations == 1);
}

static void churn(unsigned index, void *provider) {
  for (int round = 0; round < 500; ++round) {
    gov_stream *stream = index % 2 ? gov_provider_compute_stream(provider) : NULL;
    deallocate(provider, allocate(provider, 256, stream), stream);
  }
}

/* A free that was logged after its address was reused would read as more live bytes. */
TEST(ANYWHERE, the_rows_of_many_threads_come_whole_and_in_order) {
  gov_provider *provider = make_provider(0);
  const char *path = scratch_path("run.csv");
  configure(provider, "trace", path);
  run_threads(4, churn, provider);
  wait_idle(provider);
  CHECK(summary_of(path).allocations == 2000 && summary_of(path).peak_live_bytes <= 4 * 256);
  EQUAL(count_of(read_text(path), ",free,"), 2000);
}

TEST(HOST | ALONE, a_full_disk_drops_whole_rows_and_counts_them_and_fails_no_allocation) {
  gov_provider *provider = make_provider(0);
  const char *path = scratch_path("run.csv");
  churn(1, provider);
  configure(provider, "trace", "/dev/full");
  churn(1, provider);
  wait_idle(provider);
  EQUAL(stats(provider).trace_rows_dropped, 1000);

  configure(provider, "trace", path);
  struct rlimit usual;
  EQUAL(getrlimit(RLIMIT_FSIZE, &usual), 0);
  EQUAL(setrlimit(RLIMIT_FSIZE, &(struct rlimit){10000, usual.rlim_max}), 0);
  churn(1, provider);
  wait_idle(provider);
  EQUAL(setrlimit(RLIMIT_FSIZE, &usual), 0);
  const char *text = read_text(path);
  CHECK(strlen(text) > 9000 && text[strlen(text) - 1] == '\n');
  EQUAL(count_of(text, "\n") - 1 + stats(provider).trace_rows_dropped, 2000);
}

/* The other process of the next test. */
TEST(ALONE, configured_by_its_environment) {
  const gov_device device = test_device();
  gov_provider *provider = NULL;
  OK(gov_provider_global(&device, &provider, &error));
  EQUAL(stats(provider).limit_bytes, 8 * MiB);
  allocate(provider, 77, NULL);
}

TEST(ANYWHERE, gov_config_sets_up_the_global_provider_and_its_trace_is_flushed_at_exit) {
  const char *path = scratch_path("run.csv");
  char settings[256];
  char *arguments[] = {"test", "--alone", "configured_by_its_environment", NULL};
  pid_t child = 0;
  int status = -1;
  (void)snprintf(settings, sizeof settings, "limit=8MiB,trace=%s", path);
  setenv("GOV_CONFIG", settings, 1);
  EQUAL(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ), 0);
  unsetenv("GOV_CONFIG");
  waitpid(child, &status, 0);
  CHECK(status == 0 && summary_of(path).peak_live_bytes == 77);
}
