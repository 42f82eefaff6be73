/* Scenarios of what happens once in a process. */
#include "scene.h"

SCENARIO(HOST | FAKE | FRESH, gov_is_called_for_the_first_time) {
  const gov_device device = test_device();
  uint32_t count = 0;
  gov_tag tag = 0;
  STEP_TRUE(gov_abi_version() == GOV_ABI_VERSION);
  STEP_TRUE(gov_status_name(GOV_OK) != NULL);
  STEP(gov_tag_intern("a name too long for a short string", &tag, &error));
  STEP_TRUE(gov_tag_name(tag) != NULL);
  STEP(gov_device_count(device.kind, &count, &error));
  STEP(gov_device_describe(&device, SIZED(gov_device_info, .capabilities = 0), &error));
  setenv("GOV_CONFIG", "limit=10%", 1);
  STEP(gov_provider_global(&device, &s->provider, &error));
  STEP(gov_provider_allocate(s->provider, 64, 1, NULL, tag, &s->buffers[0], &error));
  /* The provider never ends and keeps its last refusal, so every run must leave it one. */
  REFUSED(OVER_BUDGET, "limit", try_allocate(s->provider, 1024 * GiB, NULL, &s->buffers[1]));
}

SCENARIO(HOST | FAKE | FRESH, a_provider_is_installed_for_the_process) {
  OK(gov_provider_create(SIZED(gov_provider_options, .device = test_device()), &s->provider,
                         &error));
  STEP(gov_provider_install_global(s->provider, &error));
}

SCENARIO(FAKE | FRESH, the_first_pinned_provider_is_made) {
  const gov_provider_options *options =
      SIZED(gov_provider_options, .flags = GOV_PROVIDER_PINNED, .device = test_device());
  stage_provider(s, 0, 0);
  STEP(gov_provider_create(options, &s->pinned, &error));
}

SCENARIO(FAKE | FRESH, an_old_driver_registers_pinned_memory) {
  fake()->settings->version = 12000;
  stage_pinned(s);
  STEP(gov_provider_allocate(s->pinned, 64, 1, NULL, 0, &s->buffers[0], &error));
  deallocate(s->pinned, s->buffers[0], NULL);
  STEP(gov_provider_trim(s->pinned, 0, NULL, &error));
}

/* The least that goes through the staging slots. */
SCENARIO(FAKE | FRESH, pageable_memory_is_staged) {
  static uint8_t pageable[4 * MiB];
  stage_provider(s, 0, 1);
  stage_pinned(s);
  s->buffers[0] = allocate(s->provider, sizeof pageable, NULL);
  const gov_range_copy copy = {s->buffers[0].address, (uintptr_t)pageable, sizeof pageable};
  const gov_batch *batch =
      SIZED(gov_batch, .flags = GOV_BATCH_PAGEABLE, .direction = GOV_DIRECTION_UPLOAD,
            .ranges = &copy, .range_count = 1);
  STEP(gov_stream_transfer(s->streams[0], batch, &error));
}
