/* Waiting with no thread: claims and completions that are polled, and can be cancelled.
 *
 * Each gov_poll_* function is a call that can wait, with a waiter as its first argument. Where that
 * call would sleep, the poll returns NOT_READY instead, and writes nothing but the error. The
 * waiter then keeps the claim's place in the queue, and sends a notice when it is worth polling
 * again. Repeat the poll with the same arguments until it gives another status, which is the call's
 * result. That ends the wait, and the waiter can serve another.
 *
 * - A claim is only ever served inside a poll, which hands the result to its caller. So releasing
 *   the waiter cancels the claim with nothing to undo, whatever notices have been sent.
 * - Polled and blocking claims share one queue. A claim that nobody polls keeps its place, and
 *   holds up later ones, until it is cancelled or its time-out ends.
 * - The time-out counts from the first poll that gave NOT_READY. A later poll may pass another, and
 *   0 makes that poll the last.
 * - A poll does the call's work on the caller's thread: it maps pages and runs reclaimers, and
 *   waits for the whole device where the frees of borrowed streams need that. The rules for the
 *   call's stream and handles hold during each poll, and not between two.
 *
 * Besides the errors of its call, a poll has three that leave the wait as it was: BUSY while
 * another poll has the waiter, INVALID_ARGUMENT if the waiter is in a wait of another function or
 * handle, and WOULD_DEADLOCK in a host function.
 */
#ifndef GOV_WAIT_H
#define GOV_WAIT_H

#include "pool.h"
#include "region.h"
#include "stream.h"

/* One wait at a time. It has one owner, and may move between threads. Since 1.1. */
typedef struct gov_waiter gov_waiter;

/* How a waiter tells its owner to poll again. Since 1.1. */
typedef struct gov_waiter_options {
  uint32_t struct_size;
  uint32_t reserved; /* must be 0 */
  /* The notice: it is time to poll again. Each NOT_READY is followed by one, unless a poll or the
   * release comes first. It can come before that poll has returned, or after the wait has ended,
   * and the next poll may well give NOT_READY again. One thread sends all of the process's notices,
   * so it must not block: wake a task, or write to an eventfd. It may also poll, or release the
   * waiter. With null, poll when it suits you. */
  void (*notify)(void *context);
  /* Optional. Called once, on any thread, after the release and the last notice. */
  void (*release_context)(void *context);
  void *context;
} gov_waiter_options;

GOV_BEGIN_DECLS

/* Makes a waiter, which the caller owns. `options` may be null. If this fails, it calls neither of
 * their functions. Since 1.1. */
GOV_API gov_status gov_waiter_create(const gov_waiter_options *options, gov_waiter **out,
                                     gov_error *error);

/* Cancels the waiter's wait, if it has one, and ends the waiter. Null is ignored. Its claim has
 * left the queue when this returns. It waits for no notice, so one may still be running: free the
 * context in `release_context`. A poll from such a notice gives CLOSED. If a poll is running, that
 * poll gives its result as usual, or cancels the wait and gives CLOSED. Since 1.1. */
GOV_API void gov_waiter_release(gov_waiter *waiter);

/* Polls gov_provider_allocate_with. Since 1.1. */
GOV_API gov_status gov_poll_allocate(gov_waiter *waiter, gov_provider *provider,
                                     const gov_allocation_request *request, gov_buffer *out,
                                     gov_shortfall *shortfall, gov_error *error);

/* Polls gov_pool_allocate. Since 1.1. */
GOV_API gov_status gov_poll_pool_allocate(gov_waiter *waiter, gov_pool *pool,
                                          const gov_allocation_request *request,
                                          gov_address address, gov_buffer *out,
                                          gov_shortfall *shortfall, gov_error *error);

/* Polls gov_lease_take. Since 1.1. */
GOV_API gov_status gov_poll_lease_take(gov_waiter *waiter, gov_budget *budget, uint64_t bytes,
                                       const gov_claim_options *options, gov_lease **out,
                                       gov_shortfall *shortfall, gov_error *error);

/* Polls gov_lease_grow. Since 1.1. */
GOV_API gov_status gov_poll_lease_grow(gov_waiter *waiter, gov_lease *lease, uint64_t bytes,
                                       const gov_claim_options *options, gov_shortfall *shortfall,
                                       gov_error *error);

/* Polls gov_region_resize. Since 1.1. */
GOV_API gov_status gov_poll_region_resize(gov_waiter *waiter, gov_region *region, uint64_t bytes,
                                          gov_stream *stream, const gov_claim_options *options,
                                          gov_shortfall *shortfall, gov_error *error);

/* Polls gov_provider_wake. The provider is asleep between polls. The poll that is served waits for
 * the contents to be copied back. Since 1.1. */
GOV_API gov_status gov_poll_wake(gov_waiter *waiter, gov_provider *provider,
                                 const gov_claim_options *options, gov_shortfall *shortfall,
                                 gov_error *error);

/* Polls gov_stream_wait. The notice comes when the stream has reached the completion, the device
 * has failed or the time-out has ended. The wait keeps the stream's provider alive. Since 1.1. */
GOV_API gov_status gov_poll_completion(gov_waiter *waiter, gov_stream *stream,
                                       gov_completion completion, uint64_t timeout_ns,
                                       gov_error *error);

/* Polls gov_provider_wait_idle, for the frees made before the first poll. The wait keeps the
 * provider alive. Since 1.1. */
GOV_API gov_status gov_poll_idle(gov_waiter *waiter, gov_provider *provider, uint64_t timeout_ns,
                                 gov_error *error);

GOV_END_DECLS

#endif
