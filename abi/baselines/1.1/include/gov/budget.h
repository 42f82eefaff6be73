/* Budgets: a named tree of limits, shared by providers and leases.
 *
 * A claim is a request for more bytes: an allocation, a lease, a region's growth, a wake. It is
 * charged to one budget and to all above it, or to none. When a budget refuses, gov trims the idle
 * pages of the providers under that budget, waits for their pending frees if those would do, and
 * asks the reclaimers there. It never takes memory from its holder.
 *
 * Since 1.1, an allocation or a region can name a budget, its tenant, which may be in any tree of
 * the provider's tier. The claim is then made twice, within the one time-out: on the tenant for the
 * bytes, and on the provider's budget for any new pages. The first is charged from the tenant up
 * to, but not including, the first budget that the provider is under, so no budget counts a byte
 * twice. A free or a shrink refunds the tenant at once. Buffers and regions keep their tenant
 * alive, and up to 65,535 budgets that have been named can exist at a time (UNSUPPORTED).
 */
#ifndef GOV_BUDGET_H
#define GOV_BUDGET_H

#include "status.h"

/* A tree has one tier. A provider on the host device can be under the first or the last. */
#define GOV_TIER_DEVICE 0U
#define GOV_TIER_PINNED 1U
#define GOV_TIER_HOST 2U

/* The longest name of a budget, a provider or a reclaimer, in bytes. */
#define GOV_MAX_NAME 255U

/* How long a claim waits for pending frees unless it says otherwise: five seconds. */
#define GOV_DEFAULT_TIMEOUT_NS 5000000000ULL

/* Take only what is idle: call no reclaimer, and wait for nothing. For a caller that holds a lock
 * which a reclaimer takes. */
#define GOV_CLAIM_NO_RECLAIM 0x1U
/* When all else fails, wait up to the time-out for holders to give memory back. Later claims under
 * the budget that refused wait behind this one, each up to its own time-out, unless they are within
 * a floor, in a capture or in a reclaimer. */
#define GOV_CLAIM_WAIT 0x2U
/* Be refused rather than take host memory. See spill.h. Since 1.1. */
#define GOV_CLAIM_NO_SPILL 0x100U

/* A null pointer to these means no flags and GOV_DEFAULT_TIMEOUT_NS. */
typedef struct gov_claim_options {
  uint32_t struct_size;
  uint32_t flags;      /* GOV_CLAIM_* */
  uint64_t timeout_ns; /* 0 does not wait, even for pending frees */
} gov_claim_options;

/* A refusal, in numbers. It is written when the status is OVER_BUDGET or OUT_OF_MEMORY. */
typedef struct gov_shortfall {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t requested_bytes;
  uint64_t missing_bytes; /* how much more room the request needed */
  /* These two are of the budget that refused, or else of the claim's own. */
  uint64_t committed_bytes;
  uint64_t limit_bytes;
  uint64_t pending_bytes;
  char budget[256]; /* the name of the budget that refused; empty if the device did */
} gov_shortfall;

typedef struct gov_budget_options {
  uint32_t struct_size;
  uint32_t tier;        /* GOV_TIER_*; the parent's, if there is one */
  const char *name;     /* copied; null is "budget" */
  gov_budget *parent;   /* null for a root */
  uint64_t limit_bytes; /* 0 is no limit */
  /* Instead of limit_bytes: above 0 and up to 1, of the memory that is free now. In the device tier
   * that is the memory of `device`, and otherwise the host's. */
  double limit_share;
  gov_device device;
  /* Charged to the parent from the start, so claims up to here are refused by nothing above. Memory
   * within it is not trimmed or reclaimed for others. */
  uint64_t floor_bytes;
} gov_budget_options;

typedef struct gov_budget_stats {
  uint32_t struct_size;
  uint32_t tier;
  uint64_t limit_bytes;
  uint64_t floor_bytes;
  uint64_t used_bytes; /* with its children, each of which counts as its floor at least */
  uint64_t peak_used_bytes;
  uint64_t leased_bytes;    /* by leases on this very budget */
  uint64_t available_bytes; /* to a claim here, with nothing reclaimed; UINT64_MAX if unlimited */
  uint64_t waiters;         /* with GOV_CLAIM_WAIT, whom this budget has refused */
} gov_budget_stats;

/* Bytes that are charged for memory which gov does not allocate, such as a library's workspace. */
typedef struct gov_lease gov_lease;

typedef struct gov_reclaimer gov_reclaimer;

/* Asked to give up `wanted_bytes`, by freeing buffers, shrinking regions or returning leases.
 * Returns how many it gave, which may be 0. It runs on the claiming thread with no gov lock held,
 * and on several threads at once. A claim that it makes calls no reclaimer. For another member of
 * a group, it runs on a thread of gov's. */
typedef uint64_t (*gov_reclaim_function)(void *context, uint64_t wanted_bytes);

GOV_BEGIN_DECLS

/* Makes a budget, of which the caller owns one reference. A floor is a claim on the parent, with
 * GOV_CLAIM_NO_RECLAIM. A tree is at most 32 deep. Errors: OVER_BUDGET, NO_DRIVER. Since 1.0. */
GOV_API gov_status gov_budget_create(const gov_budget_options *options, gov_budget **out,
                                     gov_error *error);

/* Null is ignored by these two. Whatever is under a budget keeps it alive. Since 1.0. */
GOV_API void gov_budget_retain(gov_budget *budget);
GOV_API void gov_budget_release(gov_budget *budget);

/* The provider's own budget, which has its limit and its name; null for null. The caller gets no
 * new reference. Leases and reclaimers can go on it like on any other. Since 1.0. */
GOV_API gov_budget *gov_provider_budget(gov_provider *provider);

/* Good while the budget is; null for null. Since 1.0. */
GOV_API const char *gov_budget_name(const gov_budget *budget);

/* Changes the limit; 0 is none. Below what is used, it revokes nothing: idle pages are given back,
 * now and at each provider's later allocations and waits, and claims are refused until there is
 * room. Since 1.0. */
GOV_API gov_status gov_budget_set_limit(gov_budget *budget, uint64_t limit_bytes, gov_error *error);

/* Reads a budget's figures, all of one instant. Since 1.0. */
GOV_API gov_status gov_budget_read_stats(const gov_budget *budget, gov_budget_stats *out,
                                         gov_error *error);

/* Claims `bytes`. The caller owns one reference to the lease. `options` and `shortfall` may be
 * null. Errors: OVER_BUDGET. Since 1.0. */
GOV_API gov_status gov_lease_take(gov_budget *budget, uint64_t bytes,
                                  const gov_claim_options *options, gov_lease **out,
                                  gov_shortfall *shortfall, gov_error *error);

/* Makes a lease for memory that exists already. No limit refuses it. Since 1.0. */
GOV_API gov_status gov_lease_record(gov_budget *budget, uint64_t bytes, gov_lease **out,
                                    gov_error *error);

/* Claims `bytes` more, all or nothing. Errors: OVER_BUDGET. Since 1.0. */
GOV_API gov_status gov_lease_grow(gov_lease *lease, uint64_t bytes,
                                  const gov_claim_options *options, gov_shortfall *shortfall,
                                  gov_error *error);

/* Returns `bytes` of it. More than it has is refused. Since 1.0. */
GOV_API gov_status gov_lease_shrink(gov_lease *lease, uint64_t bytes, gov_error *error);

/* What it has now; 0 for null. Since 1.0. */
GOV_API uint64_t gov_lease_bytes(const gov_lease *lease);

/* Null is ignored by these two. The last release returns the lease's bytes. Since 1.0. */
GOV_API void gov_lease_retain(gov_lease *lease);
GOV_API void gov_lease_release(gov_lease *lease);

/* Offers memory that is charged to `budget`. The function is asked when that budget or one above it
 * refuses, or the device does: the highest priority first, and of equals the oldest. It is asked
 * again while it gives and the claim is still short. `name` may be null. Since 1.0. */
GOV_API gov_status gov_reclaimer_add(gov_budget *budget, const char *name, int32_t priority,
                                     gov_reclaim_function function, void *context,
                                     gov_reclaimer **out, gov_error *error);

/* Waits for its running calls, and ends it. Null is ignored. Errors: WOULD_DEADLOCK from its own
 * function or a host function, and it then stays. Since 1.0. */
GOV_API gov_status gov_reclaimer_remove(gov_reclaimer *reclaimer, gov_error *error);

GOV_END_DECLS

#endif
