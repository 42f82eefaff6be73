#include "scene.h"

#include <stdio.h>
#include <unistd.h>

static void release_budget(void *budget) { gov_budget_release(budget); }
static void release_lease(void *lease) { gov_lease_release(lease); }
static void release_region(void *region) { gov_region_release(region); }
static void remove_reclaimer(void *reclaimer) { OK(gov_reclaimer_remove(reclaimer, &error)); }

gov_budget *make_budget(const char *name, gov_budget *parent, uint64_t limit, uint64_t floor) {
  const gov_budget_options options = {.struct_size = sizeof options,
                                      .name = name,
                                      .parent = parent,
                                      .limit_bytes = limit,
                                      .floor_bytes = floor};
  gov_budget *budget = NULL;
  OK(gov_budget_create(&options, &budget, &error));
  after_test(release_budget, budget);
  return budget;
}

gov_provider *make_provider_under(gov_budget *budget) {
  return make_provider_with((gov_provider_options){.device = test_device(), .budget = budget});
}

gov_budget_stats budget_stats(const gov_budget *budget) {
  gov_budget_stats out = {.struct_size = sizeof out};
  OK(gov_budget_read_stats(budget, &out, &error));
  return out;
}

uint64_t used(const gov_budget *budget) { return budget_stats(budget).used_bytes; }

gov_lease *take_lease(gov_budget *budget, uint64_t bytes) {
  gov_lease *lease = NULL;
  OK(gov_lease_take(budget, bytes, NULL, &lease, NULL, &error));
  after_test(release_lease, lease);
  return lease;
}

gov_status try_lease(gov_budget *budget, uint64_t bytes, uint32_t flags) {
  const gov_claim_options options = {sizeof options, flags, 0};
  gov_lease *lease = NULL;
  const gov_status status = gov_lease_take(budget, bytes, &options, &lease, NULL, &error);
  gov_lease_release(lease);
  return status;
}

gov_reclaimer *add_reclaimer(gov_budget *budget, const char *name, int32_t priority,
                             gov_reclaim_function function, void *context) {
  gov_reclaimer *reclaimer = NULL;
  OK(gov_reclaimer_add(budget, name, priority, function, context, &reclaimer, &error));
  after_test(remove_reclaimer, reclaimer);
  return reclaimer;
}

gov_region *make_region(gov_provider *provider, gov_region_options options) {
  options.struct_size = sizeof options;
  gov_region *region = NULL;
  OK(gov_region_create(provider, &options, &region, &error));
  after_test(release_region, region);
  return region;
}

void drop_region(gov_region *region) {
  cancel_after_test(region);
  gov_region_release(region);
}

gov_region_info region_info(gov_region *region) {
  gov_region_info out = {.struct_size = sizeof out};
  OK(gov_region_describe(region, &out, &error));
  return out;
}

gov_buffer resize(gov_region *region, uint64_t bytes, gov_stream *stream) {
  OK(gov_region_resize(region, bytes, stream, NULL, NULL, &error));
  return region_info(region).buffer;
}

gov_buffer hold(gov_provider *provider, uint64_t bytes, gov_stream *stream, const char *tag) {
  gov_tag number = 0;
  gov_buffer buffer;
  if (tag)
    OK(gov_tag_intern(tag, &number, &error));
  OK(gov_provider_allocate(provider, bytes, 256, stream, number, &buffer, &error));
  return free_after_test(buffer);
}

void fill(gov_stream *stream, gov_buffer buffer, uint64_t offset, uint64_t bytes, uint8_t value) {
  OK(gov_stream_fill(stream, &buffer, offset, value, bytes, &error));
}

uint8_t byte_at(gov_stream *stream, gov_buffer buffer, uint64_t offset) {
  uint8_t value = 0;
  OK(gov_stream_download(stream, &value, &buffer, offset, 1, &error));
  synchronize(stream);
  return value;
}

static void remove_scratch(void *path) {
  unlink(path);
  *strrchr(path, '/') = '\0';
  EQUAL(rmdir(path), 0);
  free(path);
}

const char *scratch_path(const char *name) {
  char folder[] = "/tmp/gov-test-XXXXXX";
  char *path = NULL;
  CHECK(mkdtemp(folder) != NULL && asprintf(&path, "%s/%s", folder, name) > 0);
  after_test(remove_scratch, path);
  return path;
}

const char *read_text(const char *path) {
  static char text[1 << 20];
  FILE *file = fopen(path, "r");
  CHECK(file != NULL);
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  (void)fclose(file);
  return text;
}

void configure(gov_provider *provider, const char *key, const char *value) {
  char text[512];
  (void)snprintf(text, sizeof text, "%s=%s", key, value);
  OK(gov_provider_configure(provider, text, &error));
}

uint64_t device_free_bytes(void) {
  size_t free_bytes = 0, total = 0;
  push_context(0);
  CU(MemGetInfo(&free_bytes, &total));
  pop_context();
  return free_bytes;
}
