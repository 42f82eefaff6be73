/* Allocating and freeing, in stream order.
 *
 * A null stream means "no stream". It is not CUDA's stream 0, which gov covers only if you import
 * it. A stream works with any provider of its device, and fastest with its own.
 *
 * A buffer that is allocated, used or freed on a capturing stream belongs to that graph: its memory
 * is not reused outside the capture, moved or trimmed until the graph and its executables are gone.
 * So does one whose free has to wait behind a capturing stream. Do not begin or end a capture on a
 * stream during a call that is given it, or a free that waits behind it: the driver can crash.
 */
#ifndef GOV_BUFFER_H
#define GOV_BUFFER_H

#include "budget.h"

typedef struct gov_allocation_request {
  uint32_t struct_size;
  uint32_t flags; /* GOV_CLAIM_* */
  uint64_t bytes;
  uint64_t align;
  gov_stream *stream;
  uint64_t timeout_ns; /* how long to wait at a limit; 0 does not. See GOV_DEFAULT_TIMEOUT_NS. */
  gov_tag tag;
  uint32_t reserved; /* must be 0 */
  /* Optional: the tenant, which is charged `bytes`, rounded up to 256, until the buffer is freed.
   * See budget.h. Since 1.1. */
  gov_budget *budget;
} gov_allocation_request;

GOV_BEGIN_DECLS

/* Allocates memory for work queued on `stream` from now on or, with no stream, for use at once from
 * anywhere. Its contents are undefined. Zero bytes make a real buffer. The arena takes any power of
 * two as `align`, and aligns to 256 at least.
 *
 * With room to grow it does not wait, unless pending frees have piled up past the larger of the
 * peak live bytes and an eighth of the device, or another member of its group has precedence. At a
 * limit it orders `stream` behind a pending free, or waits for some for up to
 * GOV_DEFAULT_TIMEOUT_NS, and then asks reclaimers; in a capture it does none of these.
 * Errors: OVER_BUDGET, OUT_OF_MEMORY, OUT_OF_ADDRESS_SPACE; UNSUPPORTED without virtual memory;
 * WRONG_DEVICE for the stream; CAPTURING in a broken capture; CLOSED, ASLEEP; CALLBACK, or whatever
 * an injected allocator returns. Since 1.0. */
GOV_API gov_status gov_provider_allocate(gov_provider *provider, size_t bytes, size_t align,
                                         gov_stream *stream, gov_tag tag, gov_buffer *out,
                                         gov_error *error);

/* gov_provider_allocate, with a time-out and flags. `shortfall` may be null. Since 1.0. */
GOV_API gov_status gov_provider_allocate_with(gov_provider *provider,
                                              const gov_allocation_request *request,
                                              gov_buffer *out, gov_shortfall *shortfall,
                                              gov_error *error);

/* Allocates `count` elements of `size` bytes, and zeroes them on `stream`. With no stream it waits
 * for the provider's copy stream to do that. Errors: as gov_provider_allocate. Since 1.0. */
GOV_API gov_status gov_provider_allocate_zeroed(gov_provider *provider, size_t count, size_t size,
                                                size_t align, gov_stream *stream, gov_tag tag,
                                                gov_buffer *out, gov_error *error);

/* Allocates a copy of `count` elements of `size` bytes in any host memory. It waits for `stream`,
 * or for the provider's copy stream, so `from` can be changed or freed afterwards. Errors: as
 * gov_provider_allocate. Since 1.0. */
GOV_API gov_status gov_provider_allocate_from_host(gov_provider *provider, const void *from,
                                                   size_t count, size_t size, size_t align,
                                                   gov_stream *stream, gov_tag tag, gov_buffer *out,
                                                   gov_error *error);

/* Declares that work on `stream`, up to the moment of the free, may touch the buffer. It orders
 * nothing: join `stream` behind the allocating stream before that work. The stream may be released
 * before the buffer. Errors: UNKNOWN_BUFFER, WRONG_DEVICE. Since 1.0. */
GOV_API gov_status gov_provider_record_use(gov_provider *provider, const gov_buffer *buffer,
                                           gov_stream *stream, gov_error *error);

/* Frees a buffer behind the work queued so far on its allocating stream, on every stream with a
 * recorded use, and on `stream`, which is ordered behind the allocating stream unless either is
 * capturing. With no stream, the provider's own streams and those with GOV_STREAM_GUARDS_FREES take
 * its place. It never waits, and it works on a lost device. It may call an injected allocator's
 * `deallocate_on_stream`.
 * Errors: UNKNOWN_BUFFER, WRONG_DEVICE. Since 1.0. */
GOV_API gov_status gov_provider_deallocate(gov_provider *provider, const gov_buffer *buffer,
                                           gov_stream *stream, gov_error *error);

/* The waiting free: waits for all work on the device, declared or not, then frees the buffer.
 * This is the one call that can break a graph capture. It is refused while one of gov's streams is
 * capturing, but gov cannot see other streams, so keep it out of finalisers. In a host function it
 * is a free with no stream. Errors: UNKNOWN_BUFFER, CAPTURING. Since 1.0. */
GOV_API gov_status gov_provider_deallocate_sync(gov_provider *provider, const gov_buffer *buffer,
                                                gov_error *error);

/* Finds the live buffer that holds an address, among all providers. `provider` may be null; it gets
 * no new reference, and is good while the buffer is live. Errors: UNKNOWN_BUFFER. Since 1.0. */
GOV_API gov_status gov_buffer_find(gov_address address, gov_buffer *out, gov_provider **provider,
                                   gov_error *error);

GOV_END_DECLS

#endif
