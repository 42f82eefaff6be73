/* Single copies and fills, queued on a stream.
 *
 * Each checks that its buffers are live (UNKNOWN_BUFFER), awake (ASLEEP) and on the stream's device
 * (WRONG_DEVICE), and that the range lies inside them, and records their use on the stream. Zero
 * bytes queue nothing. Host memory must stay unchanged until the stream has run the copy. It must
 * also stay good, unless it is in a buffer of gov's, whose use is recorded too. With pageable
 * memory the driver may wait for the stream. To return only once the source has been read, use
 * gov_stream_transfer.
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

/* Copies between two GPUs, with or without peer access, on a stream of either. Both may also be the
 * same device. The addresses need not be gov's; where they are, they are checked as above.
 *
 * Unlike the others it records no use, and it orders nothing on the other device. Keep both ranges
 * allocated, and other work off them, until the stream has run the copy.
 * Errors: WRONG_DEVICE, ASLEEP. Since 1.1. */
GOV_API gov_status gov_copy_between_devices(gov_stream *stream, gov_address to,
                                            const gov_device *to_device, gov_address from,
                                            const gov_device *from_device, uint64_t bytes,
                                            gov_error *error);

GOV_END_DECLS

#endif
