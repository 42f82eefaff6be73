/* The JSON report. */
#include "eager.h"
#include "scene.h"

#include <stdio.h>

static void load(gov_provider *provider, uint32_t which) {
  char *text = NULL;
  OK(gov_provider_report(provider, which, &text, &error));
  CHECK(text != NULL && json_load(text));
  gov_text_free(text);
}

TEST(ANYWHERE, a_report_accounts_for_every_committed_byte) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  const gov_buffer pending = allocate(provider, 4 * MiB, stream);
  hold(provider, 5 * MiB - 6, NULL, "report weights");
  const gov_buffer beside = allocate(provider, MiB, NULL);
  deallocate(provider, allocate(provider, 4 * MiB, NULL), NULL);
  deallocate(provider, beside, NULL);
  wait_idle(provider);
  close_gate(stream);
  deallocate(provider, pending, stream);
  sleep_ms(10);
  load(provider, GOV_REPORT_NOW);
  EQUAL(json_number("/format_version"), 1);
  EQUAL(json_number("/bytes/committed"), 14 * MiB);
  CHECK(json_number("/bytes/live") == 5 * MiB - 6 && json_number("/bytes/rounding") == 6);
  CHECK(json_number("/bytes/pending") == 4 * MiB && json_number("/bytes/idle") == 4 * MiB);
  CHECK(json_number("/bytes/stranded") == MiB && json_number("/bytes/device_free") != UINT64_MAX);
  SAME(json_text("/tags/0/tag_name"), "report weights");
  CHECK(json_length("/tags") == 1 && json_number("/tags/0/live_bytes") == 5 * MiB - 6);
  SAME(json_text("/streams/1/kind"), "none");
  EQUAL(json_number("/streams/1/live_bytes"), 5 * MiB - 6);
  CHECK(json_length("/streams") == 2 && json_number("/streams/0/pending_bytes") == 4 * MiB);
  CHECK(json_number("/streams/0/pending_age_ns") >= 10 * MS &&
        json_number("/streams/0/pending_age_ns") < 20000 * MS);
  EQUAL(strtoull(json_text("/streams/0/stream"), NULL, 16), gov_stream_native(stream));
  CHECK(json_length("/map") == 3 && json_number("/map/0/bytes") == 4 * MiB);
  SAME(json_text("/map/0/state"), "pending");
  EQUAL(trim(provider), json_number("/bytes/idle"));
}

static uint64_t give_nothing(void *unused, uint64_t wanted) {
  (void)unused;
  (void)wanted;
  return 0;
}

TEST(ANYWHERE, the_last_refusal_is_kept_as_it_was_and_written_to_its_file) {
  gov_budget *root = make_budget("root", NULL, 16 * MiB, 0);
  gov_provider *provider = make_provider_under(root);
  const char *path = scratch_path("oom.json");
  char unset[1], *text = unset;
  gov_buffer refused;
  OK(gov_provider_report(provider, GOV_REPORT_LAST_REFUSAL, &text, &error));
  CHECK(text == NULL);
  configure(provider, "oom_report", path);
  add_reclaimer(root, "cache", 0, give_nothing, NULL);
  take_lease(root, 2 * MiB);
  const gov_buffer held = allocate(provider, 10 * MiB, NULL);
  REFUSED(OVER_BUDGET, "`root`",
          gov_provider_allocate(provider, 8 * MiB, 64, NULL, 3, &refused, &error));
  deallocate(provider, held, NULL);
  for (int from_file = 0; from_file < 2; ++from_file) {
    load(provider, GOV_REPORT_LAST_REFUSAL);
    CHECK(!from_file || json_load(read_text(path)));
    SAME(json_text("/refusal/refused_by"), "budget");
    SAME(json_text("/refusal/budget"), "root");
    SAME(json_text("/refusal/reclaimers/0/name"), "cache");
    CHECK(json_number("/refusal/reclaimers/0/wanted_bytes") == 4 * MiB);
    CHECK(json_number("/refusal/request/bytes") == 8 * MiB &&
          json_number("/refusal/request/tag") == 3);
    CHECK(json_number("/refusal/missing_bytes") == 4 * MiB &&
          json_number("/bytes/live") == 10 * MiB);
    CHECK(json_number("/budgets/0/leased_bytes") == 2 * MiB &&
          json_number("/budgets/1/depth") == 1);
  }
  configure(provider, "oom_report", "/dev/full");
  REFUSED(OUT_OF_MEMORY, "the device", try_allocate(make_provider(0), 1ULL << 50, NULL, &refused));
  REFUSED(OVER_BUDGET, "`root`", try_allocate(provider, GiB, NULL, &refused));
}

static void ignore_failure(void *unused, const gov_error *failure) {
  (void)unused;
  (void)failure;
}

/* The count is the process's, so this needs a process of its own. */
TEST(ANYWHERE | ALONE, a_failure_that_no_caller_can_be_told_of_shows_in_every_report) {
  gov_provider *provider = make_provider(0);
  inject_eager(provider)->refuse_release = true;
  OK(gov_provider_set_failure_callback(provider, ignore_failure, NULL, &error));
  deallocate(provider, allocate(provider, 600, NULL), NULL);
  wait_idle(provider);
  load(provider, GOV_REPORT_NOW);
  EQUAL(stats(provider).releases_failed, 1);
  EQUAL(json_number("/suppressed_errors/count"), 0);
  SAME(json_text("/suppressed_errors/latest_step"), "(absent)");

  OK(gov_provider_set_failure_callback(provider, NULL, NULL, &error));
  deallocate(provider, allocate(provider, 600, NULL), NULL);
  wait_idle(provider);
  gov_provider *const providers[] = {provider, make_provider(0)};
  for (size_t i = 0; i < COUNT(providers); ++i) {
    load(providers[i], GOV_REPORT_NOW);
    EQUAL(json_number("/suppressed_errors/count"), 1);
    SAME(json_text("/suppressed_errors/latest_step"), "releasing a block of an injected allocator");
    CHECK(strstr(json_text("/suppressed_errors/latest_message"), "will not let go"));
  }
}

TEST(HOST, names_stay_text_whatever_they_contain) {
  const char *name = "a\"b\\c\n\x01</script>{[\xc3\xa9\xf0\x9f\x98\x80";
  gov_provider *provider =
      make_provider_with((gov_provider_options){.device = test_device(), .name = name});
  hold(provider, 1, NULL, "cut \xe2\x82, long \xc0\x80, surrogate \xed\xa0\x80, \xff");
  load(provider, GOV_REPORT_NOW);
  SAME(json_text("/provider"), name);
  SAME(json_text("/budgets/0/name"), name);
  SAME(json_text("/tags/0/tag_name"),
       "cut \ufffd\ufffd, long \ufffd\ufffd, surrogate \ufffd\ufffd\ufffd, \ufffd");
}

TEST(HOST, the_map_of_a_crowded_arena_stops_early_and_says_so) {
  gov_provider *provider = make_provider(0);
  static gov_buffer buffers[5000];
  for (uint32_t i = 0; i < COUNT(buffers); ++i)
    OK(gov_provider_allocate(provider, 1, 1, NULL, i % 2, &buffers[i], &error));
  char *text = NULL;
  OK(gov_provider_report(provider, GOV_REPORT_NOW, &text, &error));
  CHECK(json_load(text) && json_length("/map") == 4096 &&
        strstr(text, "\"map_is_complete\": false"));
  gov_text_free(text);
  for (size_t i = 0; i < COUNT(buffers); ++i)
    deallocate(provider, buffers[i], NULL);
}

TEST(HOST, a_refusal_walks_few_blocks_and_its_report_has_the_whole_map_while_nothing_changes) {
  static gov_buffer buffers[2000];
  gov_provider *provider = make_provider(64 * MiB);
  gov_buffer refused;
  for (gov_tag i = 0; i < COUNT(buffers); ++i)
    OK(gov_provider_allocate(provider, 4096, 256, NULL, 1 + i % 2, &buffers[i], &error));
  REFUSED(OVER_BUDGET, "limit", try_allocate(provider, 63 * MiB, NULL, &refused));
  load(provider, GOV_REPORT_LAST_REFUSAL);
  CHECK(json_length("/map") >= COUNT(buffers));

  REFUSED(OVER_BUDGET, "limit", try_allocate(provider, 63 * MiB, NULL, &refused));
  for (size_t i = 0; i < COUNT(buffers); ++i)
    deallocate(provider, buffers[i], NULL);
  load(provider, GOV_REPORT_LAST_REFUSAL);
  CHECK(json_length("/map") > 0 && json_length("/map") <= 256);
  EQUAL(json_number("/tags/1/live_buffers"), COUNT(buffers) / 2);
  EQUAL(json_number("/bytes/live"), COUNT(buffers) * 4096);
  SAME(json_text("/refusal/refused_by"), "budget");
}
