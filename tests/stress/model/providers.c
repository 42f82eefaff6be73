/* Two providers under one budget, from their making to the proof that nothing has leaked. */
#include "model.h"

#include <inttypes.h>

static const uint64_t tenant_floor = 6 * MiB;
static struct fake_usage usage_before;

struct owner *choose_owner(void) { return model.held[one_in(4)]; }

bool is_limited(const struct owner *owner) { return owner->limit != 0 || model.root_limit != 0; }

static uint64_t used_in(const gov_budget *budget) {
  gov_budget_stats stats = {.struct_size = sizeof stats};
  OK(gov_budget_read_stats(budget, &stats, &error));
  return stats.used_bytes;
}

uint64_t used_by(const struct owner *owner) {
  return used_in(gov_provider_budget(owner->provider));
}

bool check_claim(const struct owner *owner, gov_status status, uint64_t used_before) {
  const uint64_t used = used_by(owner);
  if (used > used_before) {
    CHECK(owner->limit == 0 || used <= owner->limit);
    CHECK(model.root_limit == 0 || used <= tenant_floor || used_in(model.root) <= model.root_limit);
  }
  if (status == GOV_ERROR_OVER_BUDGET && is_limited(owner)) {
    note("refused");
    count_event(REFUSAL);
    return false;
  }
  check_status(status, owner->asleep ? GOV_ERROR_ASLEEP : GOV_OK, NULL, __FILE__, __LINE__);
  return !owner->asleep;
}

static struct live live_in(const struct owner *owner) {
  struct live live = {0};
  EACH(buffer, buffer, model.buffers) {
    if (buffer->state == LIVE && buffer->owner == owner) {
      live.bytes += buffer->buffer.bytes;
      live.buffers += buffer->region ? 0 : 1;
    }
  }
  EACH(region, region, model.regions)
    live.buffers += region->region && region->owner == owner ? 1 : 0;
  return live;
}

void check_providers(void) {
  for (unsigned i = 0; i < COUNT(model.held); ++i) {
    const struct owner *owner = model.held[i];
    const char *fault = find_fault(owner->provider, live_in(owner));
    if (fault)
      failed(__FILE__, __LINE__, "provider %d is not valid: %s", (int)(owner - model.owners),
             fault);
    if (has_second_addresses(owner->provider))
      count_event(SHARED_PAGE);
    set_move_time(owner->provider, owner->has_move_time);
  }
}

gov_stats checked_stats(const struct owner *owner) {
  gov_stats stats = {.struct_size = sizeof stats};
  OK(gov_provider_stats(owner->provider, &stats, &error));
  EQUAL(stats.live_bytes, live_in(owner).bytes);
  EQUAL(stats.live_buffers, live_in(owner).buffers);
  EQUAL(stats.limit_bytes, owner->limit);
  EQUAL(stats.quarantined_bytes, 0);
  CHECK(owner->asleep || stats.live_bytes + stats.idle_bytes <= stats.committed_bytes);
  return stats;
}

static uint64_t choose_limit(void) {
  return one_in(2) ? model.largest + (model.largest + 8 * MiB) * choose(32) / 8 : 0;
}

static struct owner *vacant_owner(void) {
  EACH(owner, owner, model.owners) {
    bool needed = owner->held;
    EACH(buffer, buffer, model.buffers)
      needed |= buffer->state != UNUSED && buffer->owner == owner;
    EACH(track, track, model.tracks)
      needed |= track->stream && track->owner == owner;
    EACH(region, region, model.regions)
      needed |= region->owner == owner;
    if (!needed)
      return owner;
  }
  return NULL;
}

static void create(struct owner *owner, unsigned place) {
  *owner = (struct owner){.held = true, .limit = choose_limit()};
  owner->has_move_time = one_in(2);
  const gov_provider_options options = {.struct_size = sizeof options,
                                        .device = test_device(),
                                        .limit_bytes = owner->limit,
                                        .budget = place == 0 ? model.root : model.tenant};
  note("create provider %d, limit %" PRIu64, (int)(owner - model.owners), owner->limit);
  OK(gov_provider_create(&options, &owner->provider, &error));
  model.held[place] = owner;
  struct track *track = vacant_track();
  if (!track)
    return;
  track->stream = one_in(2) ? gov_provider_copy_stream(owner->provider)
                            : gov_provider_compute_stream(owner->provider);
  track->owner = owner;
  track->builtin = track->capturable = track->guards_frees = true;
}

static void release(struct owner *owner) {
  if (checked_stats(owner).pages_moved != 0)
    count_event(PAGE_MOVE);
  EACH(buffer, buffer, model.buffers)
    if (buffer->state == LIVE && buffer->owner == owner)
      declare(buffer, buffer->undeclared |
                          (buffer->undeclared_in_capture ? track_bit(model.capturing) : 0));
  EACH(track, track, model.tracks)
    if (track->stream && track->builtin && track->owner == owner)
      release_track(track);
  note("release provider %d", (int)(owner - model.owners));
  owner->held = false;
  gov_provider_release(owner->provider);
}

bool step_replace_provider(void) {
  const unsigned place = choose(2);
  struct owner *next = vacant_owner();
  if (!next || (model.capturing && model.capturing->builtin))
    return false;
  /* With nothing live, only its pending frees keep it. */
  if (one_in(2))
    EACH(buffer, buffer, model.buffers)
      if (buffer->state == LIVE && buffer->owner == model.held[place] && !buffer->region)
        free_buffer(buffer, NULL);
  release(model.held[place]);
  create(next, place);
  return true;
}

bool step_set_limit(void) {
  struct owner *owner = choose_owner();
  if (one_in(4)) {
    model.root_limit = 2 * choose_limit();
    note("limit both to %" PRIu64, model.root_limit);
    OK(gov_budget_set_limit(model.root, model.root_limit, &error));
  } else {
    owner->limit = choose_limit();
    note("limit %d to %" PRIu64, (int)(owner - model.owners), owner->limit);
    OK(gov_provider_set_limit(owner->provider, owner->limit, &error));
  }
  return true;
}

void begin_providers(void) {
  if (running_on(FAKE)) {
    /* A device keeps a little for the life of the process, from its first provider on. */
    gov_provider *first = NULL;
    OK(gov_provider_create(NULL, &first, &error));
    gov_provider_release(first);
    usage_before = fake()->usage();
  }
  gov_budget_options options = {.struct_size = sizeof options};
  OK(gov_budget_create(&options, &model.root, &error));
  options.parent = model.root;
  options.floor_bytes = tenant_floor;
  OK(gov_budget_create(&options, &model.tenant, &error));
  for (unsigned place = 0; place < COUNT(model.held); ++place)
    create(vacant_owner(), place);
}

/* With nothing live, all of the limit can be had in one block, and a trim leaves nothing. */
static void require_empty(const struct owner *owner) {
  EVENTUALLY(checked_stats(owner).graph_bytes == 0);
  OK(gov_provider_wait_idle(owner->provider, 20000 * MS, &error));
  if (!owner->asleep) {
    gov_buffer all;
    OK(gov_provider_allocate(owner->provider, owner->limit / (2 * MiB) * (2 * MiB), 256, NULL, 0,
                             &all, &error));
    OK(gov_provider_deallocate_sync(owner->provider, &all, &error));
  }
  OK(gov_provider_trim(owner->provider, 0, NULL, &error));
  const gov_stats stats = checked_stats(owner);
  EQUAL(stats.committed_bytes, 0);
  EQUAL(stats.pending_bytes, 0);
  EQUAL(stats.releases_queued, stats.releases_completed);
}

static void require_driver_as_before(void) {
  EVENTUALLY(fake()->usage().page_bytes == usage_before.page_bytes);
  EVENTUALLY(fake()->usage().pinned_bytes == usage_before.pinned_bytes);
  EVENTUALLY(fake()->usage().mappings == usage_before.mappings);
  EVENTUALLY(fake()->usage().reservations == usage_before.reservations);
  EVENTUALLY(fake()->usage().streams == usage_before.streams);
  EVENTUALLY(fake()->usage().events == usage_before.events);
}

void end_providers(void) {
  model.root_limit = 0;
  OK(gov_budget_set_limit(model.root, 0, &error));
  for (unsigned place = 0; place < COUNT(model.held); ++place)
    require_empty(model.held[place]);
  check_providers();
  for (unsigned place = 0; place < COUNT(model.held); ++place)
    release(model.held[place]);
  EACH(track, track, model.tracks)
    if (track->stream)
      release_track(track);
  gov_budget_release(model.tenant);
  EVENTUALLY(used_in(model.root) == 0);
  gov_budget_release(model.root);
  if (running_on(FAKE))
    require_driver_as_before();
}
