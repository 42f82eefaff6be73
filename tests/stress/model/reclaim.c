/* Steps that get memory back: polling, waiting, trimming and sleep. */
#include "model.h"

#include <inttypes.h>

bool step_read_stats(void) {
  const struct owner *owner = choose_owner();
  note("read the statistics of %d", (int)(owner - model.owners));
  checked_stats(owner);
  EACH(buffer, buffer, model.buffers) {
    if (buffer->state != LIVE || buffer->region || buffer->owner != owner)
      continue;
    gov_buffer found;
    OK(gov_buffer_find(buffer->buffer.address + buffer->buffer.bytes / 2, &found, NULL, &error));
    EQUAL(found.id, buffer->buffer.id);
  }
  return true;
}

bool step_trim(void) {
  const struct owner *owner = choose_owner();
  const uint64_t before = used_by(owner), keep = one_in(3) ? before / 2 : 0;
  uint64_t released = 0;
  note("trim %d to %" PRIu64, (int)(owner - model.owners), keep);
  OK(gov_provider_trim(owner->provider, keep, &released, &error));
  CHECK(used_by(owner) + released <= before);
  return released != 0;
}

bool step_wait_idle(void) {
  const struct owner *owner = choose_owner();
  const bool may_wait = !any_gate_is_shut() && !model.capturing;
  note("wait for %d", (int)(owner - model.owners));
  const gov_status status =
      gov_provider_wait_idle(owner->provider, may_wait ? 20000 * MS : 0, &error);
  if (status == GOV_ERROR_TIMEOUT && !may_wait)
    return false;
  OK(status);
  EACH(buffer, buffer, model.buffers)
    if (buffer->state == GHOST && buffer->owner == owner && !buffer->met_capture && !buffer->region)
      CHECK(has_run(&buffer->touched));
  return true;
}

static void discard(struct buffer *buffer) {
  buffer->pattern = 0;
  EACH(graph, graph, model.graphs)
    graph->spoilt |= (buffer->graphs & ~buffer->born_in & graph_bit(graph)) != 0;
}

bool put_to_sleep(struct owner *owner) {
  if (owner->asleep || model.capturing)
    return false;
  if (!is_device_arena(owner)) {
    REFUSED(UNSUPPORTED, "sleep", gov_provider_sleep(owner->provider, NULL, NULL, &error));
    return false;
  }
  const gov_tag kept = KEPT_TAG;
  const bool keeps_all = one_in(2) && used_by(owner) <= 16 * MiB;
  const gov_sleep_options options = {.struct_size = sizeof options,
                                     .flags = keeps_all ? 0 : GOV_SLEEP_DISCARD,
                                     .keep_tags = &kept,
                                     .keep_tag_count = keeps_all ? 0 : 1,
                                     .timeout_ns = 20000 * MS};
  bool replayed = false;
  EACH(buffer, buffer, model.buffers) {
    if (buffer->state == UNUSED || buffer->owner != owner)
      continue;
    if (buffer->state == LIVE)
      declare(buffer, buffer->undeclared);
    if (!keeps_all && buffer->tag != kept) {
      if (!is_shared_with_tag(buffer, kept))
        discard(buffer);
      else if (buffer->state == LIVE && buffer->pattern != 0)
        count_event(PREFIX_KEPT_BY_ANOTHER_TAG);
    }
    replayed |= buffer->met_capture;
  }
  open_gates();
  /* The provider need not know the stream of a replay. */
  if (replayed)
    CU(CtxSynchronize());
  note("put %d to sleep, flags %u", (int)(owner - model.owners), options.flags);
  OK(gov_provider_sleep(owner->provider, &options, NULL, &error));
  owner->asleep = true;
  EQUAL(used_by(owner), 0);
  return true;
}

bool step_sleep(void) { return put_to_sleep(choose_owner()); }

bool step_wake(void) {
  struct owner *owner = model.held[model.held[UNDER_ROOT]->asleep ? UNDER_ROOT : UNDER_TENANT];
  if (!owner->asleep || model.capturing)
    return false;
  open_gates();
  note("wake %d", (int)(owner - model.owners));
  const gov_claim_options options = choose_claim_options();
  begin_claim(owner, NULL, options);
  const gov_status status = gov_provider_wake(owner->provider, &options, NULL, &error);
  owner->asleep = false;
  owner->asleep = !end_claim(status);
  EQUAL(gov_provider_is_asleep(owner->provider), owner->asleep);
  EACH(buffer, buffer, model.buffers)
    if (buffer->state == LIVE && buffer->owner == owner && buffer->shared_as != 0)
      read_anywhere(buffer);
  return !owner->asleep;
}
