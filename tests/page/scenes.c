/* Has the library write a trace and a refusal's report on the host device:
 *   page-scenes SCENE SETTINGS [NAME]
 * NAME names the provider, its budget, a tag and a reclaimer. */
#include <gov/gov.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MiB ((size_t)1 << 20)

static gov_error error;
static gov_budget *budget;
static gov_provider *provider;
static gov_stream *compute, *copy;

static void must(gov_status status) {
  if (status == GOV_OK)
    return;
  fprintf(stderr, "%s\n", error.message);
  exit(1);
}

static gov_status try_take(size_t bytes, gov_stream *stream, const char *name, gov_buffer *out) {
  gov_tag tag = 0;
  must(gov_tag_intern(name, &tag, &error));
  return gov_provider_allocate(provider, bytes, 256, stream, tag, out, &error);
}

static gov_buffer take(size_t bytes, gov_stream *stream, const char *name) {
  gov_buffer buffer;
  must(try_take(bytes, stream, name, &buffer));
  return buffer;
}

static void give(gov_buffer buffer, gov_stream *stream) {
  must(gov_provider_deallocate(provider, &buffer, stream, &error));
}

static uint64_t give_nothing(void *context, uint64_t wanted_bytes) {
  (void)context;
  (void)wanted_bytes;
  return 0;
}

/* Requests of varying length, each of which leaves a cache behind, until one is refused. */
static void serve(const char *name) {
  static gov_reclaimer *reclaimer;
  must(gov_reclaimer_add(budget, name, 0, give_nothing, NULL, &reclaimer, &error));
  for (int layer = 0; layer < 8; ++layer)
    take(40 * MiB, copy, "weights");
  for (size_t request = 0; request < 100; ++request) {
    const size_t length = 3 + request * request * 5 % 11;
    const gov_buffer input = take(length * MiB, copy, "inputs");
    gov_buffer layers[3], cache;
    for (size_t i = 0; i < 3; ++i)
      if (try_take(length * (4 + i) * MiB + 4096, compute, "activations", &layers[i]) != GOV_OK)
        return;
    if (try_take(length * 2 * MiB, compute, name, &cache) != GOV_OK)
      return;
    for (size_t i = 0; i < 3; ++i)
      give(layers[i], compute);
    give(input, copy);
    must(gov_provider_wait_idle(provider, GOV_FOREVER, &error));
  }
}

/* Fills the limit with small blocks, frees every other one, and asks for a large one. */
static void strand(const char *name) {
  enum { count = 256 };
  gov_buffer blocks[count];
  must(gov_provider_set_limit(provider, 64 * MiB, &error));
  for (int i = 0; i < count; ++i)
    blocks[i] = take(MiB / 4, compute, name);
  for (int i = 0; i < count; i += 2)
    give(blocks[i], compute);
  try_take(8 * MiB, compute, name, &blocks[0]);
}

static void lease(const char *name) {
  static gov_lease *held;
  gov_buffer buffer;
  must(gov_lease_record(budget, 1000 * MiB, &held, &error));
  try_take(100 * MiB, NULL, name, &buffer);
}

int main(int argc, char **argv) {
  if (argc < 3)
    return 2;
  const char *name = argc > 3 ? argv[3] : NULL;
  const gov_budget_options shared = {.struct_size = sizeof shared,
                                     .tier = GOV_TIER_DEVICE,
                                     .name = name ? name : "server",
                                     .limit_bytes = 1024 * MiB};
  must(gov_budget_create(&shared, &budget, &error));
  const gov_provider_options options = {.struct_size = sizeof options,
                                        .device = {GOV_DEVICE_HOST, 0},
                                        .budget = budget,
                                        .name = name ? name : "model"};
  must(gov_provider_create(&options, &provider, &error));
  must(gov_provider_configure(provider, argv[2], &error));
  compute = gov_provider_compute_stream(provider);
  copy = gov_provider_copy_stream(provider);
  if (strcmp(argv[1], "serve") == 0)
    serve(name ? name : "kv cache");
  else if (strcmp(argv[1], "strand") == 0)
    strand("blocks");
  else
    lease("workspace");
  return 0;
}
