/* Pages in several places: a prefix, another process, a peer device. */
#include "scene.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

TEST(ANYWHERE, a_prefix_is_mapped_into_many_regions_and_charged_once) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  gov_region *prompt = make_region(provider, (gov_region_options){.capacity_bytes = GiB}),
             *users[3];
  fill(stream, resize(prompt, 2 * PAGE, stream), 0, 2 * PAGE, 9);
  for (size_t i = 0; i < COUNT(users); ++i) {
    users[i] = make_region(provider, (gov_region_options){.capacity_bytes = GiB, .prefix = prompt});
    fill(stream, resize(users[i], 3 * PAGE, stream), 2 * PAGE, PAGE, i);
  }
  CHECK(stats(provider).committed_bytes == 5 * PAGE && stats(provider).live_bytes == 5 * PAGE);
  REFUSED(BUSY, "prefix", gov_region_resize(prompt, PAGE, stream, NULL, NULL, &error));
  drop_region(prompt);
  wait_idle(provider);
  for (size_t i = 0; i < COUNT(users); ++i) {
    const gov_buffer buffer = region_info(users[i]).buffer;
    CHECK(byte_at(stream, buffer, 2 * PAGE - 1) == 9 && byte_at(stream, buffer, 2 * PAGE) == i);
    EQUAL(stats(provider).committed_bytes, (5 - i) * PAGE);
    drop_region(users[i]);
    wait_idle(provider);
  }
  EQUAL(stats(provider).committed_bytes, 0);
}

static unsigned long long access_of(int ordinal, gov_address address) {
  const CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal};
  unsigned long long flags = 0;
  CU(MemGetAccess(&flags, &location, address));
  return flags;
}

TEST(ANYWHERE, a_prefix_is_read_only_and_whole_pages) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  gov_region *prompt = make_region(provider, (gov_region_options){.capacity_bytes = GiB}),
             *refused = NULL;
  resize(prompt, PAGE + 1, NULL);
  gov_region_options options = {
      .struct_size = sizeof options, .capacity_bytes = GiB, .prefix = prompt};
  REFUSED(INVALID_ARGUMENT, "whole pages", gov_region_create(provider, &options, &refused, &error));
  REFUSED(INVALID_ARGUMENT, "same provider",
          gov_region_create(make_provider(0), &options, &refused, &error));
  options.prefix_bytes = PAGE;
  gov_region *user = make_region(provider, options);
  const gov_buffer buffer = resize(user, 2 * PAGE, NULL);
  const gov_range_copy copy = {buffer.address + PAGE - 1, buffer.address + PAGE + 8, 2};
  const gov_batch batch = {.struct_size = sizeof batch,
                           .direction = GOV_DIRECTION_WITHIN,
                           .ranges = &copy,
                           .range_count = 1};
  REFUSED(INVALID_ARGUMENT, "read-only", gov_stream_fill(stream, &buffer, PAGE - 1, 0, 2, &error));
  REFUSED(INVALID_ARGUMENT, "read-only", gov_stream_transfer(stream, &batch, &error));
  REFUSED(INVALID_ARGUMENT, "read-only",
          gov_stream_download(stream, (void *)buffer.address, &buffer, PAGE, 1, &error));
  REFUSED(INVALID_ARGUMENT, "bounds", gov_region_resize(user, PAGE - 1, NULL, NULL, NULL, &error));
  for (int woken = 0; woken < 2 && running_on(DRIVER); ++woken) {
    EQUAL(access_of(0, buffer.address), CU_MEM_ACCESS_FLAGS_PROT_READ);
    EQUAL(access_of(0, buffer.address + PAGE), CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    OK(gov_provider_sleep(provider, NULL, NULL, &error));
    OK(gov_provider_wake(provider, NULL, NULL, &error));
  }
}

enum { inherited = 100 };

/* The other process of the next test; it has no device of its own to run on. */
TEST(ALONE, importer) {
  gov_provider *provider = make_provider(PAGE);
  gov_stream *stream = make_stream(provider, 0);
  gov_region *region = NULL;
  OK(gov_region_import(provider, inherited, NULL, &region, &error));
  const gov_buffer buffer = region_info(region).buffer;
  CHECK(buffer.bytes == 2 * PAGE + 5 && holds(stream, buffer, 7));
  fill(stream, buffer, 0, buffer.bytes, 8);
  synchronize(stream);
  CHECK(stats(provider).committed_bytes == 0 && stats(provider).live_bytes == 0);
  gov_region_release(region);
}

TEST(ANYWHERE, an_exported_region_is_imported_by_another_process_and_again_by_this_one) {
  gov_provider *provider = make_provider(0);
  gov_stream *stream = make_stream(provider, 0);
  gov_region *region = make_region(
      provider, (gov_region_options){.flags = GOV_REGION_EXPORTABLE, .capacity_bytes = 64 * MiB});
  const gov_buffer buffer = resize(region, 2 * PAGE + 5, stream);
  int32_t descriptor = -1;
  fill(stream, buffer, 0, buffer.bytes, 7);
  synchronize(stream);
  OK(gov_region_export(region, &descriptor, &error));

  posix_spawn_file_actions_t actions;
  char *arguments[] = {"test", "--alone", "importer", NULL};
  pid_t child = 0;
  int status = -1;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, descriptor, inherited);
  EQUAL(posix_spawn(&child, "/proc/self/exe", &actions, NULL, arguments, environ), 0);
  posix_spawn_file_actions_destroy(&actions);
  waitpid(child, &status, 0);
  CHECK(status == 0 && holds(stream, buffer, 8));

  drop_region(region);
  wait_idle(provider);
  const gov_region_options options = {.struct_size = sizeof options, .flags = GOV_REGION_READ_ONLY};
  OK(gov_region_import(provider, descriptor, &options, &region, &error));
  close(descriptor);
  const gov_buffer again = region_info(region).buffer;
  CHECK(holds(stream, again, 8));
  REFUSED(INVALID_ARGUMENT, "read-only", gov_stream_fill(stream, &again, 0, 0, 1, &error));
  REFUSED(INVALID_ARGUMENT, "bounds", gov_region_resize(region, 0, NULL, NULL, NULL, &error));
  gov_region_release(region);
}

TEST(ANYWHERE, only_an_exportable_region_is_exported_and_only_an_export_imported) {
  gov_provider *provider = make_provider(0);
  gov_region_options options = {.struct_size = sizeof options, .capacity_bytes = GiB};
  gov_region *refused = NULL;
  int32_t descriptor = -1;
  REFUSED(INVALID_ARGUMENT, "EXPORTABLE",
          gov_region_export(make_region(provider, options), &descriptor, &error));
  REFUSED(INVALID_ARGUMENT, "gov_region_export",
          gov_region_import(provider, -1, NULL, &refused, &error));
  descriptor = open("/dev/null", O_RDONLY);
  REFUSED(INVALID_ARGUMENT, "gov_region_export",
          gov_region_import(provider, descriptor, NULL, &refused, &error));
  close(descriptor);
  options.flags = GOV_REGION_EXPORTABLE;
  EQUAL(region_info(make_region(provider, options)).page_bytes, 3 * PAGE);
  options.page_bytes = PAGE;
  REFUSED(INVALID_ARGUMENT, "at least", gov_region_create(provider, &options, &refused, &error));
}

TEST(FAKE, a_peer_reaches_old_and_new_memory_after_growth_and_sleep) {
  gov_provider *provider = make_provider(0);
  gov_region *region = make_region(provider, (gov_region_options){.capacity_bytes = GiB});
  const gov_device peer = {GOV_DEVICE_CUDA, 1}, host = {GOV_DEVICE_HOST, 0};
  gov_address addresses[4] = {hold(provider, 100, NULL, NULL).address,
                              resize(region, PAGE, NULL).address};
  fake()->settings->has_peer_access = 0;
  const gov_status refusal = gov_provider_grant_access(provider, &peer, &error);
  fake()->settings->has_peer_access = 1;
  REFUSED(UNSUPPORTED, "CUDA device 1 cannot reach", refusal);
  REFUSED(UNSUPPORTED, "host device", gov_provider_grant_access(provider, &host, &error));
  EQUAL(access_of(1, addresses[0]), CU_MEM_ACCESS_FLAGS_PROT_NONE);
  OK(gov_provider_grant_access(provider, &peer, &error));
  addresses[2] = hold(provider, 8 * MiB, NULL, NULL).address;
  addresses[3] = resize(region, 2 * PAGE, NULL).address + PAGE;
  for (int woken = 0; woken < 2; ++woken) {
    for (size_t i = 0; i < COUNT(addresses); ++i)
      EQUAL(access_of(1, addresses[i]), CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    OK(gov_provider_sleep(provider, NULL, NULL, &error));
    OK(gov_provider_wake(provider, NULL, NULL, &error));
  }
}
