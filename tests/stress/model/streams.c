/* Steps that make, join and release streams. */
#include "model.h"

struct track *vacant_track(void) {
  EACH(track, track, model.tracks) {
    if (track->stream || is_held_up(track))
      continue;
    settle();
    EACH(buffer, buffer, model.buffers) {
      buffer->declared &= ~track_bit(track);
      if (buffer->allocator == track)
        buffer->allocator = NULL;
    }
    *track = (struct track){.behind = track->behind, .maybe_behind = track->maybe_behind};
    return track;
  }
  return NULL;
}

bool step_create_stream(void) {
  struct track *track = vacant_track();
  if (!track)
    return false;
  track->owner = choose_owner();
  track->capturable = one_in(2);
  track->guards_frees = one_in(4);
  const uint32_t flags = (track->capturable ? 0 : GOV_STREAM_NO_CAPTURE) |
                         (track->guards_frees ? GOV_STREAM_GUARDS_FREES : 0);
  note("create %u in %d, flags %u", index_of(track), (int)(track->owner - model.owners), flags);
  if (one_in(4) && running_on(DRIVER)) {
    CU(StreamCreate(&track->imported, CU_STREAM_NON_BLOCKING));
    OK(gov_stream_import(track->owner->provider, (uintptr_t)track->imported, flags, NULL, NULL,
                         &track->stream, &error));
  } else {
    OK(gov_stream_create(track->owner->provider, flags, &track->stream, &error));
  }
  return true;
}

void release_track(struct track *track) {
  EACH(buffer, buffer, model.buffers)
    if (buffer->state == LIVE)
      declare(buffer, buffer->undeclared & track_bit(track));
  note("release %u", index_of(track));
  if (!track->builtin)
    gov_stream_release(track->stream);
  if (track->imported)
    CU(StreamDestroy(track->imported));
  track->stream = NULL;
}

bool step_release_stream(void) {
  struct track *track = choose_running_track();
  if (!track || track->builtin)
    return false;
  release_track(track);
  return true;
}

bool step_expose(void) {
  const struct track *track = choose_running_track();
  if (!track)
    return false;
  note("expose %u", index_of(track));
  CHECK(gov_stream_native(track->stream) != 0);
  return true;
}

bool step_join(void) {
  struct track *track = choose_running_track();
  const struct track *behind = choose_running_track();
  return track && behind && follow(track, &behind->behind);
}

bool step_synchronize(void) {
  const struct track *track = choose_running_track();
  if (!track || is_held_up(track))
    return false;
  note("synchronize %u", index_of(track));
  OK(gov_stream_synchronize(track->stream, &error));
  CHECK(has_run(&track->behind));
  return true;
}
