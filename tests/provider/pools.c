/* Who gets a pool's memory while the pool lives. */
#include "pool_scene.h"

#include <stdio.h>

TEST(DRIVER, eight_graphs_in_a_pool_hold_one_workspace_and_give_the_right_bytes) {
  set_scene(0);
  gov_pool *pool = make_pool();
  CUgraphExec graphs[8];
  gov_buffer outputs[8];
  for (size_t i = 0; i < COUNT(graphs); ++i) {
    outputs[i] = allocate_filled(provider, 4096, captured, 0);
    begin();
    const gov_buffer workspace = from_pool(pool, 8 * MiB, captured);
    OK(gov_stream_fill(captured, &workspace, 0, (uint8_t)(i + 1), workspace.bytes, &error));
    OK(gov_stream_copy(captured, &outputs[i], 0, &workspace, 7 * MiB, 4096, &error));
    deallocate(provider, workspace, captured);
    graphs[i] = end_capture(raw(captured));
  }
  wait_idle(provider);
  trim(provider);
  EQUAL(gov_pool_free_bytes(pool), 8 * MiB);
  EQUAL(stats(provider).graph_bytes, 8 * MiB);
  CHECK(stats(provider).peak_committed_bytes < 16 * MiB);

  const gov_buffer canary = allocate_filled(provider, 8 * MiB, captured, 0xca);
  for (size_t i = COUNT(graphs); i-- > 0;)
    replay(graphs[i]);
  CHECK(holds(captured, canary, 0xca));
  deallocate(provider, canary, captured);
  for (size_t i = 0; i < COUNT(graphs); ++i) {
    CHECK(holds(captured, outputs[i], (uint8_t)(i + 1)));
    deallocate(provider, outputs[i], captured);
    CU(GraphExecDestroy(graphs[i]));
  }
  drop_pool(pool);
  expect_everything_back();
}

TEST(DRIVER, a_capture_reuses_what_a_warm_up_left_in_the_pool_and_the_other_way_round) {
  set_scene(0);
  gov_pool *pool = make_pool();
  const gov_buffer warm = from_pool(pool, 4 * MiB, captured);
  deallocate(provider, warm, captured);
  begin();
  const gov_buffer output = from_pool(pool, 4 * MiB, captured);
  CU(GraphExecDestroy(end_capture(raw(captured))));
  EQUAL(output.address, warm.address);
  deallocate(provider, output, captured);
  EQUAL(free_after_test(from_pool(pool, 4 * MiB, captured)).address, warm.address);
}

TEST(ANYWHERE, a_pools_free_serves_only_that_pool_on_that_stream) {
  const uint64_t sizes[] = {256, 100 * KiB, 4 * MiB};
  set_plain_scene(0);
  for (size_t i = 0; i < COUNT(sizes); ++i) {
    gov_pool *pool = make_pool();
    const gov_buffer first = from_pool(pool, sizes[i], captured);
    deallocate(provider, first, i == 1 ? NULL : captured);
    wait_idle(provider);
    trim(provider);
    EQUAL(gov_pool_free_bytes(pool), sizes[i]);
    CHECK(!overlap(first, free_after_test(from_pool(pool, sizes[i], other))));
    CHECK(!overlap(first, free_after_test(from_pool(make_pool(), sizes[i], captured))));
    CHECK(!overlap(first, free_after_test(allocate(provider, sizes[i], captured))));
    CHECK(!overlap(first, free_after_test(allocate(provider, sizes[i], NULL))));
    EQUAL(free_after_test(from_pool(pool, sizes[i], captured)).address, first.address);
    EQUAL(gov_pool_free_bytes(pool), 0);
  }
}

TEST(ANYWHERE, a_pool_reuses_a_free_at_once_behind_a_busy_stream) {
  set_plain_scene(4 * MiB);
  gov_pool *pool = make_pool();
  const gov_buffer first = from_pool(pool, 4 * MiB, captured);
  close_gate(captured);
  OK(gov_provider_record_use(provider, &first, captured, &error));
  deallocate(provider, first, captured);
  EQUAL(free_after_test(from_pool(pool, 4 * MiB, captured)).address, first.address);
  CHECK(gate_is_shut());
}

TEST(ANYWHERE, a_pools_buffer_returns_only_when_other_streams_have_caught_up) {
  set_plain_scene(0);
  for (int by_use = 0; by_use < 2; ++by_use) {
    gov_pool *pool = make_pool();
    const gov_buffer first = from_pool(pool, 4 * MiB, captured);
    close_gate(other);
    if (by_use)
      OK(gov_provider_record_use(provider, &first, other, &error));
    deallocate(provider, first, by_use ? captured : other);
    CHECK(!overlap(first, free_after_test(from_pool(pool, 4 * MiB, captured))));
    gov_buffer again;
    REFUSED(BUSY, "wait for another", from_pool_at(pool, first.address, 1, captured, &again));
    open_gate();
    wait_idle(provider);
    EQUAL(free_after_test(from_pool(pool, 4 * MiB, captured)).address, first.address);
  }
}

TEST(ANYWHERE, a_pools_claim_at_the_limit_waits_for_a_buffer_that_is_on_its_way_back) {
  set_plain_scene(4 * MiB);
  gov_pool *pool = make_pool();
  const gov_buffer first = from_pool(pool, 4 * MiB, captured);
  close_gate(other);
  deallocate(provider, first, other);
  open_gate_in(30);
  EQUAL(free_after_test(from_pool(pool, 4 * MiB, captured)).address, first.address);
  CHECK(!gate_is_shut());
}

TEST(DRIVER, a_buffer_that_a_forked_stream_used_returns_to_its_pool_after_the_capture) {
  set_scene(0);
  gov_pool *pool = make_pool();
  begin();
  const gov_buffer shared = from_pool(pool, 4 * MiB, captured);
  OK(gov_stream_join(other, captured, &error));
  OK(gov_stream_fill(other, &shared, 0, 1, shared.bytes, &error));
  deallocate(provider, shared, captured);
  CHECK(!overlap(shared, free_after_test(from_pool(pool, 4 * MiB, captured))));
  OK(gov_stream_join(captured, other, &error));
  CUgraphExec graph = end_capture(raw(captured));
  wait_idle(provider);
  EQUAL(gov_pool_free_bytes(pool), 4 * MiB);
  CU(GraphExecDestroy(graph));
}

TEST(ANYWHERE, a_pool_is_restored_by_allocating_at_its_earlier_addresses_in_any_order) {
  const uint64_t sizes[] = {256, 1000, 0, 3 * MiB, 64 * KiB, 5 * MiB + 1, 256};
  set_plain_scene(0);
  gov_pool *pool = make_pool();
  gov_buffer before[COUNT(sizes)];
  for (size_t i = 0; i < COUNT(sizes); ++i)
    before[i] = from_pool(pool, sizes[i], captured);
  for (size_t i = 0; i < COUNT(sizes); ++i)
    deallocate(provider, before[i], captured);
  const uint64_t committed = stats(provider).committed_bytes;
  for (size_t step = 0; step < COUNT(sizes); ++step) {
    const size_t i = (3 * step + 5) % COUNT(sizes);
    gov_buffer again, found;
    OK(from_pool_at(pool, before[i].address, sizes[i], captured, &again));
    OK(gov_buffer_find(before[i].address, &found, NULL, &error));
    CHECK(again.address == before[i].address && again.id != before[i].id && found.id == again.id);
    free_after_test(again);
  }
  EQUAL(gov_pool_free_bytes(pool), 0);
  EQUAL(stats(provider).committed_bytes, committed);
}

TEST(ANYWHERE, an_address_that_is_not_free_in_the_pool_for_the_stream_is_refused) {
  set_plain_scene(0);
  gov_pool *pool = make_pool();
  const gov_buffer freed = from_pool(pool, 2 * MiB, captured);
  const gov_buffer live = free_after_test(from_pool(pool, 2 * MiB, captured));
  const gov_buffer plain = allocate(provider, 2 * MiB, captured);
  deallocate(provider, freed, captured);
  deallocate(provider, plain, captured);
  gov_buffer out;
  const gov_address strangers[] = {live.address, plain.address, 4096, UINT64_MAX - 255};
  for (size_t i = 0; i < COUNT(strangers); ++i)
    REFUSED(BUSY, "not free", from_pool_at(pool, strangers[i], 256, captured, &out));
  REFUSED(BUSY, "not free", from_pool_at(pool, freed.address, 2 * MiB + 1, captured, &out));
  REFUSED(BUSY, "not free", from_pool_at(pool, freed.address, 256, other, &out));
  REFUSED(BUSY, "not free", from_pool_at(make_pool(), freed.address, 256, captured, &out));
  REFUSED(INVALID_ARGUMENT, "multiple", from_pool_at(pool, freed.address + 1, 1, captured, &out));
  EQUAL(gov_pool_free_bytes(pool), 2 * MiB);
}

TEST(ANYWHERE, a_pool_names_what_is_wrong_with_a_call) {
  set_plain_scene(4 * MiB);
  gov_pool *pool = make_pool(), *none = NULL;
  gov_buffer out;
  REFUSED(INVALID_ARGUMENT, "provider", gov_pool_create(NULL, &none, &error));
  REFUSED(INVALID_ARGUMENT, "out", gov_pool_create(provider, NULL, &error));
  REFUSED(INVALID_ARGUMENT, "pool", from_pool_at(NULL, 0, 1, captured, &out));
  REFUSED(INVALID_ARGUMENT, "request->stream", from_pool_at(pool, 0, 1, NULL, &out));
  REFUSED(INVALID_ARGUMENT, "out", from_pool_at(pool, 0, 1, captured, NULL));
  REFUSED(INVALID_ARGUMENT, "request", gov_pool_allocate(pool, NULL, 0, &out, NULL, &error));
  const gov_allocation_request large = {
      .struct_size = sizeof large, .bytes = 8 * MiB, .align = 256, .stream = captured};
  gov_shortfall shortfall = {.struct_size = sizeof shortfall};
  REFUSED(OVER_BUDGET, "limit", gov_pool_allocate(pool, &large, 0, &out, &shortfall, &error));
  EQUAL(shortfall.requested_bytes, 8 * MiB);
  out = from_pool(pool, 1, captured);
  deallocate(provider, out, captured);
  REFUSED(UNKNOWN_BUFFER, "freed", gov_provider_deallocate(provider, &out, captured, &error));
  gov_pool_retain(NULL);
  gov_pool_release(NULL);
  EQUAL(gov_pool_free_bytes(NULL), 0);
}

static void expect_an_ordinary_allocation(void) {
  gov_stream *stream = make_stream(provider, 0);
  gov_pool *pool = make_pool();
  gov_buffer buffer = from_pool(pool, 4096, stream);
  deallocate(provider, buffer, stream);
  wait_idle(provider);
  EQUAL(gov_pool_free_bytes(pool), 0);
  REFUSED(UNSUPPORTED, "address", from_pool_at(pool, buffer.address, 4096, stream, &buffer));
  trim(provider);
  EQUAL(stats(provider).committed_bytes, 0);
}

TEST(ANYWHERE, a_pool_of_a_pinned_provider_keeps_nothing) {
  provider = make_pinned(0);
  expect_an_ordinary_allocation();
}

TEST(ANYWHERE, a_pool_of_an_injected_provider_passes_each_call_on) {
  provider = make_provider(0);
  const struct eager *eager = inject_eager(provider);
  expect_an_ordinary_allocation();
  CHECK(eager->allocations == 1 && eager->releases == 1);
}

TEST(ANYWHERE, a_pool_keeps_its_addresses_and_its_live_contents_over_a_sleep) {
  set_plain_scene(0);
  gov_pool *pool = make_pool();
  const gov_buffer kept = free_after_test(from_pool(pool, 2 * MiB, captured));
  gov_buffer scratch = from_pool(pool, 4 * MiB, captured);
  OK(gov_stream_fill(captured, &kept, 0, 5, kept.bytes, &error));
  deallocate(provider, scratch, captured);
  OK(gov_provider_sleep(provider, NULL, NULL, &error));
  EQUAL(stats(provider).committed_bytes, 0);
  REFUSED(ASLEEP, NULL, from_pool_at(pool, scratch.address, 4 * MiB, captured, &scratch));
  OK(gov_provider_wake(provider, NULL, NULL, &error));
  OK(from_pool_at(pool, scratch.address, 4 * MiB, captured, &scratch));
  OK(gov_stream_fill(captured, &scratch, 0, 6, scratch.bytes, &error));
  CHECK(holds(captured, kept, 5) && holds(captured, free_after_test(scratch), 6));
}

TEST(ANYWHERE, a_trace_has_one_row_for_each_allocation_and_free_of_a_pool) {
  FILE *file = tmpfile();
  CHECK(file != NULL);
  char setting[64];
  (void)snprintf(setting, sizeof setting, "trace=/proc/self/fd/%d", fileno(file));
  set_plain_scene(0);
  OK(gov_provider_configure(provider, setting, &error));
  gov_pool *pool = make_pool();
  gov_buffer buffer = from_pool(pool, 4096, captured);
  deallocate(provider, buffer, captured);
  OK(from_pool_at(pool, buffer.address, 4096, captured, &buffer));
  OK(gov_provider_deallocate_sync(provider, &buffer, &error));
  buffer = from_pool(pool, 4096, captured);
  drop_pool(pool);
  deallocate(provider, buffer, captured);
  wait_idle(provider);
  char row[256], actions[16] = "";
  for (size_t count = 0; count + 1 < sizeof actions && fgets(row, sizeof row, file); ++count)
    actions[count] = (char)(strstr(row, ",allocate,") ? 'a' : strstr(row, ",free,") ? 'f' : '-');
  EQUAL(fclose(file), 0);
  EQUAL(strcmp(actions, "-afafaf"), 0);
}

static void churn_in_a_pool(unsigned index, void *pool) {
  gov_stream *stream = NULL;
  OK(gov_stream_create(provider, GOV_STREAM_NO_CAPTURE, &stream, &error));
  gov_buffer slots[4] = {{0}};
  uint32_t seed = index;
  for (unsigned step = 0; step < 200; ++step) {
    gov_buffer *slot = &slots[step % COUNT(slots)];
    const uint8_t value = (uint8_t)(index * COUNT(slots) + step % COUNT(slots));
    if (slot->id != 0) {
      CHECK(holds(stream, *slot, value));
      deallocate(provider, *slot, step % 3 ? stream : other);
    }
    *slot = from_pool(pool, 1 + next_random(&seed) % 8192, stream);
    OK(gov_stream_fill(stream, slot, 0, value, slot->bytes, &error));
  }
  /* One thread's release is the last, and meets the frees of the others. */
  gov_pool_release(pool);
  for (size_t i = 0; i < COUNT(slots); ++i)
    deallocate(provider, slots[i], i % 2 ? stream : other);
  gov_stream_release(stream);
}

TEST(ANYWHERE, threads_share_a_pool_and_release_it_among_their_frees) {
  enum { THREADS = 4 };
  set_plain_scene(0);
  gov_pool *pool = make_pool();
  for (int i = 0; i < THREADS; ++i)
    gov_pool_retain(pool);
  drop_pool(pool);
  run_threads(THREADS, churn_in_a_pool, pool);
  expect_everything_back();
}
