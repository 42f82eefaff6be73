/* Batches copy the right bytes, on every path and every kind of stream. */
#include "scene.h"

static gov_range_copy copies[1000];

/* Random sizes, alignments and gaps, some of them none. Gives the bytes that the entries span. */
static uint64_t scatter(size_t count, uint64_t largest, uint32_t seed) {
  uint64_t to = 0, from = 0;
  for (size_t i = 0; i < count; ++i) {
    const uint32_t manner = next_random(&seed) % 4;
    to += manner == 0 ? 0 : next_random(&seed) % 40;
    from += manner == 0 ? 0 : next_random(&seed) % 40;
    if (manner == 1)
      from += (to - from) % 16;
    copies[i] = (gov_range_copy){to, from, next_random(&seed) % (i % 2 ? largest : 40)};
    to += copies[i].bytes;
    from += copies[i].bytes;
  }
  return (to > from ? to : from) + 64;
}

/* Up, within and down again. The bytes between the entries must stay as they were. */
static void expect_round_trip(gov_stream *on, uint32_t path, size_t count, uint64_t largest) {
  const uint64_t span = scatter(count, largest, (uint32_t)count + path);
  const gov_buffer source = on_host(span, 1), result = on_host(span, 2);
  const gov_buffer first = on_device(span), second = on_device(span);
  uint8_t *uploaded = memset(pageable(span, 0), 0, span), *downloaded = pageable(span, 2);
  uint8_t *moved = memset(pageable(span, 0), 0, span);
  static gov_range_copy legs[3][COUNT(copies)];
  for (size_t i = 0; i < count; ++i) {
    const gov_range_copy c = copies[i];
    legs[0][i] = (gov_range_copy){first.address + c.to, source.address + c.from, c.bytes};
    legs[1][i] = (gov_range_copy){second.address + c.from, first.address + c.to, c.bytes};
    legs[2][count - 1 - i] =
        (gov_range_copy){result.address + c.to, second.address + c.from, c.bytes};
    memcpy(uploaded + c.to, bytes_of(source) + c.from, c.bytes);
    memcpy(moved + c.from, bytes_of(source) + c.from, c.bytes);
    memcpy(downloaded + c.to, bytes_of(source) + c.from, c.bytes);
  }
  const uint32_t directions[] = {GOV_DIRECTION_UPLOAD, GOV_DIRECTION_WITHIN,
                                 GOV_DIRECTION_DOWNLOAD};
  for (size_t leg = 0; leg < 3; ++leg) {
    gov_batch batch = batch_of(directions[leg], legs[leg], count);
    batch.path = path;
    OK(leg < 2 ? gov_stream_transfer_async(on, &batch, NULL, &error)
               : gov_stream_transfer(on, &batch, &error));
  }
  CHECK(memcmp(bytes_of(result), downloaded, span) == 0);
  CHECK(device_has(first, uploaded, span));
  CHECK(device_has(second, moved, span));
}

TEST(ANYWHERE, any_size_and_alignment_gives_the_same_bytes_on_each_path) {
  set_scene();
  for (uint32_t path = GOV_PATH_FASTEST; path <= GOV_PATH_PLAIN; ++path) {
    expect_round_trip(stream, path, 400, 5000);
    expect_round_trip(stream, path, 16, 900 * KiB);
  }
}

TEST(DRIVER, the_kernel_copies_an_entry_of_more_chunks_than_it_has_blocks) {
  set_scene();
  const gov_buffer source = on_host(17 * MiB + 5, 3), target = on_device(source.bytes);
  const gov_range_copy copy = {target.address, source.address, source.bytes};
  gov_batch batch = batch_of(GOV_DIRECTION_UPLOAD, &copy, 1);
  batch.path = GOV_PATH_KERNEL;
  OK(gov_stream_transfer(stream, &batch, &error));
  CHECK(device_has(target, bytes_of(source), source.bytes));
}

static void expect_batches_on_each_kind_of_stream(void) {
  set_scene();
  gov_stream *streams[] = {stream, gov_provider_copy_stream(pinned), import_stream(provider, NULL),
                           import_stream(provider, CU_STREAM_PER_THREAD)};
  const size_t counts[] = {0, 1, 1000};
  for (size_t s = 0; s < COUNT(streams); ++s)
    for (size_t c = 0; c < COUNT(counts); ++c)
      for (uint32_t path = GOV_PATH_FASTEST; path <= GOV_PATH_DRIVER_BATCH; path += 2)
        expect_round_trip(streams[s], path, counts[c], 300);
}

TEST(DRIVER, batches_of_0_1_and_1000_work_on_each_kind_of_stream) {
  expect_batches_on_each_kind_of_stream();
}

TEST(FAKE | ALONE, batches_work_on_a_driver_without_the_batch_call) {
  fake()->settings->version = 12000;
  expect_batches_on_each_kind_of_stream();
  EQUAL(fake()->calls("cuMemcpyBatchAsync"), 0);
}

TEST(FAKE | ALONE, the_batch_call_of_cuda_12_8_gets_its_own_arguments) {
  fake()->settings->version = 12080;
  set_scene();
  expect_round_trip(stream, GOV_PATH_DRIVER_BATCH, 300, 300);
  CHECK(fake()->calls("cuMemcpyBatchAsync") != 0);
}

TEST(FAKE | ALONE, batches_work_where_the_kernel_cannot_be_loaded) {
  fake()->fail_call("cuModuleLoadData", 1, CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
  set_scene();
  expect_round_trip(stream, GOV_PATH_KERNEL, 20, 300);
  EQUAL(fake()->calls("cuLaunchKernel"), 0);
}

static uint64_t calls_to_upload(const char *function, size_t count, uint64_t bytes, uint64_t step) {
  const gov_buffer source = on_host(count * step, 1), target = on_device(count * step);
  for (size_t i = 0; i < count; ++i)
    copies[i] = (gov_range_copy){target.address + i * step, source.address + i * step, bytes};
  const gov_batch batch = batch_of(GOV_DIRECTION_UPLOAD, copies, count);
  const uint64_t before = fake()->calls(function);
  OK(gov_stream_transfer(stream, &batch, &error));
  return fake()->calls(function) - before;
}

TEST(FAKE, the_path_follows_the_batch_and_neighbours_are_merged) {
  set_scene();
  EQUAL(calls_to_upload("cuLaunchKernel", 64, 4 * KiB, 8 * KiB), 1);
  EQUAL(calls_to_upload("cuMemcpyHtoDAsync", 64, 4 * KiB, 8 * KiB), 0);
  EQUAL(calls_to_upload("cuMemcpyBatchAsync", 4, MiB, 2 * MiB), 1);
  EQUAL(calls_to_upload("cuMemcpyHtoDAsync", 1, 4 * KiB, 8 * KiB), 1);
  EQUAL(calls_to_upload("cuMemcpyHtoDAsync", 64, 4 * KiB, 4 * KiB), 1);
  EQUAL(calls_to_upload("cuStreamSynchronize", 1000, 100, 200), 1);
}

TEST(DRIVER, a_batch_copies_between_the_allocations_of_another_runtime) {
  set_scene();
  CUcontext context = use_context();
  uint8_t *host[2];
  CUdeviceptr device[8];
  for (size_t i = 0; i < 2; ++i)
    CU(MemHostAlloc((void **)&host[i], 8 * 512, 0));
  write_pattern(host[0], 8 * 512, 5);
  for (size_t i = 0; i < COUNT(device); ++i) {
    CU(MemAlloc(&device[i], 512));
    copies[i] = (gov_range_copy){device[i], (uintptr_t)host[0] + i * 512, 512};
    copies[8 + i] = (gov_range_copy){(uintptr_t)host[1] + i * 512, device[i], 512};
  }
  gov_batch up = batch_of(GOV_DIRECTION_UPLOAD, copies, 8);
  const gov_batch down = batch_of(GOV_DIRECTION_DOWNLOAD, copies + 8, 8);
  up.path = GOV_PATH_PLAIN;
  OK(gov_stream_transfer(stream, &up, &error));
  OK(gov_stream_transfer(stream, &down, &error));
  CHECK(memcmp(host[0], host[1], 8 * 512) == 0);
  CHECK(current_context() == context);
  for (size_t i = 0; i < COUNT(device); ++i)
    CU(MemFree(device[i]));
  for (size_t i = 0; i < 2; ++i)
    CU(MemFreeHost(host[i]));
}

TEST(DRIVER, a_captured_batch_replays_and_its_graph_holds_its_buffers) {
  set_scene();
  use_context();
  const gov_buffer source = on_host(4 * MiB, 1), target = on_device(4 * MiB);
  for (size_t i = 0; i < 6; ++i) /* three for the kernel; of the rest, one crosses pages */
    copies[i] = (gov_range_copy){target.address + i * 600 * KiB, source.address + i * 600 * KiB,
                                 i < 3 ? 256 : 512 * KiB};
  const gov_batch batch = batch_of(GOV_DIRECTION_UPLOAD, copies, 6);
  gov_completion completion = 0;
  CU(StreamBeginCapture(raw(stream), CU_STREAM_CAPTURE_MODE_GLOBAL));
  REFUSED(CAPTURING, "blocking", gov_stream_transfer(stream, &batch, &error));
  REFUSED(CAPTURING, "completion", gov_stream_transfer_async(stream, &batch, &completion, &error));
  OK(gov_stream_transfer_async(stream, &batch, NULL, &error));
  CUgraphExec graph = end_capture(raw(stream));
  memset(copies, 0, sizeof copies);
  write_pattern(bytes_of(source), source.bytes, 7);
  deallocate(pinned, source, NULL);
  wait_idle(pinned);
  EQUAL(trim(pinned), 0);
  CU(GraphLaunch(graph, raw(stream)));
  CHECK(device_has(target, bytes_of(source), 256));
  CU(GraphExecDestroy(graph));
}

static void upload_alongside(unsigned index, void *buffers) {
  const gov_buffer *source = buffers, *target = source + 1;
  gov_range_copy mine[16];
  for (size_t i = 0; i < COUNT(mine); ++i) {
    const uint64_t at = (i * 8 + index) * 100;
    mine[i] = (gov_range_copy){target->address + at, source->address + at, 100};
  }
  const gov_batch batch = batch_of(GOV_DIRECTION_UPLOAD, mine, COUNT(mine));
  gov_stream *own = NULL;
  OK(gov_stream_create(provider, 0, &own, &error));
  for (int round = 0; round < 10; ++round)
    OK(gov_stream_transfer(round % 2 ? own : stream, &batch, &error));
  gov_stream_release(own);
}

TEST(ANYWHERE, threads_transfer_at_once_on_their_own_streams_and_a_shared_one) {
  set_scene();
  gov_buffer buffers[] = {on_host(12800, 1), on_device(12800)};
  run_threads(8, upload_alongside, buffers);
  CHECK(device_has(buffers[1], bytes_of(buffers[0]), 12800));
}
