/* The allocator beside, and inside, a graph capture that it was not told of. */
#include "capture_scene.h"

static void meddle(unsigned index, void *unused) {
  (void)index;
  (void)unused;
  const gov_buffer buffer = allocate_filled(provider, 6 * MiB, other, 1);
  deallocate(provider, allocate(provider, 100, NULL), NULL);
  OK(gov_provider_record_use(provider, &buffer, gov_provider_copy_stream(provider), &error));
  deallocate(provider, buffer, other);
  synchronize(other);
  gov_provider_wait_idle(provider, 5 * MS, NULL);
  stats(provider);
  trim(provider);
  gov_stream *brief = NULL;
  OK(gov_stream_create(provider, 0, &brief, &error));
  gov_stream_release(brief);
}

static void survive_meddling(bool injected) {
  const CUstreamCaptureMode modes[] = {CU_STREAM_CAPTURE_MODE_GLOBAL,
                                       CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
                                       CU_STREAM_CAPTURE_MODE_RELAXED};
  set_scene(0);
  if (injected)
    inject_eager(provider);
  for (size_t i = 0; i < COUNT(modes); ++i) {
    const gov_buffer target = allocate(provider, 64, captured);
    deallocate(provider, allocate(provider, 4 * MiB, captured), captured);
    CU(StreamBeginCapture(raw(captured), modes[i]));
    OK(gov_stream_fill(captured, &target, 0, 9, 64, &error));
    run_threads(1, meddle, NULL);
    meddle(0, NULL);
    CUgraphExec graph = end_capture(raw(captured));
    replay(graph);
    CHECK(holds(captured, target, 9));
    CU(GraphExecDestroy(graph));
    deallocate(provider, target, captured);
  }
  expect_everything_back();
}

TEST(DRIVER, the_arena_leaves_a_capture_valid_in_every_mode) { survive_meddling(false); }
TEST(DRIVER, an_injected_allocator_leaves_a_capture_valid_in_every_mode) { survive_meddling(true); }

TEST(DRIVER, memory_allocated_and_freed_in_a_capture_stays_the_graphs) {
  set_scene(0);
  begin();
  const gov_buffer first = allocate_filled(provider, 4 * MiB, captured, 1);
  deallocate(provider, first, captured);
  const gov_buffer second = allocate_filled(provider, 4 * MiB, captured, 2);
  deallocate(provider, second, captured);
  EQUAL(second.address, first.address);
  expect_held_by(end_capture(raw(captured)), first);
}

TEST(DRIVER, a_buffer_from_a_capture_that_is_freed_later_stays_the_graphs) {
  set_scene(0);
  begin();
  const gov_buffer output = allocate_filled(provider, 4 * MiB, captured, 1);
  CUgraphExec graph = end_capture(raw(captured));
  deallocate(provider, output, captured);
  expect_held_by(graph, output);
}

TEST(DRIVER, an_older_buffer_freed_in_a_capture_is_not_reused_even_there) {
  set_scene(0);
  const gov_buffer input = allocate(provider, 4 * MiB, captured);
  begin();
  CU(MemsetD8Async(input.address, 1, input.bytes, raw(captured)));
  deallocate(provider, input, captured);
  expect_held_by(end_capture(raw(captured)), input);
}

TEST(DRIVER, a_use_in_a_capture_outlasts_even_the_waiting_free) {
  set_scene(0);
  const gov_buffer input = allocate(provider, 4 * MiB, other);
  begin();
  OK(gov_stream_fill(captured, &input, 0, 1, input.bytes, &error));
  REFUSED(CAPTURING, "capture", gov_provider_deallocate_sync(provider, &input, &error));
  REFUSED(CAPTURING, "capture", gov_stream_synchronize(captured, &error));
  CUgraphExec graph = end_capture(raw(captured));
  OK(gov_provider_deallocate_sync(provider, &input, &error));
  expect_held_by(graph, input);
}

TEST(DRIVER, a_broken_capture_refuses_allocation_takes_frees_and_gives_all_back) {
  set_scene(0);
  begin();
  gov_buffer buffer = allocate_filled(provider, 4 * MiB, captured, 1);
  CHECK(cu()->StreamSynchronize(raw(captured)) != CUDA_SUCCESS);
  deallocate(provider, buffer, captured);
  REFUSED(CAPTURING, "broken", try_allocate(provider, 1, captured, &buffer));
  abandon_capture(raw(captured));
  expect_everything_back();
}

TEST(DRIVER, at_the_limit_a_capture_waits_on_nothing_outside) {
  set_scene(4 * MiB);
  gov_buffer buffer = allocate(provider, 4 * MiB, other);
  close_gate(other);
  deallocate(provider, buffer, other);
  begin();
  REFUSED(OVER_BUDGET, "pending",
          gov_provider_allocate(provider, 4 * MiB, 1, captured, 0, &buffer, &error));
  CUgraph graph = NULL;
  CU(StreamEndCapture(raw(captured), &graph));
  CHECK(gate_is_shut() && stats(provider).waited_ns == 0);
  open_gate();
  CU(GraphDestroy(graph));
}

static void count(void *counter) { ++*(atomic_int *)counter; }

TEST(DRIVER, joins_and_host_functions_are_captured_and_replay) {
  static atomic_int ran;
  set_scene(0);
  begin();
  OK(gov_stream_join(other, captured, &error));
  const gov_buffer buffer = allocate_filled(provider, 4 * MiB, other, 1);
  OK(gov_stream_launch_host(other, count, &ran, &error));
  OK(gov_stream_join(captured, other, &error));
  deallocate(provider, buffer, captured);
  expect_held_by(end_capture(raw(captured)), buffer);
  EQUAL(ran, 2);
}

TEST(DRIVER, a_borrowed_stream_released_in_a_capture_is_never_touched_again) {
  set_scene(0);
  CUstream borrowed = make_raw_stream();
  gov_stream *stream = import_stream(provider, borrowed);
  const gov_buffer buffer = allocate_filled(provider, 4 * MiB, stream, 1);
  CU(StreamBeginCapture(borrowed, CU_STREAM_CAPTURE_MODE_GLOBAL));
  drop_stream(stream);
  CU(GraphExecDestroy(end_capture(borrowed)));
  destroy_raw_stream(borrowed);
  deallocate(provider, buffer, NULL);
  wait_idle(provider);
  EQUAL(trim(provider), 0);
  const gov_buffer any = allocate(provider, 1, NULL);
  OK(gov_provider_deallocate_sync(provider, &any, &error));
  expect_everything_back();
}

static atomic_bool capturing_ended;

/* Thread 0 keeps freeing and then capturing; the others keep wanting that memory. */
static void race_fences_with_captures(unsigned index, void *waiting) {
  while (index != 0 && !capturing_ended) {
    stats(provider);
    trim(provider);
    deallocate(provider, allocate(provider, 512 * KiB, other), other);
    if (waiting)
      gov_provider_wait_idle(provider, 0, NULL);
  }
  if (index != 0)
    return;
  push_context(0);
  const gov_buffer target = allocate(provider, 64, captured);
  for (int round = 0; round < (running_on(CUDA) ? 100000 : 3000); ++round) {
    deallocate(provider, allocate(provider, 256, captured), captured);
    begin();
    if (round % 2)
      CU(MemsetD8Async(target.address, 1, 64, raw(captured)));
    CUgraph graph = NULL;
    CU(StreamEndCapture(raw(captured), &graph));
    CU(GraphDestroy(graph));
  }
  deallocate(provider, target, captured);
  pop_context();
  capturing_ended = true;
}

TEST(DRIVER | ALONE, other_threads_never_break_a_capture_that_begins_under_them) {
  set_scene(0);
  for (int waiting = 0; waiting < 2; ++waiting) {
    capturing_ended = false;
    run_threads(3, race_fences_with_captures, waiting ? provider : NULL);
    expect_everything_back();
  }
}

static void churn_until_frees_go_unfenced(gov_stream *stream) {
  for (int round = 0; round < 2000; ++round)
    deallocate(provider, allocate(provider, 256, stream), stream);
}

TEST(FAKE, only_calls_that_concern_a_capturable_stream_record_an_event_on_it) {
  set_scene(4 * GiB);
  churn_until_frees_go_unfenced(captured);
  const uint64_t before = fake()->calls("cuEventRecord");
  trim(provider);
  allocate(provider, 512 * KiB, NULL);
  CHECK(stats(provider).pending_bytes != 0);
  EQUAL(fake()->calls("cuEventRecord"), before);
  deallocate(provider, allocate(provider, 256, captured), captured);
  EVENTUALLY(stats(provider).pending_bytes == 0);
}

TEST(DRIVER, a_wait_covers_the_frees_that_a_busy_stream_left_unfenced) {
  set_scene(0);
  churn_until_frees_go_unfenced(captured);
  expect_everything_back();
}

TEST(DRIVER, a_stream_that_is_joined_into_a_capture_is_seen_to_be_in_it) {
  set_scene(0);
  begin();
  OK(gov_stream_join(other, captured, &error));
  const gov_buffer buffer = allocate_filled(provider, 4 * MiB, other, 1);
  deallocate(provider, buffer, other);
  OK(gov_stream_join(captured, other, &error));
  expect_held_by(end_capture(raw(captured)), buffer);
}

TEST(DRIVER, a_free_from_elsewhere_waits_for_the_graph_that_its_streams_are_capturing) {
  set_scene(0);
  for (int by_use = 0; by_use < 2; ++by_use) {
    const gov_buffer input = allocate(provider, 4 * MiB, by_use ? other : captured);
    OK(gov_provider_record_use(provider, &input, captured, &error));
    begin();
    CU(MemsetD8Async(input.address, 1, input.bytes, raw(captured)));
    deallocate(provider, input, by_use ? other : NULL);
    expect_held_by(end_capture(raw(captured)), input);
  }
}

TEST(DRIVER, a_capture_reuses_what_was_freed_before_a_synchronise) {
  set_scene(0);
  deallocate(provider, allocate(provider, 64 * MiB, captured), captured);
  synchronize(captured);
  begin();
  deallocate(provider, allocate(provider, 64 * MiB, captured), captured);
  EQUAL(stats(provider).committed_bytes, 64 * MiB);
}

TEST(DRIVER, joining_a_capture_behind_outside_work_is_refused_and_breaks_nothing) {
  set_scene(0);
  begin();
  REFUSED(CAPTURING, "outside", gov_stream_join(captured, other, &error));
  CU(GraphExecDestroy(end_capture(raw(captured))));
}

TEST(DRIVER, the_legacy_stream_is_left_alone_while_a_blocking_stream_captures) {
  set_scene(0);
  gov_stream *legacy = NULL;
  OK(gov_stream_import(provider, 0, GOV_STREAM_NO_CAPTURE, NULL, NULL, &legacy, &error));
  deallocate(provider, allocate(provider, 4 * MiB, legacy), legacy);
  CU(StreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
  const uint64_t released = trim(provider);
  gov_stream_release(legacy);
  CU(GraphExecDestroy(end_capture(CU_STREAM_PER_THREAD)));
  EQUAL(released, 0);
  expect_everything_back();
}
