/* Streams whose host announces their captures. */
#include "capture_scene.h"

static void set_announcing_scene(uint64_t limit) {
  provider = make_provider(limit);
  captured = make_stream(provider, GOV_STREAM_ANNOUNCES_CAPTURES);
  other = make_stream(provider, GOV_STREAM_ANNOUNCES_CAPTURES);
  if (running_on(DRIVER)) {
    use_context();
    after_test(abandon_capture, raw(captured));
  }
}

static void announce(void) { OK(gov_provider_begin_capture(provider, &error)); }
static void end_announcement(void) { OK(gov_provider_end_capture(provider, &error)); }

static uint64_t driver_calls_of_churn(void) {
  const uint64_t before = fake()->calls(NULL);
  for (int round = 0; round < 100; ++round) {
    const gov_buffer small = allocate(provider, 256, captured);
    deallocate(provider, allocate(provider, 4 * MiB, captured), captured);
    deallocate(provider, small, captured);
  }
  return fake()->calls(NULL) - before;
}

TEST(FAKE | ALONE, a_warm_announcing_stream_calls_the_driver_only_during_an_announcement) {
  set_announcing_scene(0);
  driver_calls_of_churn();
  EQUAL(driver_calls_of_churn(), 0);
  announce();
  CHECK(driver_calls_of_churn() >= 400);
  end_announcement();
  EQUAL(driver_calls_of_churn(), 0);
}

/* Captures a use of memory that is allocated and freed meanwhile. */
static gov_buffer capture_scratch(gov_stream *stream) {
  const gov_buffer scratch = allocate_filled(provider, 4 * MiB, stream, 1);
  deallocate(provider, scratch, stream);
  return scratch;
}

TEST(DRIVER, an_announced_capture_keeps_its_memory_and_can_use_earlier_frees) {
  set_announcing_scene(0);
  const gov_buffer earlier = capture_scratch(captured);
  CU(StreamSynchronize(raw(captured)));
  announce();
  CU(StreamSynchronize(raw(captured)));
  begin();
  const gov_buffer scratch = capture_scratch(captured);
  CUgraphExec graph = end_capture(raw(captured));
  end_announcement();
  EQUAL(scratch.address, earlier.address);
  expect_held_by(graph, scratch);
}

TEST(DRIVER, an_announced_graph_keeps_what_is_freed_in_its_capture_or_after_the_announcement) {
  set_announcing_scene(0);
  for (int is_older = 0; is_older < 2; ++is_older) {
    gov_buffer buffer = is_older ? allocate(provider, 4 * MiB, captured) : (gov_buffer){0};
    announce();
    begin();
    buffer = is_older ? buffer : allocate(provider, 4 * MiB, captured);
    CU(MemsetD8Async(buffer.address, 1, buffer.bytes, raw(captured)));
    if (is_older)
      deallocate(provider, buffer, captured);
    CUgraphExec graph = end_capture(raw(captured));
    end_announcement();
    if (!is_older)
      deallocate(provider, buffer, captured);
    expect_held_by(graph, buffer);
  }
}

TEST(DRIVER, an_announcement_covers_forked_streams_even_those_made_after_it) {
  set_announcing_scene(0);
  for (int is_new = 0; is_new < 2; ++is_new) {
    announce();
    gov_stream *fork = is_new ? make_stream(provider, GOV_STREAM_ANNOUNCES_CAPTURES) : other;
    begin();
    OK(gov_stream_join(fork, captured, &error));
    const gov_buffer scratch = capture_scratch(fork);
    OK(gov_stream_join(captured, fork, &error));
    CUgraphExec graph = end_capture(raw(captured));
    end_announcement();
    expect_held_by(graph, scratch);
  }
}

TEST(DRIVER, the_end_of_one_announcement_leaves_an_overlapping_one_in_force) {
  set_announcing_scene(0);
  announce();
  announce();
  begin();
  end_announcement();
  const gov_buffer scratch = capture_scratch(captured);
  CUgraphExec graph = end_capture(raw(captured));
  end_announcement();
  expect_held_by(graph, scratch);
}

TEST(DRIVER, a_guest_stream_that_announces_elsewhere_is_still_asked_about_its_capture) {
  set_scene(0);
  gov_provider *home = make_provider(0);
  gov_stream *guest = make_stream(home, GOV_STREAM_ANNOUNCES_CAPTURES);
  OK(gov_provider_begin_capture(home, &error));
  CU(StreamBeginCapture(raw(guest), CU_STREAM_CAPTURE_MODE_GLOBAL));
  const gov_buffer scratch = capture_scratch(guest);
  CUgraphExec graph = end_capture(raw(guest));
  OK(gov_provider_end_capture(home, &error));
  expect_held_by(graph, scratch);
}

TEST(DRIVER, a_join_does_not_pull_an_announcing_stream_into_an_unannounced_capture) {
  set_scene(0);
  gov_stream *outsider = make_stream(provider, GOV_STREAM_ANNOUNCES_CAPTURES);
  begin();
  REFUSED(CAPTURING, "gov_provider_begin_capture", gov_stream_join(outsider, captured, &error));
  CU(GraphExecDestroy(end_capture(raw(captured))));
}

TEST(FAKE | ALONE, during_an_announcement_only_calls_on_a_stream_record_its_events) {
  set_announcing_scene(0);
  announce();
  /* After so many frees with nobody waiting, small ones get no fence. */
  for (int i = 0; i < 1100; ++i)
    deallocate(provider, allocate(provider, 256, captured), captured);
  const uint64_t records = fake()->calls("cuEventRecord");
  trim(provider);
  REFUSED(TIMEOUT, "pending", gov_provider_wait_idle(provider, 5 * MS, &error));
  EQUAL(fake()->calls("cuEventRecord"), records);
  end_announcement();
  expect_everything_back();
}

TEST(ANYWHERE, an_announcement_forbids_a_wait_for_the_device_in_every_provider) {
  set_announcing_scene(0);
  gov_provider *neighbour = make_provider(0);
  const gov_buffer buffer = free_after_test(allocate(neighbour, 256, NULL));
  announce();
  REFUSED(CAPTURING, "capture", gov_provider_deallocate_sync(neighbour, &buffer, &error));
  end_announcement();
  OK(gov_provider_deallocate_sync(neighbour, &buffer, &error));
}

TEST(ANYWHERE, a_providers_announcements_end_with_it) {
  provider = make_provider(0);
  gov_provider *neighbour = make_provider(0);
  const gov_buffer buffer = free_after_test(allocate(neighbour, 256, NULL));
  announce();
  announce();
  drop_provider(provider);
  EVENTUALLY(gov_provider_deallocate_sync(neighbour, &buffer, &error) == GOV_OK);
}

static void wait_or_announce(unsigned index, void *buffer) {
  if (index == 0) {
    OK(gov_provider_deallocate_sync(provider, buffer, &error));
    return;
  }
  EVENTUALLY(fake()->calls("cuCtxSynchronize") != 0);
  open_gate_in(30);
  announce();
  CHECK(!gate_is_shut());
  end_announcement();
}

TEST(FAKE | ALONE, an_announcement_waits_for_a_wait_for_the_device_that_is_under_way) {
  set_announcing_scene(0);
  gov_buffer buffer = allocate(provider, 256, NULL);
  close_gate(other);
  run_threads(2, wait_or_announce, &buffer);
}

TEST(ANYWHERE, announcements_name_what_is_wrong_with_a_call) {
  set_announcing_scene(0);
  gov_stream *stream = NULL;
  REFUSED(INVALID_ARGUMENT, "no capture is announced", gov_provider_end_capture(provider, &error));
  REFUSED(INVALID_ARGUMENT, "provider", gov_provider_begin_capture(NULL, &error));
  REFUSED(INVALID_ARGUMENT, "provider", gov_provider_end_capture(NULL, &error));
  REFUSED(INVALID_ARGUMENT, "GOV_STREAM_NO_CAPTURE",
          gov_stream_create(provider, GOV_STREAM_NO_CAPTURE | GOV_STREAM_ANNOUNCES_CAPTURES,
                            &stream, &error));
  REFUSED(INVALID_ARGUMENT, "flags",
          gov_stream_create(provider, GOV_STREAM_LASTING, &stream, &error));
}
