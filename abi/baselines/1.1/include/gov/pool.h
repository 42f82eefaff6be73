/* A pool is memory that several graphs share.
 *
 * Without a pool, whatever a capture frees is kept for that one graph, so eight graphs hold eight
 * workspaces. A buffer from a pool goes back to the pool when it is freed, and the pool's next
 * allocation on the same stream can have it at once, in any capture or in none. So the graphs of
 * one pool must never run at the same time, and a replay can overwrite any buffer that the pool has
 * served since that graph was captured.
 *
 * Free a pool's buffer with gov_provider_deallocate, which then orders no stream. If other streams
 * have recorded uses of it, or it is freed on another, it returns once they have caught up, which
 * is after any capture on them. While the pool lives, a free with no stream waits for no guards.
 * A pool keeps its free memory mapped where it is, and counted as graph_bytes, until it is
 * released. A sleep does not save the contents of that memory.
 */
#ifndef GOV_POOL_H
#define GOV_POOL_H

#include "buffer.h"

/* It is reference counted, and keeps its provider alive. Since 1.1. */
typedef struct gov_pool gov_pool;

GOV_BEGIN_DECLS

/* Makes an empty pool, of which the caller owns one reference. Errors: CLOSED. Since 1.1. */
GOV_API gov_status gov_pool_create(gov_provider *provider, gov_pool **out, gov_error *error);

/* gov_provider_allocate_with, from a pool. The request must have a stream.
 *
 * `address` is usually 0. Any other asks for the very bytes that an earlier buffer of this pool and
 * stream had, which is how a host restores a pool to an earlier state.
 *
 * Memory that is pinned or injected is never reused in stream order. For such a provider this is an
 * ordinary allocation, and an address gives UNSUPPORTED.
 * Errors: as gov_provider_allocate; BUSY if the bytes at `address` are not free. Since 1.1. */
GOV_API gov_status gov_pool_allocate(gov_pool *pool, const gov_allocation_request *request,
                                     gov_address address, gov_buffer *out, gov_shortfall *shortfall,
                                     gov_error *error);

/* The bytes that the pool keeps for its later allocations; 0 for null. Since 1.1. */
GOV_API uint64_t gov_pool_free_bytes(const gov_pool *pool);

/* Adds a reference. Null is ignored. Since 1.1. */
GOV_API void gov_pool_retain(gov_pool *pool);

/* Drops a reference. Null is ignored. Buffers stay good. After the last one, the pool's memory
 * serves others once its graphs are gone, and once the work queued so far has ended on its streams
 * and on those that guard frees. A buffer that is freed later waits for the same. The last release
 * may record an event on those streams: do not begin a capture on one meanwhile. Since 1.1. */
GOV_API void gov_pool_release(gov_pool *pool);

GOV_END_DECLS

#endif
