#include "churn.h"

struct churn churn_in_c = {.random = 1};
static struct churn *const c = &churn_in_c;

static uint64_t next(void) {
  c->random = c->random * 6364136223846793005ULL + 1442695040888963407ULL;
  return c->random >> 32;
}

static gov_status fill(gov_buffer *slot, uint64_t random) {
  return gov_provider_allocate(c->provider, 64 + random / 64 % 4033, 256, c->stream, 0, slot,
                               &c->error);
}

const char *churn_begin(uint32_t device_kind, uint32_t device_ordinal) {
  const gov_provider_options options = {sizeof options, .device = {device_kind, device_ordinal}};
  if (gov_provider_create(&options, &c->provider, &c->error) ||
      gov_stream_create(c->provider, GOV_STREAM_NO_CAPTURE, &c->stream, &c->error))
    return c->error.message;
  gov_stream_native(c->stream);
  for (int i = 0; i < 64; ++i)
    if (fill(&c->slots[i], next()))
      return c->error.message;
  return NULL;
}

const char *churn_run(uint64_t pairs) {
  for (; pairs != 0; --pairs) {
    const uint64_t random = next();
    gov_buffer *slot = &c->slots[random % 64];
    if (gov_provider_deallocate(c->provider, slot, c->stream, &c->error) || fill(slot, random))
      return c->error.message;
  }
  return NULL;
}
