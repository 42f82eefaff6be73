/* A provider's reclaimer, which frees the model's own buffers in the middle of a claim. */
#include "model.h"

#include <inttypes.h>

/* It soon stops giving, so that claims are still refused. */
enum { most_evictions_in_a_claim = 2 };

/* Idle bytes on the pages of pending frees come back with those, unless a live buffer is there too.
 * Only by waiting can gov learn which, so a claim that cannot wait may ask for that many. */
static uint64_t bytes_in_doubt(const struct claim *claim) {
  uint64_t idle = 0;
  for (unsigned place = 0; place < PLACES && !claim->is_patient; ++place) {
    gov_stats stats = {.struct_size = sizeof stats};
    if (model.held[place]->pinned == claim->owner->pinned &&
        gov_provider_stats(model.held[place]->provider, &stats, NULL) == GOV_OK)
      idle += stats.idle_bytes;
  }
  return idle;
}

static const char *why_not_to_ask(const struct claim *claim, uint64_t wanted) {
  if (!claim->may_reclaim)
    return "in a capture, or by a claim that forbids it";
  if (claim->is_covered && wanted > bytes_in_doubt(claim))
    return "for what pending frees already cover";
  return wanted == 0 ? "for no bytes" : NULL;
}

/* A fault is left for end_claim to report, since a failure here would jump out of the library. */
static uint64_t evict(void *owner, uint64_t wanted) {
  struct claim *claim = &model.claim;
  CHECK(claim->owner != NULL);
  note("a reclaimer is asked for %" PRIu64, wanted);
  if (!claim->wrongly_asked)
    claim->wrongly_asked = why_not_to_ask(claim, wanted);
  if (claim->wrongly_asked || claim->spares_buffers ||
      claim->evictions == most_evictions_in_a_claim)
    return 0;
  EACH(buffer, buffer, model.buffers) {
    if (buffer->state != LIVE || buffer->owner != owner || buffer->region ||
        buffer->tag != DISCARDED_TAG)
      continue;
    ++claim->evictions;
    count_event(EVICTION);
    free_buffer(buffer, one_in(4) ? NULL : choose_track());
    return buffer->buffer.bytes;
  }
  return 0;
}

void add_reclaimer(struct owner *owner) {
  OK(gov_reclaimer_add(gov_provider_budget(owner->provider), "cache", (int32_t)choose(2), evict,
                       owner, &owner->reclaimer, &error));
}
