/* A second context on gov's GPU, and a driver that fails to put the caller's context back. */
#include "eager.h"

static gov_status copy_within(gov_stream *stream, gov_address to, gov_address from, uint32_t path) {
  const gov_range_copy copy = {to, from, 64};
  const gov_batch batch = {.struct_size = sizeof batch,
                           .direction = GOV_DIRECTION_WITHIN,
                           .path = path,
                           .ranges = &copy,
                           .range_count = 1};
  return gov_stream_transfer_async(stream, &batch, NULL, &error);
}

TEST(DRIVER, a_stream_of_a_second_context_is_refused_whichever_is_current) {
  gov_provider *provider = make_provider(0);
  CUcontext current = use_second_context();
  CUstream theirs = make_raw_stream();
  for (int round = 0; round < 2; ++round) {
    gov_stream *stream = NULL;
    REFUSED(WRONG_DEVICE, "primary context",
            gov_stream_import(provider, (uintptr_t)theirs, 0, NULL, NULL, &stream, &error));
    CHECK(!stream && current_context() == current);
    current = use_context();
  }
}

TEST(DRIVER, memory_of_a_second_context_is_refused_on_either_side_of_a_batch) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  const gov_buffer ours = free_after_test(allocate_filled(provider, 64, stream, 1));
  CUcontext second = use_second_context();
  CUdeviceptr theirs = 0;
  CU(MemAlloc(&theirs, 64));
  REFUSED(WRONG_DEVICE, "context", copy_within(stream, theirs, ours.address, GOV_PATH_FASTEST));
  REFUSED(WRONG_DEVICE, "context", copy_within(stream, ours.address, theirs, GOV_PATH_FASTEST));
  CHECK(holds(stream, ours, 1) && current_context() == second);
  CU(MemFree(theirs));
}

/* An event that was made in the second context could not be recorded on these streams. */
TEST(DRIVER, with_a_second_context_current_streams_and_events_are_still_the_primary_ones) {
  CUcontext primary = use_context(), second = use_second_context(), owner = NULL;
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0), *legacy = import_stream(provider, NULL);
  CU(StreamGetCtx(raw(stream), &owner));
  CHECK(owner == primary);
  const gov_buffer buffer = allocate_filled(provider, 2 * MiB, stream, 1);
  OK(gov_stream_join(legacy, stream, &error));
  CHECK(holds(legacy, buffer, 1));
  close_gate(legacy);
  deallocate(provider, buffer, legacy);
  EQUAL(trim(provider), 0);
  open_gate();
  wait_idle(provider);
  EQUAL(trim(provider), 2 * MiB);
  CHECK(current_context() == second);
}

static pthread_t test_thread;
static uint64_t pops_left;
static bool pops_stay_broken, pop_failed;

static int judge_pops(const char *call) {
  if (strcmp(call, "cuCtxPopCurrent") != 0 || !pthread_equal(pthread_self(), test_thread) ||
      (pop_failed ? !pops_stay_broken : --pops_left != 0))
    return CUDA_SUCCESS;
  pop_failed = true;
  return CUDA_ERROR_UNKNOWN;
}

/* Fails this thread's nth pop from now, and with `lasting` every later one too. */
static void break_pop(uint64_t nth, bool lasting) {
  test_thread = pthread_self();
  pops_left = nth;
  pops_stay_broken = lasting;
  pop_failed = false;
  fake()->screen_calls(judge_pops);
}

static struct {
  gov_provider *provider, *injected;
  gov_stream *stream;
  gov_buffer zeros, ones;
  struct eager *eager;
  atomic_uint host_calls;
} scene;

static void set_scene(void) {
  scene.provider = make_provider(0);
  scene.injected = make_provider(0);
  scene.eager = inject_eager(scene.injected);
  scene.stream = make_stream(scene.provider, 0);
  scene.zeros = free_after_test(allocate_filled(scene.provider, 64, scene.stream, 0));
  scene.ones = free_after_test(allocate_filled(scene.provider, 64, scene.stream, 1));
}

/* Fails each pop of a call in turn. `take_effect` says whether the call did its work, and undoes
 * it. The call must either fail having done nothing, or succeed having done it. */
static void sweep_pops(gov_status (*call)(void), bool (*take_effect)(void)) {
  CUcontext expected = current_context();
  for (int lasting = 0; lasting < 2; ++lasting) {
    uint64_t nth = 0;
    do {
      break_pop(++nth, lasting);
      const gov_status status = call();
      fake()->screen_calls(NULL);
      if (nth == 1 || status != GOV_OK) {
        REFUSED(DRIVER, "cuCtxPopCurrent", status);
        EQUAL(error.native_code, CUDA_ERROR_UNKNOWN);
      }
      CHECK(current_context() == expected);
      EQUAL(take_effect(), status == GOV_OK);
    } while (pop_failed);
  }
}

static void expect_error_or_effect(gov_status (*call)(void), bool (*take_effect)(void)) {
  sweep_pops(call, take_effect);
  use_second_context();
  sweep_pops(call, take_effect);
  pop_context();
}

static gov_stream *made_stream;
static uint64_t streams_before;

static gov_status create_stream(void) {
  made_stream = NULL;
  streams_before = fake()->usage().streams;
  return gov_stream_create(scene.provider, 0, &made_stream, &error);
}

static bool take_stream(void) {
  const bool made = fake()->usage().streams != streams_before;
  gov_stream_release(made_stream);
  EVENTUALLY(fake()->usage().streams == streams_before);
  return made;
}

TEST(FAKE | ALONE, a_failed_pop_is_an_error_and_makes_no_stream) {
  set_scene();
  expect_error_or_effect(create_stream, take_stream);
}

static gov_status fill(void) {
  return gov_stream_fill(scene.stream, &scene.zeros, 0, 1, 64, &error);
}

static gov_status copy(void) {
  return gov_stream_copy(scene.stream, &scene.zeros, 0, &scene.ones, 0, 64, &error);
}

static uint32_t batch_path;

static gov_status copy_as_batch(void) {
  return copy_within(scene.stream, scene.zeros.address, scene.ones.address, batch_path);
}

static bool take_bytes(void) {
  const bool written = !holds(scene.stream, scene.zeros, 0);
  OK(gov_stream_fill(scene.stream, &scene.zeros, 0, 0, 64, &error));
  return written;
}

TEST(FAKE | ALONE, a_failed_pop_is_an_error_and_writes_no_byte) {
  set_scene();
  expect_error_or_effect(fill, take_bytes);
  expect_error_or_effect(copy, take_bytes);
  const uint32_t paths[] = {GOV_PATH_PLAIN, GOV_PATH_KERNEL, GOV_PATH_DRIVER_BATCH};
  for (size_t i = 0; i < COUNT(paths); ++i) {
    batch_path = paths[i];
    expect_error_or_effect(copy_as_batch, take_bytes);
  }
}

static void count_host_call(void *unused) {
  (void)unused;
  ++scene.host_calls;
}

static gov_status launch_host(void) {
  return gov_stream_launch_host(scene.stream, count_host_call, NULL, &error);
}

static bool take_host_call(void) {
  synchronize(scene.stream);
  return atomic_exchange(&scene.host_calls, 0) != 0;
}

TEST(FAKE | ALONE, a_failed_pop_is_an_error_and_queues_no_host_function) {
  set_scene();
  expect_error_or_effect(launch_host, take_host_call);
}

static gov_buffer injected_buffer;

static gov_status allocate_injected(void) {
  injected_buffer = (gov_buffer){0};
  return try_allocate(scene.injected, 64, NULL, &injected_buffer);
}

static bool take_allocation(void) {
  const bool served = scene.eager->allocations != scene.eager->releases;
  if (injected_buffer.id != 0)
    deallocate(scene.injected, injected_buffer, NULL);
  wait_idle(scene.injected);
  return served;
}

TEST(FAKE | ALONE, a_failed_pop_is_an_error_and_takes_nothing_from_an_injected_allocator) {
  set_scene();
  expect_error_or_effect(allocate_injected, take_allocation);
}

static int fail_every_pop(const char *call) {
  return strcmp(call, "cuCtxPopCurrent") == 0 ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

TEST(FAKE | ALONE, failed_pops_do_not_keep_memory_from_an_injected_allocator) {
  set_scene();
  const gov_buffer buffer = allocate(scene.injected, 64, NULL);
  close_gate(scene.stream);
  deallocate(scene.injected, buffer, scene.stream);
  gov_completion fenced = 0;
  OK(gov_stream_mark(scene.stream, &fenced, &error));
  fake()->screen_calls(fail_every_pop);
  open_gate();
  wait_idle(scene.injected);
  fake()->screen_calls(NULL);
  EQUAL(scene.eager->releases, 1);
  EQUAL(stats(scene.injected).committed_bytes, 0);
}

TEST(FAKE | ALONE, one_failure_to_restore_the_capture_mode_does_not_leave_the_thread_relaxed) {
  gov_provider *provider = make_provider(0);
  fake()->fail_call("cuThreadExchangeStreamCaptureMode", 2, CUDA_ERROR_UNKNOWN);
  make_stream(provider, 0);
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  CU(ThreadExchangeStreamCaptureMode(&mode));
  EQUAL(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
}
