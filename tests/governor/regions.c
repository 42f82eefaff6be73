/* Memory that grows and shrinks at a fixed address. */
#include "eager.h"
#include "scene.h"

static gov_provider *provider;
static gov_stream *stream;
static gov_region *region;

static struct {
  _Atomic uint64_t address, bytes, mapped_then;
  atomic_int notices, ends;
} told;

static void notice(void *unused, gov_address address, uint64_t bytes) {
  (void)unused;
  told.address = address;
  told.bytes = bytes;
  told.mapped_then = stats(provider).committed_bytes;
  ++told.notices;
}

static void end(void *unused) {
  (void)unused;
  ++told.ends;
}

static void set_scene(uint64_t limit) {
  provider = make_provider(limit);
  stream = make_stream(provider, 0);
  region = make_region(provider, (gov_region_options){.capacity_bytes = GiB, .tag = 7});
}

TEST(ANYWHERE, a_region_grows_in_place_and_is_charged_for_its_pages_only) {
  set_scene(0);
  EQUAL(stats(provider).committed_bytes, 0);
  const gov_buffer small = resize(region, 100, stream);
  fill(stream, small, 0, 100, 1);
  const gov_buffer large = resize(region, 2 * PAGE + 1, stream);
  fill(stream, large, 100, large.bytes - 100, 2);
  CHECK(large.address == small.address && byte_at(stream, large, 99) == 1);
  EQUAL(byte_at(stream, large, 2 * PAGE), 2);
  gov_tag_stats tagged = {.struct_size = sizeof tagged};
  OK(gov_provider_tag_stats(provider, 7, &tagged, &error));
  CHECK(stats(provider).committed_bytes == 3 * PAGE && tagged.live_bytes == large.bytes);

  gov_buffer found;
  OK(gov_buffer_find(large.address + 2 * PAGE, &found, NULL, &error));
  EQUAL(found.id, large.id);
  REFUSED(UNKNOWN_BUFFER, "not live", gov_stream_fill(stream, &small, 0, 0, 1, &error));
  REFUSED(INVALID_ARGUMENT, "gov_region_release",
          gov_provider_deallocate(provider, &large, stream, &error));
  REFUSED(INVALID_ARGUMENT, "gov_region_release",
          gov_provider_deallocate_sync(provider, &large, &error));
  drop_region(region);
  wait_idle(provider);
  CHECK(stats(provider).committed_bytes == 0 && stats(provider).live_buffers == 0);
}

TEST(ANYWHERE, a_shrink_returns_at_once_and_its_pages_go_after_every_user) {
  set_scene(0);
  gov_stream *reader = make_stream(provider, 0);
  uint8_t *seen = pinned_scratch();
  const gov_buffer buffer = resize(region, 3 * PAGE, stream);
  fill(stream, buffer, 0, buffer.bytes, 4);
  synchronize(stream);
  close_gate(reader);
  OK(gov_stream_download(reader, seen, &buffer, 3 * PAGE - 1, 1, &error));
  resize(region, PAGE, stream);
  REFUSED(TIMEOUT, "pending", gov_provider_wait_idle(provider, 20 * MS, &error));
  CHECK(stats(provider).pending_bytes == 2 * PAGE && stats(provider).live_bytes == PAGE);
  open_gate();
  wait_idle(provider);
  CHECK(*seen == 4 && stats(provider).committed_bytes == PAGE);
}

static void wait_for_pages_to_go(void *unused) {
  (void)unused;
  EVENTUALLY(stats(provider).committed_bytes == 2 * PAGE);
}

TEST(ANYWHERE, a_later_shrink_does_not_put_off_an_earlier_one) {
  set_scene(0);
  gov_stream *other = make_stream(provider, 0);
  const gov_buffer stale = resize(region, 8 * PAGE, NULL);
  close_gate(stream);
  resize(region, 2 * PAGE, stream);
  OK(gov_stream_join(other, stream, &error));
  OK(gov_stream_launch_host(other, wait_for_pages_to_go, NULL, &error));
  resize(region, PAGE, other);
  OK(gov_provider_record_use(provider, &stale, stream, &error));
  open_gate();
  wait_idle(provider);
  EQUAL(stats(provider).committed_bytes, PAGE);
}

TEST(ANYWHERE, growing_again_keeps_pending_pages_and_comes_after_their_old_work) {
  set_scene(0);
  gov_stream *other = make_stream(provider, 0);
  const gov_claim_options hasty = {sizeof hasty, 0, 0};
  gov_buffer buffer = resize(region, 2 * PAGE, stream);
  close_gate(stream);
  fill(stream, buffer, 0, buffer.bytes, 1);
  resize(region, 0, stream);
  REFUSED(TIMEOUT, "on a stream", gov_region_resize(region, 1, NULL, &hasty, NULL, &error));
  buffer = resize(region, 2 * PAGE, other);
  fill(other, buffer, 0, buffer.bytes, 2);
  open_gate_in(30);
  wait_idle(provider);
  CHECK(holds(other, buffer, 2));
  EQUAL(stats(provider).peak_committed_bytes, 2 * PAGE);
}

TEST(ANYWHERE, growth_is_all_or_nothing_and_takes_idle_and_pending_pages) {
  set_scene(8 * PAGE);
  gov_shortfall shortfall = {.struct_size = sizeof shortfall};
  resize(region, 2 * PAGE, NULL);
  REFUSED(OVER_BUDGET, "limit",
          gov_region_resize(region, 9 * PAGE, NULL, NULL, &shortfall, &error));
  CHECK(shortfall.missing_bytes == PAGE && region_info(region).mapped_bytes == 2 * PAGE);
  deallocate(provider, allocate_filled(provider, 6 * PAGE, stream, 1), stream);
  resize(region, 8 * PAGE, stream);
  close_gate(stream);
  resize(region, 0, stream);
  open_gate_in(30);
  hold(provider, 8 * PAGE, NULL, NULL);
  CHECK(!gate_is_shut());
}

TEST(DRIVER, a_graph_captured_before_growth_replays_after_it) {
  set_scene(0);
  use_context();
  const gov_address address = resize(region, PAGE, stream).address;
  CU(StreamBeginCapture(raw(stream), CU_STREAM_CAPTURE_MODE_GLOBAL));
  CU(MemsetD8Async(address, 9, PAGE, raw(stream)));
  CUgraphExec graph = end_capture(raw(stream));
  const gov_buffer buffer = resize(region, 50 * PAGE, stream);
  fill(stream, buffer, 0, buffer.bytes, 1);
  CU(GraphLaunch(graph, raw(stream)));
  CHECK(byte_at(stream, buffer, PAGE - 1) == 9 && byte_at(stream, buffer, PAGE) == 1);
  CU(GraphExecDestroy(graph));
}

TEST(DRIVER, a_graph_with_a_recorded_use_holds_a_regions_pages) {
  set_scene(0);
  use_context();
  const gov_buffer buffer = resize(region, PAGE, stream);
  CU(StreamBeginCapture(raw(stream), CU_STREAM_CAPTURE_MODE_GLOBAL));
  fill(stream, buffer, 0, PAGE, 9);
  CUgraphExec graph = end_capture(raw(stream));
  drop_region(region);
  wait_idle(provider);
  EQUAL(stats(provider).graph_bytes, PAGE);
  CU(GraphLaunch(graph, raw(stream)));
  CU(GraphExecDestroy(graph));
  EVENTUALLY(stats(provider).committed_bytes == 0);
}

TEST(ANYWHERE, a_notice_comes_before_pages_are_unmapped_and_the_context_is_released_last) {
  provider = make_provider(0);
  region = make_region(
      provider,
      (gov_region_options){.capacity_bytes = GiB, .notice = notice, .release_context = end});
  const gov_address address = resize(region, 3 * PAGE, NULL).address;
  resize(region, PAGE + 1, NULL);
  wait_idle(provider);
  CHECK(told.notices == 1 && told.address == address + 2 * PAGE && told.bytes == PAGE);
  EQUAL(told.mapped_then, 3 * PAGE);
  OK(gov_provider_sleep(provider, NULL, NULL, &error));
  CHECK(told.notices == 2 && told.bytes == 2 * PAGE && told.mapped_then == 2 * PAGE);
  OK(gov_provider_wake(provider, NULL, NULL, &error));
  drop_region(region);
  wait_idle(provider);
  CHECK(told.notices == 3 && told.address == address && told.ends == 1);
}

static void release_region(void *released) { gov_region_release(released); }

TEST(ANYWHERE, a_region_outlives_its_provider_and_can_be_released_in_a_host_function) {
  gov_budget *root = make_budget("root", NULL, 0, 0);
  provider = make_provider_under(root);
  stream = make_stream(provider, 0);
  region = make_region(provider, (gov_region_options){.capacity_bytes = PAGE});
  drop_provider(provider);
  fill(stream, resize(region, PAGE, stream), 0, PAGE, 1);
  CHECK(gov_stream_native(stream) != 0);
  cancel_after_test(region);
  OK(gov_stream_launch_host(stream, release_region, region, &error));
  EVENTUALLY(used(root) == 0);
}

TEST(FAKE, a_growth_that_fails_halfway_leaks_nothing) {
  set_scene(0);
  const char *calls[] = {"cuMemCreate", "cuMemMap", "cuMemSetAccess"};
  const uint64_t before = fake()->usage().page_bytes;
  for (size_t attempt = 0; attempt < 3 * COUNT(calls); ++attempt) {
    fake()->fail_call(calls[attempt / 3], attempt % 3 + 1, CUDA_ERROR_UNKNOWN);
    REFUSED(DRIVER, calls[attempt / 3],
            gov_region_resize(region, 3 * PAGE, NULL, NULL, NULL, &error));
    CHECK(stats(provider).committed_bytes == 0 && fake()->usage().page_bytes <= before);
  }
  hold(make_provider(0), 20 * GiB, NULL, NULL);
  gov_region *huge =
      make_region(provider, (gov_region_options){.capacity_bytes = 64 * GiB, .page_bytes = GiB});
  REFUSED(OUT_OF_MEMORY, "the device", gov_region_resize(huge, 20 * GiB, NULL, NULL, NULL, &error));
  REFUSED(OUT_OF_MEMORY, "the device", gov_region_resize(huge, 64 * GiB, NULL, NULL, NULL, &error));
  resize(region, 3 * PAGE, NULL);
  EQUAL(stats(provider).peak_committed_bytes, 3 * PAGE);
}

TEST(ANYWHERE, bad_regions_are_refused) {
  set_scene(0);
  gov_region *refused = NULL;
  gov_region_options options = {.struct_size = sizeof options};
  REFUSED(INVALID_ARGUMENT, "capacity", gov_region_create(provider, &options, &refused, &error));
  options.capacity_bytes = 1ULL << 58;
  REFUSED(OUT_OF_ADDRESS_SPACE, "capacity",
          gov_region_create(provider, &options, &refused, &error));
  options.page_bytes = MiB;
  REFUSED(INVALID_ARGUMENT, "multiple", gov_region_create(provider, &options, &refused, &error));
  REFUSED(INVALID_ARGUMENT, "bounds", gov_region_resize(region, GiB + 1, NULL, NULL, NULL, &error));
  REFUSED(ALREADY_SERVING, "served",
          gov_provider_set_allocator(provider, &eager_vtable, make_eager(), &error));
  REFUSED(BUSY, "live", gov_provider_close(provider, 0, 0, &error));
  gov_provider *injected = make_provider(0);
  inject_eager(injected);
  REFUSED(UNSUPPORTED, "injected", gov_region_create(injected, &options, &refused, &error));
}

static void release_slowly(void *stage) {
  *(atomic_int *)stage = 1;
  sleep_ms(200);
  *(atomic_int *)stage = 2;
}

TEST(ANYWHERE, an_abandoning_close_waits_for_a_context_that_is_being_released) {
  static atomic_int stage;
  gov_provider *closed = make_provider(0);
  drop_region(make_region(closed, (gov_region_options){.capacity_bytes = PAGE,
                                                       .release_context = release_slowly,
                                                       .context = &stage}));
  EVENTUALLY(stage != 0);
  OK(gov_provider_close(closed, GOV_CLOSE_ABANDON, 0, &error));
  EQUAL(stage, 2);
}
