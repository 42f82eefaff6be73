/* Steps for regions. Each growth is a buffer of the model's, and a shrink frees the last few. */
#include "model.h"

#include <inttypes.h>

enum { largest_piece_kib = 3 * 1024 };

static gov_buffer describe(const struct region *region) {
  gov_region_info info = {.struct_size = sizeof info};
  OK(gov_region_describe(region->region, &info, &error));
  return info.buffer;
}

static void create(struct region *region, struct owner *owner) {
  const gov_region_options options = {.struct_size = sizeof options,
                                      .capacity_bytes = KiB * largest_piece_kib * PIECES,
                                      .tag = one_in(2) ? KEPT_TAG : DISCARDED_TAG};
  *region = (struct region){.owner = owner, .tag = options.tag};
  OK(gov_region_create(owner->provider, &options, &region->region, &error));
}

bool step_grow_region(void) {
  struct region *region = &model.regions[choose(REGIONS)];
  struct owner *owner = region->region ? region->owner : choose_owner();
  struct track *track = one_in(4) ? NULL : choose_running_track();
  struct buffer *piece = vacant_buffer();
  if (!piece || !owner->held || owner->asleep || region->piece_count == PIECES)
    return false;
  if (!region->region)
    create(region, owner);
  const gov_buffer before = describe(region);
  const uint64_t more = KiB * (choose(largest_piece_kib) + 1), used = used_by(owner);
  const gov_claim_options options = {.struct_size = sizeof options};
  note("grow region %#" PRIx64 " by %" PRIu64 " on %d", before.address, more, name_of(track));
  const gov_status status = gov_region_resize(region->region, before.bytes + more,
                                              track ? track->stream : NULL, &options, NULL, &error);
  if (track && region->has_shrunk)
    allow_any_wait(track);
  if ((status == GOV_ERROR_TIMEOUT && region->has_shrunk) || !check_claim(owner, status, used)) {
    EQUAL(describe(region).bytes, before.bytes);
    return false;
  }
  EQUAL(describe(region).address, before.address);
  *piece = (struct buffer){.buffer = {.address = before.address + before.bytes, .bytes = more},
                           .owner = owner,
                           .region = region,
                           .tag = region->tag};
  region->pieces[region->piece_count++] = piece;
  admit(piece, track);
  return true;
}

/* Gives the size that is left. */
static uint64_t drop_pieces(struct region *region, unsigned keep, const struct track *track) {
  uint64_t bytes = describe(region).bytes;
  while (region->piece_count > keep) {
    struct buffer *piece = region->pieces[--region->piece_count];
    declare_for_free(piece, track);
    piece->state = GHOST;
    bytes -= piece->buffer.bytes;
  }
  region->has_shrunk = true;
  return bytes;
}

bool step_shrink_region(void) {
  struct region *region = &model.regions[choose(REGIONS)];
  const struct track *track = one_in(4) ? NULL : choose_running_track();
  if (region->piece_count == 0 || region->owner->asleep)
    return false;
  const uint64_t bytes = drop_pieces(region, choose(region->piece_count), track);
  note("shrink region %#" PRIx64 " to %" PRIu64 " on %d", describe(region).address, bytes,
       name_of(track));
  OK(gov_region_resize(region->region, bytes, track ? track->stream : NULL, NULL, NULL, &error));
  return true;
}

static bool release(struct region *region) {
  if (!region->region)
    return false;
  drop_pieces(region, 0, NULL);
  note("release region %#" PRIx64, describe(region).address);
  gov_region_release(region->region);
  *region = (struct region){0};
  return true;
}

bool step_release_region(void) { return release(&model.regions[choose(REGIONS)]); }

void end_regions(void) {
  EACH(region, region, model.regions)
    release(region);
}
