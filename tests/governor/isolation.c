/* The setting `isolate`. That a memory checker then sees each buffer is tested in tests/stress. */
#include "eager.h"

static gov_provider *make_isolating(uint64_t limit) {
  gov_provider *provider = make_provider(limit);
  OK(gov_provider_configure(provider, "isolate=on", &error));
  return provider;
}

static bool says_it_isolates(gov_provider *provider) {
  char *text = NULL;
  OK(gov_provider_settings(provider, &text, &error));
  const bool on = strstr(text, "isolate=on") != NULL;
  gov_text_free(text);
  return on;
}

TEST(ANYWHERE, an_isolated_buffer_has_its_exact_size_and_is_gone_when_the_free_returns) {
  gov_provider *provider = make_isolating(0);
  gov_stream *stream = make_stream(provider, 0);
  const uint64_t sizes[] = {0, 1, 1000, 3 * MiB + 1}, aligns[] = {1, 256, 4 * KiB, 2 * MiB};
  for (size_t i = 0; i < COUNT(sizes) * COUNT(aligns); ++i) {
    const uint64_t bytes = sizes[i % COUNT(sizes)], align = aligns[i / COUNT(sizes)];
    gov_buffer buffer;
    OK(gov_provider_allocate(provider, bytes, align, stream, 0, &buffer, &error));
    CHECK(buffer.address != 0 && buffer.address % align == 0 && buffer.address % 256 == 0);
    EQUAL(stats(provider).committed_bytes, bytes);
    OK(gov_stream_fill(stream, &buffer, 0, 7, bytes, &error));
    CHECK(holds(stream, buffer, 7));
    if (i % 3 == 0)
      OK(gov_provider_deallocate_sync(provider, &buffer, &error));
    else
      deallocate(provider, buffer, i % 3 == 1 ? stream : NULL);
    EQUAL(stats(provider).releases_completed, i + 1);
    EQUAL(stats(provider).committed_bytes, 0);
  }
}

TEST(ANYWHERE, an_isolated_free_waits_for_its_stream) {
  gov_provider *provider = make_isolating(0);
  gov_stream *stream = make_stream(provider, 0);
  const gov_buffer buffer = allocate(provider, KiB, stream);
  close_gate(stream);
  open_gate_in(30);
  deallocate(provider, buffer, stream);
  CHECK(!gate_is_shut());
  EQUAL(stats(provider).committed_bytes, 0);
}

struct late_free {
  gov_provider *provider;
  gov_buffer buffer;
};

static void free_late(void *argument) {
  const struct late_free *late = argument;
  deallocate(late->provider, late->buffer, NULL);
}

/* The free is behind the very stream that runs it, so a wait would last until its time-out. */
TEST(ANYWHERE, an_isolated_free_does_not_wait_in_a_host_function) {
  gov_provider *provider = make_isolating(0);
  gov_stream *stream = make_stream(provider, 0);
  struct late_free late = {provider, allocate(provider, KiB, stream)};
  gov_completion done = 0;
  OK(gov_stream_launch_host(stream, free_late, &late, &error));
  OK(gov_stream_mark(stream, &done, &error));
  const gov_status waited = gov_stream_wait(stream, done, GOV_DEFAULT_TIMEOUT_NS - 1, &error);
  synchronize(stream);
  OK(waited);
  wait_idle(provider);
  EQUAL(stats(provider).committed_bytes, 0);
}

TEST(DRIVER, an_isolated_buffer_from_a_capture_lives_as_long_as_the_graph) {
  gov_provider *provider = make_isolating(0);
  gov_stream *stream = make_stream(provider, 0);
  use_context();
  CU(StreamBeginCapture(raw(stream), CU_STREAM_CAPTURE_MODE_GLOBAL));
  deallocate(provider, allocate_filled(provider, KiB, stream, 1), stream);
  CUgraphExec graph = end_capture(raw(stream));
  CU(GraphLaunch(graph, raw(stream)));
  synchronize(stream);
  EQUAL(stats(provider).graph_bytes, KiB);
  CU(GraphExecDestroy(graph));
  EVENTUALLY(stats(provider).committed_bytes == 0);
}

TEST(ANYWHERE, the_last_isolated_free_can_follow_the_release_of_its_provider) {
  gov_provider *provider = make_isolating(0);
  gov_budget *budget = gov_provider_budget(provider);
  gov_budget_retain(budget);
  const gov_buffer buffer = allocate(provider, KiB, NULL);
  drop_provider(provider);
  deallocate(provider, buffer, NULL);
  gov_budget_stats after = {.struct_size = sizeof after};
  OK(gov_budget_read_stats(budget, &after, &error));
  gov_budget_release(budget);
  EQUAL(after.used_bytes, 0);
}

TEST(ANYWHERE, an_isolating_provider_refuses_what_the_arena_would) {
  gov_provider *provider = make_isolating(MiB);
  gov_buffer buffer;
  REFUSED(OVER_BUDGET, "limit", try_allocate(provider, MiB + 1, NULL, &buffer));
  REFUSED(INVALID_ARGUMENT, "power of two",
          gov_provider_allocate(provider, 1, 3, NULL, 0, &buffer, &error));
  OK(gov_provider_set_limit(provider, 0, &error));
  EQUAL(try_allocate(provider, GiB << 20, NULL, &buffer), GOV_ERROR_OUT_OF_MEMORY);
  EQUAL(stats(provider).committed_bytes, 0);
}

TEST(HOST, isolation_changes_only_before_the_first_allocation) {
  const char *words[] = {"isolate=1", "isolate=0", "ISOLATE = True", "isolate=none", "isolate=on"};
  gov_provider *provider = make_provider(0), *plain = make_provider(0);
  for (size_t i = 0; i < COUNT(words); ++i) {
    OK(gov_provider_configure(provider, words[i], &error));
    EQUAL(says_it_isolates(provider), i % 2 == 0);
    EQUAL(gov_provider_commits_on_demand(provider), i % 2);
  }
  deallocate(provider, allocate(provider, 1, NULL), NULL);
  OK(gov_provider_configure(provider, "isolate=on", &error));
  REFUSED(ALREADY_SERVING, "`isolate`", gov_provider_configure(provider, "isolate=off", &error));

  deallocate(plain, allocate(plain, 1, NULL), NULL);
  REFUSED(ALREADY_SERVING, "`isolate`",
          gov_provider_configure(plain, "limit=1GiB,isolate=on", &error));
  EQUAL(stats(plain).limit_bytes, 0);
}

TEST(HOST, isolation_gives_way_to_an_injected_allocator) {
  gov_provider *provider = make_isolating(0);
  const struct eager *eager = inject_eager(provider);
  CHECK(!says_it_isolates(provider));
  OK(gov_provider_configure(provider, "isolate=off", &error));
  REFUSED(UNSUPPORTED, "injected", gov_provider_configure(provider, "isolate=on", &error));
  deallocate(provider, allocate(provider, 1, NULL), NULL);
  EQUAL(eager->allocations, 1);
  REFUSED(UNSUPPORTED, "pinned", gov_provider_configure(make_pinned(0), "isolate=on", &error));
}
