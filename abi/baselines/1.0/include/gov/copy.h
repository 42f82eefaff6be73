/* Single copies and fills, queued on a stream.
 *
 * Each checks that its buffers are live and belong to the stream's provider (UNKNOWN_BUFFER) and
 * that the range lies inside them, and records their use on the stream. Zero bytes queue nothing.
 * Host memory must stay good and unchanged until the stream has run the copy. With pageable memory
 * the driver may wait for the stream.
 */
#ifndef GOV_COPY_H
#define GOV_COPY_H

#include "status.h"

GOV_BEGIN_DECLS

/* Copies from the host into a buffer. Since 1.0. */
GOV_API gov_status gov_stream_upload(gov_stream *stream, const gov_buffer *to, uint64_t to_offset,
                                     const void *from, uint64_t bytes, gov_error *error);

/* Copies from a buffer to the host. Since 1.0. */
GOV_API gov_status gov_stream_download(gov_stream *stream, void *to, const gov_buffer *from,
                                       uint64_t from_offset, uint64_t bytes, gov_error *error);

/* Copies within the device. The two ranges must not overlap. Since 1.0. */
GOV_API gov_status gov_stream_copy(gov_stream *stream, const gov_buffer *to, uint64_t to_offset,
                                   const gov_buffer *from, uint64_t from_offset, uint64_t bytes,
                                   gov_error *error);

/* Sets each byte of a range to `value`. Since 1.0. */
GOV_API gov_status gov_stream_fill(gov_stream *stream, const gov_buffer *to, uint64_t to_offset,
                                   uint8_t value, uint64_t bytes, gov_error *error);

GOV_END_DECLS

#endif
