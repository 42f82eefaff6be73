/* Steps that make, join and release streams. */
#include "model.h"

/* For each track, how often gov has released the owner of its imported handle. */
static atomic_uint owner_releases[TRACKS];

static void release_handle_owner(void *releases) { ++*(atomic_uint *)releases; }

struct track *vacant_track(void) {
  EACH(track, track, model.tracks) {
    if (track->stream || track == model.capturing || is_held_up(track))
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
  if (one_in(track->capturable ? 2 : 4) && running_on(DRIVER)) {
    CU(StreamCreate(&track->imported, CU_STREAM_NON_BLOCKING));
    track->has_handle_owner = !one_in(4);
    OK(gov_stream_import(track->owner->provider, (uintptr_t)track->imported, flags,
                         track->has_handle_owner ? release_handle_owner : NULL,
                         &owner_releases[index_of(track)], &track->stream, &error));
  } else {
    OK(gov_stream_create(track->owner->provider, flags, &track->stream, &error));
  }
  return true;
}

void destroy_imported_handle(struct track *track) {
  if (track->has_handle_owner) {
    EVENTUALLY(owner_releases[index_of(track)] != 0);
    EQUAL(atomic_exchange(&owner_releases[index_of(track)], 0), 1);
  }
  CU(StreamDestroy(track->imported));
}

static void release_stream(void *stream) { gov_stream_release(stream); }

void release_track(struct track *track) {
  EACH(buffer, buffer, model.buffers)
    if (buffer->state == LIVE)
      declare(buffer, buffer->undeclared & track_bit(track));
  note("release %u", index_of(track));
  /* Without an owner, the model would not learn when a host function's release has ended. */
  const bool is_borrowed = track->imported && !track->has_handle_owner;
  if (!track->builtin)
    call_from(is_borrowed ? NULL : choose_host_function_track(), release_stream, track->stream);
  track->stream = NULL;
  if (track->imported && track != model.capturing)
    destroy_imported_handle(track);
}

bool step_release_stream(void) {
  struct track *track = choose_running_track();
  if (!track || track->builtin)
    return false;
  release_track(track);
  return true;
}

/* Only a handle with an owner stays good, for the end of the capture. The use of a buffer whose
 * free must wait behind the stream anyway is left undeclared. */
bool step_release_capturing(void) {
  struct track *track = model.capturing;
  if (!track || !track->stream || !track->has_handle_owner)
    return false;
  EACH(buffer, buffer, model.buffers) {
    if (buffer->state != LIVE)
      continue;
    if (buffer->allocator != track && !(buffer->declared & track_bit(track)))
      declare_to_capture(buffer);
    else if (one_in(2))
      use(buffer, track, false);
  }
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
