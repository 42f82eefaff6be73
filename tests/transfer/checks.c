/* A bad entry is named by its index and cause, and nothing has been copied. */
#include "scene.h"

static const gov_dtype f32 = {GOV_DTYPE_FLOAT, 32, 1};
static const int64_t square[] = {4, 4};
static const uint8_t zeros[4096];
static gov_buffer source, target;

static void set_buffers(void) {
  set_scene();
  source = on_host(4096, 1);
  target = on_device(4096);
}

static gov_tensor_copy pair_at(uint64_t offset) {
  return (gov_tensor_copy){{target.address + offset, square, 2, f32},
                           {source.address + offset, square, 2, f32}};
}

/* Uploads one good range, one good tensor, and then the pair. */
static gov_status upload_after_good_ones(gov_tensor_copy pair) {
  const gov_range_copy range = {target.address, source.address, 64};
  const gov_tensor_copy tensors[] = {pair_at(64), pair};
  gov_batch batch = batch_of(GOV_DIRECTION_UPLOAD, &range, 1);
  batch.tensors = tensors;
  batch.tensor_count = COUNT(tensors);
  const gov_status status = gov_stream_transfer(stream, &batch, &error);
  if (status != GOV_OK) {
    CHECK(strstr(error.message, "tensors[1]: ") != NULL);
    CHECK(device_has(target, zeros, sizeof zeros));
  }
  return status;
}

#define REFUSED_WITH(status, words, change)                                                        \
  do {                                                                                             \
    gov_tensor_copy pair = pair_at(128);                                                           \
    (change);                                                                                      \
    REFUSED(status, words, upload_after_good_ones(pair));                                          \
  } while (0)

TEST(ANYWHERE, tensors_must_agree_in_a_shape_and_type_that_make_whole_bytes) {
  set_buffers();
  const int64_t wide[] = {2, 8}, negative[] = {4, -4}, huge[] = {INT64_MAX, 4};
  REFUSED_WITH(INVALID_ARGUMENT, "dimension 0 is 2", pair.to.shape = wide);
  REFUSED_WITH(INVALID_ARGUMENT, "rank 1", pair.to.rank = 1);
  REFUSED_WITH(INVALID_ARGUMENT, "element types differ", pair.from.dtype.code = GOV_DTYPE_INT);
  REFUSED_WITH(INVALID_ARGUMENT, "negative", pair.to.shape = pair.from.shape = negative);
  REFUSED_WITH(INVALID_ARGUMENT, "overflows", pair.to.shape = pair.from.shape = huge);
  REFUSED_WITH(INVALID_ARGUMENT, "whole bytes", pair.to.dtype.bits = pair.from.dtype.bits = 4);
  REFUSED_WITH(INVALID_ARGUMENT, "shape is null", pair.from.shape = NULL);
  OK(upload_after_good_ones(pair_at(128)));
  CHECK(device_has(target, bytes_of(source), 192));
}

TEST(ANYWHERE, addresses_must_lie_in_one_live_buffer_and_destinations_apart) {
  set_buffers();
  const gov_buffer freed = allocate(provider, 64, NULL);
  deallocate(provider, freed, NULL);
  REFUSED_WITH(INVALID_ARGUMENT, "`to` is null", pair.to.address = 0);
  REFUSED_WITH(INVALID_ARGUMENT, "`from` is null", pair.from.address = 0);
  REFUSED_WITH(INVALID_ARGUMENT, "1 past the end", pair.to.address = target.address + 4033);
  REFUSED_WITH(INVALID_ARGUMENT, "overflow", pair.from.address = UINT64_MAX - 8);
  REFUSED_WITH(UNKNOWN_BUFFER, "no live buffer", pair.to.address = freed.address);
  REFUSED_WITH(INVALID_ARGUMENT, "overlaps `to` of ranges[0]", pair.to.address = target.address);
  REFUSED_WITH(INVALID_ARGUMENT, "overlaps `to` of tensors[0]", pair.to.address -= 1);
  REFUSED(INVALID_ARGUMENT, "overflow",
          transfer_one(GOV_DIRECTION_UPLOAD, target.address, source.address, UINT64_MAX));
}

TEST(ANYWHERE, a_copy_within_the_device_may_not_read_what_the_batch_writes) {
  set_buffers();
  const gov_range_copy chain[] = {{target.address + 100, target.address, 100},
                                  {target.address + 300, target.address + 199, 100}};
  const gov_batch batch = batch_of(GOV_DIRECTION_WITHIN, chain, COUNT(chain));
  REFUSED(INVALID_ARGUMENT, "ranges[1]: `from` overlaps `to` of ranges[0]",
          gov_stream_transfer(stream, &batch, &error));
}

TEST(DRIVER, each_side_must_be_the_kind_of_memory_that_the_direction_says) {
  set_buffers();
  CUcontext context = use_context();
  CUdeviceptr foreign = 0;
  CU(MemAlloc(&foreign, 63));
  REFUSED_WITH(INVALID_ARGUMENT, "not pinned", pair.from.address = (uintptr_t)zeros);
  REFUSED_WITH(INVALID_ARGUMENT, "not host memory", pair.from.address = target.address);
  REFUSED_WITH(INVALID_ARGUMENT, "not device memory", pair.to.address = source.address);
  REFUSED_WITH(INVALID_ARGUMENT, "not device memory", pair.to.address = (uintptr_t)zeros);
  REFUSED_WITH(INVALID_ARGUMENT, "1 past the end", pair.to.address = foreign);
  CHECK(current_context() == context);
  CU(MemFree(foreign));
}

TEST(DRIVER, another_runtimes_virtual_memory_is_taken_across_pages_but_not_holes) {
  set_buffers();
  use_context();
  const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};
  const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr start = 0;
  CU(MemAddressReserve(&start, 8 * MiB, 0, 0, 0));
  for (uint64_t at = 0; at < 4 * MiB; at += 2 * MiB) {
    CUmemGenericAllocationHandle page = 0;
    CU(MemCreate(&page, 2 * MiB, &properties, 0));
    CU(MemMap(start + at, 2 * MiB, 0, page, 0));
    CU(MemRelease(page));
  }
  CU(MemSetAccess(start, 4 * MiB, &access, 1));
  REFUSED_WITH(INVALID_ARGUMENT, "32 past the end", pair.to.address = start + 4 * MiB - 32);
  REFUSED_WITH(INVALID_ARGUMENT, "no memory mapped", pair.to.address = start + 5 * MiB);
  OK(transfer_one(GOV_DIRECTION_UPLOAD, start + 2 * MiB - 32, source.address, 64));
  OK(transfer_one(GOV_DIRECTION_WITHIN, target.address, start + 2 * MiB - 32, 64));
  CHECK(device_has(target, bytes_of(source), 64));
  CU(MemUnmap(start, 4 * MiB));
  CU(MemAddressFree(start, 8 * MiB));
}

TEST(FAKE, memory_of_another_device_is_refused) {
  set_buffers();
  gov_provider *second = make_provider_on((gov_device){GOV_DEVICE_CUDA, 1}, 0);
  const gov_buffer theirs = allocate(second, 64, NULL);
  CUdeviceptr foreign = 0;
  push_context(1);
  CU(MemAlloc(&foreign, 64));
  REFUSED_WITH(WRONG_DEVICE, "another device", pair.to.address = theirs.address);
  REFUSED_WITH(WRONG_DEVICE, "another device", pair.to.address = foreign);
  REFUSED(WRONG_DEVICE, "CUDA device 1", gov_stream_fill(stream, &theirs, 0, 0, 1, &error));
  CU(MemFree(foreign));
  pop_context();
  deallocate(second, theirs, NULL);
}

TEST(ANYWHERE, empty_tensors_are_checked_for_shape_and_type_and_then_skipped) {
  set_buffers();
  const int64_t empty[] = {INT64_MAX, INT64_MAX, 0}, other[] = {1, 1, 0};
  gov_tensor_copy pair = {{0, empty, 3, f32}, {0, other, 3, f32}};
  REFUSED(INVALID_ARGUMENT, "shapes differ", upload_after_good_ones(pair));
  pair.from.shape = empty;
  const gov_range_copy nothing = {0, 0, 0};
  gov_batch batch = batch_of(GOV_DIRECTION_DOWNLOAD, &nothing, 1);
  batch.tensors = &pair;
  batch.tensor_count = 1;
  gov_completion completion = 1;
  CHECK(gov_stream_native(stream) != 0);
  const uint64_t before = running_on(FAKE) ? fake()->calls(NULL) : 0;
  close_gate(stream);
  const uint64_t gated = running_on(FAKE) ? fake()->calls(NULL) : 1;
  OK(gov_stream_transfer(stream, &batch, &error));
  OK(gov_stream_transfer_async(stream, &batch, &completion, &error));
  EQUAL(completion, 0);
  CHECK(gate_is_shut());
  CHECK(!running_on(FAKE) || (gated > before && fake()->calls(NULL) == gated));
}

TEST(ANYWHERE, a_malformed_batch_is_refused) {
  set_buffers();
  gov_batch batch = batch_of(0, NULL, 0);
  REFUSED(INVALID_ARGUMENT, "`batch` is null", gov_stream_transfer(stream, NULL, &error));
  REFUSED(INVALID_ARGUMENT, "direction", gov_stream_transfer(stream, &batch, &error));
  batch = batch_of(GOV_DIRECTION_UPLOAD, NULL, 1);
  REFUSED(INVALID_ARGUMENT, "`batch->ranges` is null", gov_stream_transfer(stream, &batch, &error));
  batch.range_count = UINT64_MAX;
  REFUSED(INVALID_ARGUMENT, "count", gov_stream_transfer(stream, &batch, &error));
  batch.path = 4;
  REFUSED(INVALID_ARGUMENT, "path", gov_stream_transfer(stream, &batch, &error));
  batch.flags = 2;
  REFUSED(INVALID_ARGUMENT, "flags", gov_stream_transfer(stream, &batch, &error));
}

TEST(HOST, the_bytes_of_a_shape_are_checked) {
  const int64_t shape[] = {3, 5, 0, -1}, huge[] = {1LL << 32, 1LL << 32};
  const gov_dtype two_nibbles = {17, 4, 2};
  uint64_t bytes = 0;
  OK(gov_shape_bytes(shape, 2, &f32, &bytes, &error));
  EQUAL(bytes, 60);
  OK(gov_shape_bytes(shape, 2, &two_nibbles, &bytes, &error));
  EQUAL(bytes, 15);
  OK(gov_shape_bytes(shape, 3, &f32, &bytes, &error));
  EQUAL(bytes, 0);
  OK(gov_shape_bytes(NULL, 0, &f32, &bytes, &error));
  REFUSED(INVALID_ARGUMENT, "dimension 3", gov_shape_bytes(shape, 4, &f32, &bytes, &error));
  REFUSED(INVALID_ARGUMENT, "overflows", gov_shape_bytes(huge, 2, &f32, &bytes, &error));
  EQUAL(bytes, 4);
}
