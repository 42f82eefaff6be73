/* What a pool's memory waits for once the pool is released. */
#include "pool_scene.h"

TEST(DRIVER, a_released_pools_memory_stays_until_its_last_graph_is_gone) {
  set_scene(0);
  gov_pool *pool = make_pool();
  CUgraphExec graphs[2];
  gov_buffer workspace;
  for (size_t i = 0; i < COUNT(graphs); ++i) {
    begin();
    workspace = from_pool(pool, 4 * MiB, captured);
    CU(MemsetD8Async(workspace.address, 1, workspace.bytes, raw(captured)));
    deallocate(provider, workspace, captured);
    graphs[i] = end_capture(raw(captured));
  }
  drop_pool(pool);
  CU(GraphExecDestroy(graphs[1]));
  expect_held_by(graphs[0], workspace);
}

TEST(DRIVER, a_buffer_that_is_freed_after_its_pools_release_waits_for_the_pools_graphs) {
  set_scene(0);
  for (int waits = 0; waits < 2; ++waits) {
    gov_pool *pool = make_pool();
    begin();
    const gov_buffer output = from_pool(pool, 4 * MiB, captured);
    CU(MemsetD8Async(output.address, 1, output.bytes, raw(captured)));
    CUgraphExec graph = end_capture(raw(captured));
    drop_pool(pool);
    replay(graph);
    CHECK(holds(captured, output, 1));
    if (waits)
      OK(gov_provider_deallocate_sync(provider, &output, &error));
    else
      deallocate(provider, output, captured);
    expect_held_by(graph, output);
  }
}

TEST(DRIVER, a_graph_that_only_freed_a_pools_buffer_holds_it_too) {
  set_scene(0);
  for (int is_released = 0; is_released < 2; ++is_released) {
    gov_pool *pool = make_pool();
    const gov_buffer input = from_pool(pool, 4 * MiB, captured);
    if (is_released)
      drop_pool(pool);
    begin();
    CU(MemsetD8Async(input.address, 1, input.bytes, raw(captured)));
    deallocate(provider, input, captured);
    CUgraphExec graph = end_capture(raw(captured));
    if (!is_released)
      drop_pool(pool);
    expect_held_by(graph, input);
  }
}

TEST(DRIVER, releasing_a_pool_leaves_a_capture_on_its_stream_valid) {
  set_scene(0);
  gov_pool *pool = make_pool();
  deallocate(provider, from_pool(pool, 4 * MiB, captured), captured);
  begin();
  drop_pool(pool);
  CU(GraphExecDestroy(end_capture(raw(captured))));
  expect_everything_back();
}

TEST(ANYWHERE, a_live_buffer_outlasts_its_pool_and_its_free_waits_for_later_work) {
  set_plain_scene(0);
  gov_pool *pool = make_pool();
  const gov_buffer buffer = from_pool(pool, 4 * MiB, captured);
  drop_pool(pool);
  wait_idle(provider);
  trim(provider);
  OK(gov_stream_fill(captured, &buffer, 0, 3, buffer.bytes, &error));
  CHECK(holds(captured, buffer, 3));
  close_gate(captured);
  deallocate(provider, buffer, other);
  EQUAL(trim(provider), 0);
  EQUAL(stats(provider).pending_bytes, 4 * MiB);
  open_gate();
  expect_everything_back();
}

TEST(ANYWHERE, a_released_pools_memory_waits_for_its_streams_and_for_the_guards) {
  set_plain_scene(0);
  gov_stream *busy[] = {captured, gov_provider_compute_stream(provider),
                        make_stream(provider, GOV_STREAM_GUARDS_FREES)};
  for (size_t i = 0; i < COUNT(busy); ++i) {
    gov_pool *pool = make_pool();
    const gov_buffer early = from_pool(pool, 4 * MiB, captured);
    const gov_buffer late = from_pool(pool, 4 * MiB, captured);
    deallocate(provider, early, captured);
    close_gate(busy[i]);
    drop_pool(pool);
    deallocate(provider, late, captured);
    REFUSED(TIMEOUT, "pending", gov_provider_wait_idle(provider, 10 * MS, &error));
    EQUAL(trim(provider), 0);
    EQUAL(stats(provider).pending_bytes, 8 * MiB);
    open_gate();
    expect_everything_back();
  }
}

static void expect_a_wait_and_then_room(void) {
  open_gate_in(50);
  deallocate(provider, allocate(provider, 4 * MiB, NULL), NULL);
  CHECK(!gate_is_shut());
}

TEST(ANYWHERE, a_claim_at_the_limit_waits_for_a_pool_that_was_just_released) {
  set_plain_scene(4 * MiB);
  gov_pool *pool = make_pool();
  gov_buffer buffer = from_pool(pool, 4 * MiB, captured);
  close_gate(captured);
  deallocate(provider, buffer, captured);
  REFUSED(OVER_BUDGET, "limit", try_allocate(provider, 4 * MiB, other, &buffer));
  drop_pool(pool);
  expect_a_wait_and_then_room();
}

TEST(ANYWHERE, a_claim_at_the_limit_waits_for_a_buffer_that_was_freed_after_its_pool) {
  set_plain_scene(4 * MiB);
  gov_pool *pool = make_pool();
  const gov_buffer buffer = from_pool(pool, 4 * MiB, captured);
  close_gate(captured);
  drop_pool(pool);
  deallocate(provider, buffer, captured);
  expect_a_wait_and_then_room();
}

TEST(ANYWHERE, a_claim_at_the_limit_waits_for_a_buffer_that_was_returning_at_the_release) {
  set_plain_scene(4 * MiB);
  gov_pool *pool = make_pool();
  const gov_buffer buffer = from_pool(pool, 4 * MiB, captured);
  close_gate(captured);
  deallocate(provider, buffer, other);
  drop_pool(pool);
  expect_a_wait_and_then_room();
}

TEST(ANYWHERE, a_pool_with_memory_keeps_its_provider_from_closing_until_it_is_released) {
  set_plain_scene(0);
  gov_pool *pool = make_pool(), *empty = make_pool();
  gov_buffer late = from_pool(pool, 4 * MiB, captured);
  deallocate(provider, from_pool(pool, 4 * MiB, captured), captured);
  gov_pool *second = make_pool();
  deallocate(provider, from_pool(second, 256, other), other);
  drop_pool(pool);
  deallocate(provider, late, captured);
  REFUSED(BUSY, "pools", gov_provider_close(provider, 0, GOV_FOREVER, &error));
  drop_pool(second);
  OK(gov_provider_close(provider, 0, GOV_FOREVER, &error));
  EQUAL(stats(provider).committed_bytes, 0);
  REFUSED(CLOSED, NULL, from_pool_at(empty, 0, 256, captured, &late));
  REFUSED(CLOSED, NULL, gov_pool_create(provider, &second, &error));
}

static void release_it(void *pool) { gov_pool_release(pool); }

TEST(ANYWHERE, a_host_function_can_release_a_pool) {
  set_plain_scene(0);
  gov_pool *pool = make_pool();
  deallocate(provider, from_pool(pool, 4 * MiB, captured), captured);
  cancel_after_test(pool);
  OK(gov_stream_launch_host(captured, release_it, pool, &error));
  expect_everything_back();
}

TEST(FAKE | ALONE, a_pool_keeps_its_provider_alive_and_nothing_is_left_after_it) {
  provider = make_provider(0);
  gov_stream *stream = gov_provider_compute_stream(provider);
  gov_pool *pool = make_pool();
  drop_provider(provider);
  deallocate(provider, from_pool(pool, 4 * MiB, stream), stream);
  EQUAL(fake()->usage().page_bytes, 4 * MiB);
  drop_pool(pool);
  EVENTUALLY(fake()->usage().page_bytes == 0 && fake()->usage().streams == 0);
}
