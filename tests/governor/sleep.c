/* Giving a provider's memory back, and having it again at the same addresses. */
#include "eager.h"
#include "scene.h"

static gov_budget *root;
static gov_provider *provider;
static gov_stream *stream;
static gov_buffer weights[3], cache;
static gov_sleep_options options;

static void set_scene(void) {
  static gov_tag kept;
  OK(gov_tag_intern("weights", &kept, &error));
  root = make_budget("root", NULL, 64 * MiB, 0);
  provider = make_provider_under(root);
  stream = make_stream(provider, 0);
  options =
      (gov_sleep_options){sizeof options, GOV_SLEEP_DISCARD, &kept, 1, make_pinned(0), 20000 * MS};
  weights[0] = hold(provider, 5 * MiB, stream, "weights");
  cache = hold(provider, 20 * MiB, stream, "cache");
  weights[1] = hold(provider, 1000, NULL, "weights");
  weights[2] =
      resize(make_region(provider, (gov_region_options){.capacity_bytes = GiB, .tag = kept}),
             3 * MiB, NULL);
  for (size_t i = 0; i < COUNT(weights); ++i)
    fill(stream, weights[i], 0, weights[i].bytes, i + 1);
}

static uint64_t go_to_sleep(void) {
  uint64_t released = 0;
  OK(gov_provider_sleep(provider, &options, &released, &error));
  return released;
}

static void expect_weights_after_waking(void) {
  OK(gov_provider_wake(provider, NULL, NULL, &error));
  CHECK(!gov_provider_is_asleep(provider));
  for (size_t i = 0; i < COUNT(weights); ++i)
    CHECK(holds(stream, weights[i], i + 1) &&
          byte_at(stream, weights[i], weights[i].bytes / 2) == i + 1);
}

TEST(ANYWHERE, sleep_gives_everything_back_and_keeps_the_chosen_tags) {
  set_scene();
  const uint64_t committed = stats(provider).committed_bytes;
  gov_buffer refused;
  EQUAL(go_to_sleep(), committed);
  CHECK(gov_provider_is_asleep(provider) && used(root) == 0 && go_to_sleep() == 0);
  EQUAL(stats(options.pinned).live_bytes, 5 * MiB + 1024 + 2 * PAGE);
  REFUSED(ASLEEP, "wake", try_allocate(provider, 1, stream, &refused));
  REFUSED(ASLEEP, "wake", gov_stream_fill(stream, &cache, 0, 0, 1, &error));
  EQUAL(trim(provider), 0);
  expect_weights_after_waking();
  fill(stream, cache, 0, cache.bytes, 5);
  CHECK(holds(stream, cache, 5) && used(root) == committed);
  CHECK(stats(options.pinned).live_bytes == 0 && stats(options.pinned).committed_bytes != 0);
  OK(gov_provider_wake(provider, NULL, NULL, &error));
  OK(gov_provider_sleep(provider, NULL, NULL, &error));
  expect_weights_after_waking();
  CHECK(holds(stream, cache, 5));
}

TEST(ANYWHERE, options_with_no_flag_save_everything_and_take_no_tags) {
  set_scene();
  fill(stream, cache, 0, cache.bytes, 77);
  options.flags = 0;
  REFUSED(INVALID_ARGUMENT, "GOV_SLEEP_DISCARD",
          gov_provider_sleep(provider, &options, NULL, &error));
  options.keep_tag_count = 0;
  go_to_sleep();
  expect_weights_after_waking();
  CHECK(holds(stream, cache, 77));
}

TEST(ANYWHERE, sleep_waits_for_queued_work_or_times_out_and_stays_awake) {
  set_scene();
  fill(stream, weights[0], 0, weights[0].bytes, 99);
  close_gate(stream);
  fill(stream, weights[0], 0, weights[0].bytes, 1);
  options.timeout_ns = 5 * MS;
  REFUSED(TIMEOUT, "its work", gov_provider_sleep(provider, &options, NULL, &error));
  hold(provider, 1, NULL, NULL);
  options.timeout_ns = GOV_FOREVER;
  open_gate_in(30);
  go_to_sleep();
  expect_weights_after_waking();
}

TEST(ANYWHERE, a_sleep_with_no_room_for_the_contents_changes_nothing) {
  set_scene();
  OK(gov_provider_set_limit(options.pinned, 8 * MiB, &error));
  REFUSED(OVER_BUDGET, "limit", gov_provider_sleep(provider, &options, NULL, &error));
  CHECK(!gov_provider_is_asleep(provider) && stats(options.pinned).live_bytes == 0);
  expect_weights_after_waking();
}

TEST(ANYWHERE, a_refused_wake_can_be_retried_and_what_was_freed_meanwhile_is_not_woken) {
  set_scene();
  gov_shortfall shortfall = {.struct_size = sizeof shortfall};
  const uint64_t released = go_to_sleep();
  take_lease(root, 48 * MiB);
  REFUSED(OVER_BUDGET, "`root`", gov_provider_wake(provider, NULL, &shortfall, &error));
  CHECK(shortfall.requested_bytes == released && used(root) == 48 * MiB);
  deallocate(provider, cache, stream);
  wait_idle(provider);
  expect_weights_after_waking();
}

TEST(FAKE, a_wake_that_fails_at_any_call_loses_nothing) {
  set_scene();
  const char *calls[] = {"cuMemCreate", "cuMemMap", "cuMemSetAccess", "cuMemcpyHtoDAsync"};
  go_to_sleep();
  const uint64_t pages = fake()->usage().page_bytes;
  for (size_t call = 0; call < COUNT(calls); ++call) {
    for (uint64_t nth = 1; nth <= (call == 3 ? 6 : 16); ++nth) {
      fake()->fail_call(calls[call], nth,
                        call == 0 ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN);
      EQUAL(gov_provider_wake(provider, NULL, NULL, &error),
            call == 0 ? GOV_ERROR_OUT_OF_MEMORY : GOV_ERROR_DRIVER);
      CHECK(gov_provider_is_asleep(provider) && used(root) == 0 &&
            fake()->usage().page_bytes <= pages);
    }
  }
  expect_weights_after_waking();
}

TEST(DRIVER, a_captured_graph_replays_after_a_wake_and_the_driver_had_the_memory_meanwhile) {
  set_scene();
  use_context();
  CU(StreamBeginCapture(raw(stream), CU_STREAM_CAPTURE_MODE_GLOBAL));
  const gov_buffer scratch = allocate(provider, 4 * MiB, stream);
  OK(gov_stream_copy(stream, &scratch, 0, &weights[0], 0, scratch.bytes, &error));
  OK(gov_stream_copy(stream, &cache, 0, &scratch, 0, scratch.bytes, &error));
  deallocate(provider, scratch, stream);
  REFUSED(CAPTURING, "capturing", gov_provider_sleep(provider, &options, NULL, &error));
  CUgraphExec graph = end_capture(raw(stream));
  go_to_sleep();
  expect_weights_after_waking();
  const uint64_t before = device_free_bytes(), released = go_to_sleep();
  CHECK(llabs((int64_t)(device_free_bytes() - before - released)) <= (int64_t)PAGE);
  expect_weights_after_waking();
  CU(GraphLaunch(graph, raw(stream)));
  EQUAL(byte_at(stream, cache, 4 * MiB - 1), 1);
  CU(GraphExecDestroy(graph));
}

TEST(ANYWHERE, a_shared_prefix_wakes_once_even_if_its_own_region_has_gone) {
  set_scene();
  gov_region *prompt = make_region(
      provider, (gov_region_options){.capacity_bytes = PAGE, .tag = *options.keep_tags});
  fill(stream, resize(prompt, PAGE, stream), 0, PAGE, 6);
  const gov_region_options sharing = {.capacity_bytes = GiB, .prefix = prompt};
  gov_region *users[] = {make_region(provider, sharing), make_region(provider, sharing)};
  const uint64_t released = go_to_sleep();
  drop_region(prompt);
  wait_idle(provider);
  expect_weights_after_waking();
  CHECK(holds(stream, region_info(users[0]).buffer, 6) &&
        holds(stream, region_info(users[1]).buffer, 6));
  EQUAL(used(root), released);
}

TEST(ANYWHERE, a_provider_can_end_asleep_and_an_injected_one_cannot_sleep) {
  root = make_budget("root", NULL, 0, 0);
  provider = make_provider_under(root);
  const gov_buffer buffer = allocate(provider, 5 * MiB, NULL);
  OK(gov_provider_sleep(provider, NULL, NULL, &error));
  deallocate(provider, buffer, NULL);
  wait_idle(provider);
  drop_provider(provider);
  EQUAL(used(root), 0);
  provider = make_provider(0);
  inject_eager(provider);
  REFUSED(UNSUPPORTED, "arena", gov_provider_sleep(provider, NULL, NULL, &error));
}

TEST(DRIVER, sleep_keeps_a_freed_buffer_that_a_graph_still_reads) {
  set_scene();
  use_context();
  CU(StreamBeginCapture(raw(stream), CU_STREAM_CAPTURE_MODE_GLOBAL));
  OK(gov_stream_copy(stream, &cache, 0, &weights[0], 0, 64, &error));
  CUgraphExec graph = end_capture(raw(stream));
  deallocate(provider, weights[0], stream);
  go_to_sleep();
  OK(gov_provider_wake(provider, NULL, NULL, &error));
  CU(GraphLaunch(graph, raw(stream)));
  EQUAL(byte_at(stream, cache, 63), 1);
  CU(GraphExecDestroy(graph));
}

static uint64_t give_up_region(void *region, uint64_t wanted) {
  if (!*(gov_region **)region)
    return 0;
  drop_region(*(gov_region **)region);
  *(gov_region **)region = NULL;
  wait_idle(provider);
  return wanted;
}

TEST(ANYWHERE, a_reclaimer_can_let_a_wake_through_by_releasing_what_would_have_woken) {
  static gov_region *region;
  set_scene();
  region = make_region(provider, (gov_region_options){.capacity_bytes = GiB});
  resize(region, 20 * MiB, NULL);
  const uint64_t released = go_to_sleep();
  take_lease(root, 64 * MiB - released + 10 * MiB);
  add_reclaimer(root, NULL, 0, give_up_region, &region);
  expect_weights_after_waking();
  CHECK(region == NULL);
}

TEST(ANYWHERE, a_prefix_is_saved_if_any_region_that_maps_it_is_kept) {
  for (int is_source_gone = 0; is_source_gone < 2; ++is_source_gone) {
    set_scene();
    gov_region *source = make_region(provider, (gov_region_options){.capacity_bytes = PAGE});
    fill(stream, resize(source, PAGE, stream), 0, PAGE, 7);
    gov_region *user = make_region(
        provider,
        (gov_region_options){.capacity_bytes = GiB, .prefix = source, .tag = options.keep_tags[0]});
    if (is_source_gone)
      drop_region(source);
    go_to_sleep();
    expect_weights_after_waking();
    EQUAL(byte_at(stream, region_info(user).buffer, PAGE - 1), 7);
  }
}

TEST(DRIVER, a_sleep_that_keeps_everything_keeps_what_a_capture_freed) {
  set_scene();
  use_context();
  CU(StreamBeginCapture(raw(stream), CU_STREAM_CAPTURE_MODE_GLOBAL));
  const gov_buffer state = allocate(provider, 4 * MiB, stream);
  CU(MemsetD8Async(state.address, 9, state.bytes, raw(stream)));
  deallocate(provider, state, stream);
  CUgraphExec graph = end_capture(raw(stream));
  CU(GraphLaunch(graph, raw(stream)));
  OK(gov_provider_sleep(provider, NULL, NULL, &error));
  expect_weights_after_waking();
  uint8_t value = 0;
  CU(MemcpyDtoH(&value, state.address + state.bytes - 1, 1));
  EQUAL(value, 9);
  CU(GraphExecDestroy(graph));
}

/* A notice comes after the sleep has queued its copies, and before it waits for them. */
static atomic_bool is_held_up;

static void hold_up_copies(void *unused, gov_address address, uint64_t bytes) {
  (void)unused, (void)address, (void)bytes;
  is_held_up = gate_is_shut();
}

static uint64_t shut_the_copy_stream(void *lease, uint64_t wanted) {
  close_gate(gov_provider_copy_stream(provider));
  OK(gov_lease_shrink(lease, gov_lease_bytes(lease), &error));
  return wanted;
}

static void sleep_or_claim(unsigned index, void *unused) {
  (void)unused;
  if (index == 0) {
    go_to_sleep();
    return;
  }
  EVENTUALLY(is_held_up);
  sleep_ms(50);
  REFUSED(OVER_BUDGET, "`root`", try_lease(root, 60 * MiB, GOV_CLAIM_NO_RECLAIM));
  CHECK(gate_is_shut());
  open_gate();
}

TEST(HOST, a_claim_does_not_wait_for_the_copies_of_a_siblings_sleep) {
  set_scene();
  options.pinned = make_pinned(64 * MiB);
  gov_budget *pinned = gov_provider_budget(options.pinned);
  add_reclaimer(pinned, "gate", 0, shut_the_copy_stream, take_lease(pinned, 64 * MiB));
  resize(
      make_region(provider, (gov_region_options){.capacity_bytes = PAGE, .notice = hold_up_copies}),
      PAGE, NULL);
  run_threads(2, sleep_or_claim, NULL);
  expect_weights_after_waking();
}
