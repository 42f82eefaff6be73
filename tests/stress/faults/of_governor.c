/* Scenarios of budgets, regions, sleep, settings and reports. */
#include "scene.h"

#include <stdio.h>

static uint64_t return_lease(void *scene, uint64_t wanted) {
  gov_lease *lease = ((struct scene *)scene)->leases[1];
  return gov_lease_shrink(lease, wanted, NULL) == GOV_OK ? wanted : 0;
}

SCENARIO(HOST | FAKE, budgets_are_made_and_leased) {
  const gov_budget_options *share =
      SIZED(gov_budget_options, .limit_share = 0.5, .device = test_device());
  STEP(gov_budget_create(share, &s->root, &error));
  const gov_budget_options *floor = SIZED(gov_budget_options, .parent = s->root, .floor_bytes = KiB,
                                          .name = "a name too long for a short string");
  STEP(gov_budget_create(floor, &s->child, &error));
  STEP_VOID(gov_budget_retain(s->child));
  gov_budget_release(s->child);
  STEP_TRUE(gov_budget_name(s->child)[0] == 'a');
  STEP(gov_budget_set_limit(s->root, 4 * KiB, &error));
  STEP(gov_lease_take(s->child, 2 * KiB, NULL, &s->leases[0], NULL, &error));
  STEP(gov_lease_record(s->root, KiB, &s->leases[1], &error));
  STEP(gov_lease_grow(s->leases[0], KiB, NULL, NULL, &error));
  STEP_REFUSED(OVER_BUDGET, gov_lease_grow(s->leases[0], KiB, NULL, NULL, &error));
  STEP(gov_lease_shrink(s->leases[0], KiB, &error));
  STEP_TRUE(gov_lease_bytes(s->leases[0]) == 2 * KiB);
  STEP(gov_budget_read_stats(s->root, SIZED(gov_budget_stats, .tier = 0), &error));
  STEP(gov_reclaimer_add(s->root, floor->name, 0, return_lease, s, &s->reclaimer, &error));
  STEP(gov_lease_grow(s->leases[0], 2 * KiB, NULL, NULL, &error));
  STEP(gov_reclaimer_remove(s->reclaimer, &error));
  s->reclaimer = NULL;
  STEP_VOID(gov_lease_retain(s->leases[0]));
  gov_lease_release(s->leases[0]);
  STEP_DROP(gov_lease_release, s->leases[0]);
  STEP_DROP(gov_budget_release, s->child);
}

SCENARIO(HOST | FAKE, a_claim_trims_a_sibling) {
  stage_provider(s, 4 * MiB, 0);
  OK(gov_provider_create(SIZED(gov_provider_options, .device = test_device(), .budget = s->root),
                         &s->sibling, &error));
  deallocate(s->sibling, allocate(s->sibling, 2 * MiB, NULL), NULL);
  STEP_TRUE(gov_provider_budget(s->sibling) != NULL);
  STEP_OR(OVER_BUDGET, gov_lease_take(s->root, 3 * MiB, NULL, &s->leases[0], NULL, &error));
}

static void ignore_notice(void *context, gov_address address, uint64_t bytes) {
  (void)context;
  (void)address;
  (void)bytes;
}

static gov_buffer start_of(gov_region *region) {
  gov_region_info info = {.struct_size = sizeof info};
  OK(gov_region_describe(region, &info, &error));
  return info.buffer;
}

SCENARIO(HOST | FAKE, regions_grow_share_and_shrink) {
  stage_provider(s, 0, 1);
  gov_stream *stream = s->streams[0];
  gov_region_options *options =
      SIZED(gov_region_options, .capacity_bytes = 8 * MiB, .notice = ignore_notice,
            .release_context = give_back, .context = s);
  STEP_LEND(gov_region_create(s->provider, options, &s->regions[0], &error));
  STEP(gov_region_resize(s->regions[0], 4 * MiB, stream, NULL, NULL, &error));
  mark_start(stream, start_of(s->regions[0]));
  options->prefix = s->regions[0];
  options->prefix_bytes = 2 * MiB;
  STEP_LEND(gov_region_create(s->provider, options, &s->regions[1], &error));
  STEP(gov_region_resize(s->regions[0], 2 * MiB, stream, NULL, NULL, &error));
  STEP(gov_region_resize(s->regions[0], 3 * MiB, NULL, NULL, NULL, &error));
  STEP(gov_region_describe(s->regions[0], SIZED(gov_region_info, .reserved = 0), &error));
  STEP_VOID(gov_region_retain(s->regions[0]));
  gov_region_release(s->regions[0]);
  STEP_DROP(gov_region_release, s->regions[0]);
  STEP(gov_provider_wait_idle(s->provider, GOV_FOREVER, &error));
  CHECK(is_marked(stream, start_of(s->regions[1])));
}

SCENARIO(HOST | FAKE, a_region_is_exported_and_imported) {
  stage_provider(s, 0, 1);
  OK(gov_region_create(
      s->provider,
      SIZED(gov_region_options, .flags = GOV_REGION_EXPORTABLE, .capacity_bytes = 4 * MiB),
      &s->regions[0], &error));
  STEP(gov_region_resize(s->regions[0], 4 * MiB, NULL, NULL, NULL, &error));
  mark_start(s->streams[0], start_of(s->regions[0]));
  STEP(gov_region_export(s->regions[0], &s->descriptor, &error));
  STEP(gov_region_import(s->provider, s->descriptor, NULL, &s->regions[1], &error));
  CHECK(is_marked(s->streams[0], start_of(s->regions[1])));
}

SCENARIO(HOST | FAKE, a_provider_sleeps_and_wakes) {
  const gov_tag kept = 0;
  stage_provider(s, 0, 0);
  stage_pinned(s);
  gov_stream *stream = gov_provider_copy_stream(s->provider);
  /* So that freeing the saved contents calls the driver. */
  CHECK(gov_stream_native(gov_provider_copy_stream(s->pinned)) != 0);
  s->buffers[0] = allocate(s->provider, 64, stream);
  mark_start(stream, s->buffers[0]);
  OK(gov_region_create(s->provider, SIZED(gov_region_options, .capacity_bytes = MiB, .tag = 1),
                       &s->regions[0], &error));
  OK(gov_region_resize(s->regions[0], MiB, NULL, NULL, NULL, &error));
  const gov_sleep_options *options =
      SIZED(gov_sleep_options, .flags = GOV_SLEEP_DISCARD, .keep_tags = &kept, .keep_tag_count = 1,
            .pinned = s->pinned, .timeout_ns = GOV_FOREVER);
  STEP(gov_provider_sleep(s->provider, options, NULL, &error));
  STEP_TRUE(gov_provider_is_asleep(s->provider) == 1);
  STEP(gov_provider_wake(s->provider, NULL, NULL, &error));
  CHECK(is_marked(stream, s->buffers[0]));
  mark_start(stream, start_of(s->regions[0]));
}

/* A file with no name, which goes with the process. */
static int scratch_file(FILE **file) {
  *file = *file ? *file : tmpfile();
  CHECK(*file != NULL);
  return fileno(*file);
}

SCENARIO(HOST | FAKE, a_refusal_is_logged_and_reported) {
  static FILE *trace, *report;
  char settings[128];
  (void)snprintf(settings, sizeof settings,
                 "limit=50%%, trace=/proc/self/fd/%d, oom_report=/proc/self/fd/%d",
                 scratch_file(&trace), scratch_file(&report));
  stage_provider(s, 2 * MiB, 1);
  STEP(gov_provider_configure(s->provider, settings, &error));
  STEP(gov_provider_settings(s->provider, &s->text, &error));
  STEP_DROP(gov_text_free, s->text);
  STEP(gov_provider_allocate(s->provider, MiB, 1, s->streams[0], 1, &s->buffers[0], &error));
  STEP_REFUSED(OVER_BUDGET,
               gov_provider_allocate(s->provider, 2 * MiB, 1, NULL, 0, &s->buffers[1], &error));
  STEP(gov_provider_report(s->provider, GOV_REPORT_LAST_REFUSAL, &s->text, &error));
  STEP_DROP(gov_text_free, s->text);
  STEP(gov_provider_report(s->provider, GOV_REPORT_NOW, &s->text, &error));
  STEP(gov_provider_configure(s->provider, "trace=none", &error));
}
