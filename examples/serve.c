/* A serving loop under one limit. It has weights; sessions whose KV caches grow in place and share
 * one system prompt; and a workspace for each step, a part of which a library holds. When memory is
 * short, gov asks for some back, and the session that has waited longest is evicted, to be
 * recomputed when its turn comes. Fills stand in for the kernels. Pass "host" to run with no GPU.
 */
#include <gov/gov.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MiB ((uint64_t)1 << 20)
#define LIMIT (160 * MiB)
#define PROMPT_BYTES (8 * MiB)
#define TURN_BYTES (3 * MiB / 2) /* what one turn adds to a cache */

enum { sessions = 12, turns = 120 };

static gov_error error;
static gov_provider *provider;
static gov_stream *stream;
static gov_region *prompt;
static gov_tag kv_tag, workspace_tag;
static int evictions;

static struct session {
  gov_region *cache; /* null while it is evicted */
  int turns;
  int last_served;
  int running;
} table[sessions];

static void check(gov_status status) {
  if (status != GOV_OK) {
    (void)fprintf(stderr, "%s\n", error.message);
    exit(1);
  }
}

static gov_buffer bytes_of(gov_region *region) {
  gov_region_info info = {.struct_size = sizeof info};
  check(gov_region_describe(region, &info, &error));
  return info.buffer;
}

static gov_region *make_cache(gov_region *prefix) {
  const gov_region_options options = {
      .struct_size = sizeof options, .capacity_bytes = 1024 * MiB, .prefix = prefix, .tag = kv_tag};
  gov_region *region = NULL;
  check(gov_region_create(provider, &options, &region, &error));
  return region;
}

/* Grows a cache, and computes the new part. */
static void extend(gov_region *cache, uint64_t bytes, uint8_t value) {
  const uint64_t had = bytes_of(cache).bytes;
  check(gov_region_resize(cache, bytes, stream, NULL, NULL, &error));
  const gov_buffer buffer = bytes_of(cache);
  check(gov_stream_fill(stream, &buffer, had, value, bytes - had, &error));
}

/* gov calls this again for as long as it gives something and the claim is still short. */
static uint64_t evict(void *context, uint64_t wanted) {
  (void)context;
  (void)wanted;
  struct session *oldest = NULL;
  for (struct session *each = table; each < table + sessions; ++each)
    if (each->cache && !each->running && (!oldest || each->last_served < oldest->last_served))
      oldest = each;
  if (!oldest)
    return 0;
  const uint64_t given = bytes_of(oldest->cache).bytes - PROMPT_BYTES;
  gov_region_release(oldest->cache); /* its pages go once the stream is done with them */
  oldest->cache = NULL;
  ++evictions;
  return given;
}

/* Whether the cache has the prompt, and then nothing but its own session's work. */
static int is_intact(gov_region *cache, uint8_t value) {
  const gov_buffer buffer = bytes_of(cache);
  const uint64_t offsets[] = {PROMPT_BYTES - 1, PROMPT_BYTES, buffer.bytes - 1};
  uint8_t seen[3];
  for (int i = 0; i < 3; ++i)
    check(gov_stream_download(stream, &seen[i], &buffer, offsets[i], 1, &error));
  check(gov_stream_synchronize(stream, &error));
  return seen[0] == 'p' && seen[1] == value && seen[2] == value;
}

static int serve(int index, int now) {
  struct session *session = &table[index];
  session->running = 1;
  session->last_served = now;
  if (!session->cache)
    session->cache = make_cache(prompt);
  extend(session->cache, PROMPT_BYTES + ++session->turns * TURN_BYTES, (uint8_t)index);

  gov_buffer workspace;
  gov_lease *library = NULL;
  check(gov_lease_take(gov_provider_budget(provider), 4 * MiB, NULL, &library, NULL, &error));
  check(gov_provider_allocate_zeroed(provider, 2 + session->turns / 4, MiB, 256, stream,
                                     workspace_tag, &workspace, &error));
  check(gov_provider_deallocate(provider, &workspace, stream, &error));
  const int intact = is_intact(session->cache, (uint8_t)index);
  gov_lease_release(library);
  session->running = 0;
  return intact;
}

int main(int argc, char **argv) {
  gov_provider_options options = {
      .struct_size = sizeof options, .limit_bytes = LIMIT, .name = "server"};
  options.device.kind = argc > 1 && !strcmp(argv[1], "host") ? GOV_DEVICE_HOST : GOV_DEVICE_CUDA;
  check(gov_provider_create(&options, &provider, &error));
  stream = gov_provider_compute_stream(provider);
  gov_tag weights_tag = 0;
  check(gov_tag_intern("weights", &weights_tag, &error));
  check(gov_tag_intern("kv cache", &kv_tag, &error));
  check(gov_tag_intern("workspace", &workspace_tag, &error));
  gov_reclaimer *reclaimer = NULL;
  check(gov_reclaimer_add(gov_provider_budget(provider), "sessions", 0, evict, NULL, &reclaimer,
                          &error));

  gov_buffer weights;
  check(
      gov_provider_allocate_zeroed(provider, 48, MiB, 256, stream, weights_tag, &weights, &error));
  prompt = make_cache(NULL);
  extend(prompt, PROMPT_BYTES, 'p');

  int intact = 0;
  for (unsigned now = 0, random = 1; now < turns; ++now) {
    random = random * 1664525U + 1013904223U;
    intact += serve((int)((random >> 8) % sessions), (int)now);
  }

  gov_budget_stats books = {.struct_size = sizeof books};
  check(gov_budget_read_stats(gov_provider_budget(provider), &books, &error));
  printf("%d of %d turns had their cache intact, %s eviction, %s the limit\n", intact, turns,
         evictions > 0 ? "with" : "without", books.peak_used_bytes <= LIMIT ? "within" : "past");
  printf("%d evictions; at most %.0f of %.0f MiB\n", evictions, (double)books.peak_used_bytes / MiB,
         (double)LIMIT / MiB);

  check(gov_reclaimer_remove(reclaimer, &error));
  for (int i = 0; i < sessions; ++i)
    gov_region_release(table[i].cache);
  gov_region_release(prompt);
  check(gov_provider_deallocate(provider, &weights, stream, &error));
  gov_provider_release(provider);
  return intact != turns;
}
