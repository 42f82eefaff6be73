/* What holds for every claim: the limits, the reasons for a refusal, and no wait in vain.
 *
 * With the device idle, all that a claim may wait for is a thread's turn to run, which a busy
 * machine can put off. So a claim is not timed closely. It gets a time-out that no such delay comes
 * near, and a wait for something that will never happen shows by using all of it. */
#include "model.h"

#include <inttypes.h>

gov_claim_options choose_claim_options(void) {
  gov_claim_options options = {.struct_size = sizeof options};
  options.flags = one_in(3) ? GOV_CLAIM_NO_RECLAIM : 0;
  if (one_in(2) && !any_gate_is_shut())
    options.timeout_ns = PATIENCE_NS;
  else if (one_in(16))
    options.timeout_ns = MS;
  return options;
}

void begin_claim(struct owner *owner, struct track *track, gov_claim_options options) {
  const bool captured = track && track == model.capturing;
  model.claim = (struct claim){.owner = owner,
                               .track = track,
                               .may_reclaim = !captured && !(options.flags & GOV_CLAIM_NO_RECLAIM),
                               .is_patient = options.timeout_ns == PATIENCE_NS,
                               .used_before = used_by(owner),
                               .pool_refusals_before = owner->pool ? pool_refusals(owner->pool) : 0,
                               .began_ns = now_ns()};
}

static void check_limits(const struct claim *claim) {
  const struct owner *owner = claim->owner;
  const uint64_t used = used_by(owner);
  if (used <= claim->used_before)
    return;
  CHECK(owner->limit == 0 || used <= owner->limit);
  if (model.root_limit != 0 && !owner->pinned)
    CHECK(used <= TENANT_FLOOR || used_in(model.root) <= model.root_limit);
}

static bool is_explained_refusal(const struct claim *claim, gov_status status) {
  struct pool *pool = claim->owner->pool;
  if (status == GOV_ERROR_OUT_OF_MEMORY && pool &&
      pool_refusals(pool) != claim->pool_refusals_before) {
    count_event(POOL_RAN_OUT);
    return true;
  }
  if (status == GOV_ERROR_TIMEOUT)
    return claim->follows_shrink;
  return status == GOV_ERROR_OVER_BUDGET && is_limited(claim->owner);
}

bool end_claim(gov_status status) {
  const struct claim claim = model.claim;
  model.claim = (struct claim){0};
  if (claim.is_patient && now_ns() - claim.began_ns >= PATIENCE_NS)
    failed(__FILE__, __LINE__, "a claim waited in vain, with the device idle, and got %s: %s",
           gov_status_name(status), status == GOV_OK ? "" : error.message);
  if (claim.is_patient && claim.is_covered && status != GOV_OK)
    failed(__FILE__, __LINE__, "a false refusal, although pending frees are enough: %s",
           error.message);
  if (claim.wrongly_asked)
    failed(__FILE__, __LINE__, "a reclaimer was asked %s", claim.wrongly_asked);
  /* At a limit, gov may order the stream behind another's free. */
  if (claim.track && claim.may_reclaim && is_limited(claim.owner))
    allow_any_wait(claim.track);
  check_limits(&claim);
  if (is_explained_refusal(&claim, status)) {
    note("refused");
    count_event(claim.is_patient && claim.may_reclaim ? REFUSAL_WITH_TIME_LEFT : REFUSAL);
    return false;
  }
  check_status(status, claim.owner->asleep ? GOV_ERROR_ASLEEP : GOV_OK, NULL, __FILE__, __LINE__);
  return !claim.owner->asleep;
}
