/* Drivers and hosts that differ from the usual ones, and first tries that fail. */
#include "fixtures.h"

#include <sys/wait.h>
#include <unistd.h>

static const char *const page_calls[] = {"cuMemCreate", "cuMemMap", "cuMemSetAccess"};
static const CUresult results[] = {CUDA_ERROR_UNKNOWN, CUDA_ERROR_INVALID_VALUE,
                                   CUDA_ERROR_NOT_SUPPORTED, CUDA_ERROR_INVALID_DEVICE,
                                   CUDA_ERROR_OUT_OF_MEMORY};

/* gov keeps what it learns of a driver, so each form of a fault gets a process that has not used
 * either. */
static void each_page_fault(void (*body)(const char *call, CUresult result)) {
  for (size_t i = 0; i < COUNT(page_calls) * COUNT(results); ++i) {
    const char *call = page_calls[i / COUNT(results)];
    const CUresult result = results[i % COUNT(results)];
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
      alarm(60);
      body(call, result);
      _exit(0);
    }
    int status = -1;
    EQUAL(waitpid(child, &status, 0), child);
    if (status != 0)
      failed(__FILE__, __LINE__, "with error %d from %s", result, call);
  }
}

static void expect_usable(gov_provider *provider, gov_buffer buffer) {
  gov_stream *stream = gov_provider_copy_stream(provider);
  OK(gov_stream_fill(stream, &buffer, 0, 7, buffer.bytes, &error));
  CHECK(holds(stream, buffer, 7));
}

static void use_arena(gov_provider *provider, uint64_t bytes) {
  expect_usable(provider, free_after_test(allocate(provider, bytes, NULL)));
}

static void release_region(void *region) { gov_region_release(region); }

static void use_region(gov_provider *provider, uint32_t flags, uint64_t bytes) {
  const gov_region_options options = {
      .struct_size = sizeof options, .flags = flags, .capacity_bytes = bytes};
  gov_region *region = NULL;
  gov_region_info info = {.struct_size = sizeof info};
  OK(gov_region_create(provider, &options, &region, &error));
  after_test(release_region, region);
  OK(gov_region_resize(region, bytes, NULL, NULL, NULL, &error));
  OK(gov_region_describe(region, &info, &error));
  expect_usable(provider, info.buffer);
}

static void use_each_kind_of_page(gov_provider *provider) {
  use_region(provider, 0, 2 * MiB);
  use_region(provider, GOV_REGION_EXPORTABLE, 2 * MiB);
  use_arena(provider, 2 * MiB);
  EQUAL(stats(provider).committed_bytes, 6 * MiB);
  EQUAL(fake()->usage().page_bytes, 6 * MiB);
  EQUAL(fake()->usage().mappings, 3);
}

static void break_rdma(const char *call, CUresult result) {
  fake()->settings->has_rdma = 1;
  fake()->settings->rdma_fails_in = call;
  fake()->settings->rdma_result = (int)result;
}

TEST(FAKE | ALONE, every_kind_of_page_is_fit_for_rdma_where_that_works) {
  fake()->settings->has_rdma = 1;
  gov_provider *provider = make_provider(0);
  use_each_kind_of_page(provider);
  EQUAL(fake()->usage().rdma_bytes, 6 * MiB);
  const uint64_t before = fake()->calls("cuMemCreate");
  use_region(provider, 0, 8 * MiB);
  EQUAL(fake()->calls("cuMemCreate") - before, 4);
}

static void work_without_rdma(const char *call, CUresult result) {
  break_rdma(call, result);
  use_each_kind_of_page(make_provider(0));
  EQUAL(fake()->usage().rdma_bytes, 0);
}

TEST(FAKE | ALONE, every_kind_of_page_works_where_rdma_is_offered_but_fails) {
  each_page_fault(work_without_rdma);
}

static void share_without_rdma(const char *call, CUresult result) {
  break_rdma(call, result);
  fake()->settings->rdma_spares_private = 1;
  use_each_kind_of_page(make_provider(0));
  EQUAL(fake()->usage().rdma_bytes, 4 * MiB);
}

TEST(FAKE | ALONE, where_rdma_fails_only_for_exportable_pages_the_others_keep_it) {
  each_page_fault(share_without_rdma);
}

static void keep_rdma(const char *call, CUresult result) {
  fake()->settings->has_rdma = 1;
  gov_provider *provider = make_provider(0);
  fake()->fail_call(call, 1, (int)result);
  use_each_kind_of_page(provider);
  EQUAL(fake()->usage().rdma_bytes, 6 * MiB);
}

TEST(FAKE | ALONE, one_failure_costs_no_page_its_rdma) { each_page_fault(keep_rdma); }

static void expect_rdma_after_a_full_device(uint64_t rdma_bytes) {
  const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};
  CUmemGenericAllocationHandle everything = 0;
  gov_provider *provider = make_provider(0);
  gov_buffer buffer;
  CU(MemCreate(&everything, FAKE_DEVICE_BYTES, &on_device, 0));
  REFUSED(OUT_OF_MEMORY, "", try_allocate(provider, 2 * MiB, NULL, &buffer));
  CU(MemRelease(everything));
  use_each_kind_of_page(provider);
  EQUAL(fake()->usage().rdma_bytes, rdma_bytes);
}

TEST(FAKE | ALONE, a_full_device_does_not_turn_rdma_off) {
  fake()->settings->has_rdma = 1;
  expect_rdma_after_a_full_device(6 * MiB);
}

static void be_full_without_rdma(const char *call, CUresult result) {
  break_rdma(call, result);
  expect_rdma_after_a_full_device(0);
}

TEST(FAKE | ALONE, a_full_device_is_reported_as_full_where_rdma_fails) {
  each_page_fault(be_full_without_rdma);
}

TEST(FAKE | ALONE, rdma_that_failed_is_tried_again_but_seldom) {
  break_rdma("cuMemSetAccess", CUDA_ERROR_UNKNOWN);
  gov_provider *provider = make_provider(0);
  use_region(provider, 0, 30 * (2 * MiB));
  CHECK(fake()->calls("cuMemCreate") <= 30 + 8);
  fake()->settings->rdma_fails_in = NULL;
  use_region(provider, 0, 4 * (2 * MiB));
  CHECK(fake()->usage().rdma_bytes != 0);
}

static void work_without_a_trial(const char *call, CUresult result) {
  break_rdma(call, result);
  fake()->settings->address_result = (int)result;
  gov_provider *provider = make_provider(0);
  fake()->settings->address_bytes = fake()->usage().reserved_bytes + 4 * MiB;
  use_region(provider, 0, 4 * MiB);
}

TEST(FAKE | ALONE, with_no_addresses_left_for_a_trial_of_rdma_a_page_is_still_made) {
  each_page_fault(work_without_a_trial);
}

TEST(FAKE | ALONE, pinned_memory_fills_the_nearest_numa_node_and_then_the_others) {
  struct fake_settings *settings = fake()->settings;
  settings->node_bytes[0] = settings->node_bytes[1] = settings->node_bytes[8] = 4 * MiB;
  settings->nearest_node = 1;
  gov_provider *pinned = make_pinned(0);
  const gov_buffer first = allocate(pinned, 4 * MiB, NULL);
  EQUAL(fake()->usage().node_bytes[1], 4 * MiB);
  use_arena(pinned, 6 * MiB);
  use_region(pinned, GOV_REGION_EXPORTABLE, 2 * MiB);
  CHECK(fake()->usage().node_bytes[0] == 4 * MiB && fake()->usage().node_bytes[8] == 4 * MiB);
  gov_buffer extra;
  REFUSED(OUT_OF_MEMORY, "", try_allocate(pinned, 2 * MiB, NULL, &extra));

  deallocate(pinned, first, NULL);
  wait_idle(pinned);
  EQUAL(trim(pinned), 4 * MiB);
  settings->node_bytes[0] = UINT64_MAX;
  use_arena(pinned, 2 * MiB);
  EQUAL(fake()->usage().node_bytes[1], 2 * MiB);
}

TEST(FAKE | ALONE, pinned_memory_comes_from_another_numa_node_if_the_nearest_has_none) {
  fake()->settings->nearest_node = 3;
  use_arena(make_pinned(0), 2 * MiB);
  EQUAL(fake()->usage().node_bytes[0], 2 * MiB);
}

TEST(FAKE | ALONE, one_failure_to_name_the_nearest_numa_node_is_not_remembered) {
  fake()->settings->node_bytes[1] = UINT64_MAX;
  fake()->settings->nearest_node = 1;
  make_provider(0);
  fake()->fail_call("cuDeviceGetAttribute", 1, CUDA_ERROR_UNKNOWN);
  use_arena(make_pinned(0), 2 * MiB);
  EQUAL(fake()->usage().node_bytes[1], 2 * MiB);
}

static void keep_host_pages(const char *call, CUresult result) {
  make_provider(0);
  fake()->fail_call(call, 1, (int)result);
  use_arena(make_pinned(0), 2 * MiB);
  EQUAL(fake()->usage().node_bytes[0], 2 * MiB);
}

TEST(FAKE | ALONE, one_failure_does_not_cost_a_pinned_provider_its_host_pages) {
  each_page_fault(keep_host_pages);
}

static const char *failing_call;
static CUresult failing_result;

static int fail_every_time(const char *call) {
  return strcmp(call, failing_call) == 0 ? (int)failing_result : CUDA_SUCCESS;
}

static void keep_failing(const char *call, CUresult result) {
  failing_call = call;
  failing_result = result;
  fake()->screen_calls(fail_every_time);
}

static void regain_host_pages(const char *call, CUresult result) {
  keep_failing(call, result);
  gov_provider *early = make_pinned(0);
  use_arena(early, 2 * MiB);
  fake()->screen_calls(NULL);
  use_arena(make_pinned(0), 2 * MiB);
  use_arena(early, 2 * MiB);
  EQUAL(fake()->usage().node_bytes[0], 2 * MiB);
  EQUAL(fake()->usage().pinned_bytes, 6 * MiB);
}

TEST(FAKE | ALONE, memory_is_registered_while_host_pages_fail_and_later_providers_get_them) {
  each_page_fault(regain_host_pages);
}

TEST(FAKE | ALONE, a_driver_that_failed_to_start_is_started_again) {
  gov_provider *provider = NULL;
  fake()->fail_call("cuInit", 1, CUDA_ERROR_SYSTEM_NOT_READY);
  REFUSED(NO_DRIVER, "cuInit", gov_provider_create(NULL, &provider, &error));
  use_arena(make_provider(0), 64);
}

static void copy_by_kernel(gov_provider *provider, unsigned times) {
  const gov_buffer buffer = free_after_test(allocate(provider, 128, NULL));
  const gov_range_copy copy = {buffer.address, buffer.address + 64, 64};
  const gov_batch batch = {.struct_size = sizeof batch,
                           .direction = GOV_DIRECTION_WITHIN,
                           .path = GOV_PATH_KERNEL,
                           .ranges = &copy,
                           .range_count = 1};
  for (unsigned i = 0; i < times; ++i)
    OK(gov_stream_transfer(gov_provider_copy_stream(provider), &batch, &error));
}

TEST(FAKE | ALONE, a_kernel_that_failed_to_load_is_loaded_by_a_later_batch) {
  fake()->fail_call("cuModuleLoadData", 1, CUDA_ERROR_OUT_OF_MEMORY);
  fake()->fail_call("cuModuleGetFunction", 1, CUDA_ERROR_UNKNOWN);
  make_pinned(0);
  copy_by_kernel(make_provider(0), 2);
  EQUAL(fake()->calls("cuLaunchKernel"), 1);
  EQUAL(fake()->calls("cuModuleLoadData"), 2);
}

TEST(FAKE | ALONE, a_kernel_that_never_loads_holds_up_few_batches) {
  keep_failing("cuModuleLoadData", CUDA_ERROR_UNKNOWN);
  copy_by_kernel(make_provider(0), 100);
  EQUAL(fake()->calls("cuModuleLoadData"), 7);
}
