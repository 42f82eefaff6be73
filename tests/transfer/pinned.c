/* The pool of pinned memory. */
#include "scene.h"

static void expect_no_rounding_up(void) {
  set_scene();
  OK(gov_provider_set_limit(pinned, GiB, &error));
  const uint64_t before = running_on(FAKE) ? fake()->usage().pinned_bytes : 0;
  const gov_buffer target = on_device(129 * MiB);
  gov_buffer buffers[7], extra;
  for (size_t i = 0; i < COUNT(buffers); ++i) {
    buffers[i] = allocate(pinned, 129 * MiB, NULL);
    CHECK(stats(pinned).committed_bytes <= (i + 1) * 130 * MiB);
  }
  REFUSED(OVER_BUDGET, "limit", try_allocate(pinned, 129 * MiB, NULL, &extra));
  bytes_of(buffers[6])[0] = 42;
  OK(transfer_one(GOV_DIRECTION_UPLOAD, target.address, buffers[6].address, 129 * MiB));
  CHECK(device_has(target, (uint8_t[]){42}, 1));
  /* The survivors must not keep a larger buffer from the room between them. */
  for (size_t i = 0; i < COUNT(buffers); ++i)
    if (i % 3 != 1)
      deallocate(pinned, buffers[i], NULL);
  extra = allocate(pinned, 700 * MiB, NULL);
  OK(transfer_one(GOV_DIRECTION_DOWNLOAD, extra.address + 200 * MiB, target.address, 129 * MiB));
  EQUAL(bytes_of(extra)[200 * MiB], 42);
  deallocate(pinned, extra, NULL);
  deallocate(pinned, buffers[1], NULL);
  deallocate(pinned, buffers[4], NULL);
  wait_idle(pinned);
  trim(pinned);
  EQUAL(stats(pinned).committed_bytes, 0);
  CHECK(!running_on(FAKE) || fake()->usage().pinned_bytes == before);
}

TEST(ANYWHERE, seven_buffers_of_129_mib_fit_in_1_gib_and_trim_unpins_them) {
  expect_no_rounding_up();
  CHECK(gov_provider_is_pinned(pinned) && !gov_provider_is_pinned(provider));
  REFUSED(INVALID_ARGUMENT, "pinned", gov_provider_install_global(pinned, &error));
}

TEST(FAKE | ALONE, an_old_driver_registers_memory_and_no_buffer_spans_two_registrations) {
  fake()->settings->version = 12000;
  expect_no_rounding_up();
  CHECK(fake()->calls("cuMemHostRegister") >= 8);
  const gov_buffer target = on_device(7 * MiB);
  for (uint64_t bytes = 700 * KiB; bytes <= target.bytes; bytes += 900 * KiB) {
    const gov_buffer source = on_host(bytes, 1);
    OK(transfer_one(GOV_DIRECTION_UPLOAD, target.address, source.address, bytes));
    deallocate(pinned, source, NULL);
  }
}

TEST(ANYWHERE, a_source_is_not_reused_while_a_queued_copy_still_reads_it) {
  set_scene();
  const gov_buffer target = on_device(64 * KiB);
  const uint8_t *expected = pageable(target.bytes, 1);
  for (int manner = 0; manner < 8; ++manner) {
    gov_stream *named = manner & 1 ? stream : NULL;
    const gov_buffer source = allocate(pinned, target.bytes, manner & 2 ? stream : NULL);
    write_pattern(bytes_of(source), source.bytes, 1);
    const gov_range_copy copy = {target.address, source.address, source.bytes};
    const gov_batch batch = batch_of(GOV_DIRECTION_UPLOAD, &copy, 1);
    OK(gov_stream_fill(stream, &target, 0, 0, target.bytes, &error));
    close_gate(stream);
    OK(manner & 4 ? gov_stream_transfer_async(stream, &batch, NULL, &error)
                  : gov_stream_upload(stream, &target, 0, bytes_of(source), source.bytes, &error));
    deallocate(pinned, source, named);
    const gov_buffer next = allocate(pinned, source.bytes, named);
    CHECK(!overlap(next, source));
    memset(bytes_of(next), 0xee, next.bytes);
    deallocate(pinned, next, NULL);
    open_gate();
    CHECK(device_has(target, expected, target.bytes));
  }
}

TEST(ANYWHERE, the_pool_grows_and_trims_while_a_stream_is_held) {
  set_scene();
  close_gate(stream);
  deallocate(pinned, allocate(pinned, 32 * MiB, NULL), NULL);
  wait_idle(pinned);
  EQUAL(trim(pinned), 32 * MiB);
  CHECK(gate_is_shut());
}

TEST(ANYWHERE, at_its_limit_the_pool_waits_for_a_copy_rather_than_order_behind_it) {
  set_scene();
  OK(gov_provider_set_limit(pinned, 4 * MiB, &error));
  const gov_buffer first = allocate(pinned, 4 * MiB, stream);
  close_gate(stream);
  deallocate(pinned, first, stream);
  open_gate_in(30);
  const gov_buffer second = allocate(pinned, 4 * MiB, stream);
  CHECK(!gate_is_shut());
  deallocate(pinned, second, stream);
}

TEST(ANYWHERE, single_copies_and_fills_take_pinned_buffers) {
  set_scene();
  const uint64_t bytes = 5 * MiB + 1; /* across pages */
  const gov_buffer source = on_host(bytes, 1), result = on_host(bytes, 2),
                   again = on_host(bytes, 3);
  const gov_buffer device = on_device(bytes);
  OK(gov_stream_copy(stream, &device, 0, &source, 0, bytes, &error));
  OK(gov_stream_copy(stream, &result, 0, &device, 0, bytes, &error));
  OK(gov_stream_copy(stream, &again, 0, &result, 0, bytes, &error));
  OK(gov_stream_fill(stream, &result, 1, 5, bytes - 1, &error));
  synchronize(stream);
  CHECK(memcmp(bytes_of(source), bytes_of(again), bytes) == 0);
  CHECK(bytes_of(result)[0] == bytes_of(source)[0] && bytes_of(result)[1] == 5);
  CHECK(memcmp(bytes_of(result) + 1, bytes_of(result) + 2, bytes - 2) == 0);
  REFUSED(INVALID_ARGUMENT, "past the end of `from`",
          gov_stream_upload(stream, &device, 0, bytes_of(source) + 1, bytes, &error));
}

TEST(ANYWHERE, a_stream_and_a_provider_that_it_visited_end_in_either_order) {
  set_scene();
  gov_provider *brief = make_pinned(0);
  deallocate(brief, allocate(brief, 64, stream), stream);
  wait_idle(brief);
  drop_provider(brief);

  /* Imported, because under compute-sanitizer destroying a stream waits for it. */
  gov_stream *visitor = import_stream(provider, raw(stream));
  const gov_buffer buffer = allocate(pinned, 2 * MiB, visitor);
  close_gate(stream);
  drop_stream(visitor);
  deallocate(pinned, buffer, NULL);
  EQUAL(trim(pinned), 0);
  open_gate();
  wait_idle(pinned);
  EQUAL(trim(pinned), 2 * MiB);
}
