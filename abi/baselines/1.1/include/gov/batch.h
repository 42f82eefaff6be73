/* Batches: many copies in one call, in gov's memory or another runtime's.
 *
 * The whole batch is checked first. A refusal names the entry, as in `ranges[3]`, and nothing has
 * been copied. These are checked:
 *
 * - Two tensors have the same shape and type, which gov_shape_bytes accepts.
 * - An entry that is not empty has no null address, and each side lies within one allocation. In
 *   gov's memory that is one live buffer (UNKNOWN_BUFFER), whose use is then recorded.
 * - Device memory is of the stream's device, in its primary context or in none (WRONG_DEVICE).
 * - Host memory is pinned, unless the batch has GOV_BATCH_PAGEABLE.
 * - No destination overlaps another, or the source of a copy within the device.
 *
 * The host device has one kind of memory, and cannot check an address that is not gov's.
 * The entries of a batch are copied in no particular order.
 */
#ifndef GOV_BATCH_H
#define GOV_BATCH_H

#include "stream.h"
#include "tensor.h"

#define GOV_DIRECTION_UPLOAD 1U   /* from the host to the device */
#define GOV_DIRECTION_DOWNLOAD 2U /* from the device to the host */
#define GOV_DIRECTION_WITHIN 3U   /* from the device to the device */

/* How to copy. Each gives the same bytes, and falls back to plain copies where it cannot be used.
 * The first use of the kernel on a device loads it, which waits for all work there; making a pinned
 * provider does that ahead of time. */
#define GOV_PATH_FASTEST 0U
#define GOV_PATH_KERNEL 1U       /* one gather kernel */
#define GOV_PATH_DRIVER_BATCH 2U /* cuMemcpyBatchAsync */
#define GOV_PATH_PLAIN 3U /* a copy for each entry; takes no multiprocessor from your kernels */

/* Host memory may be pageable. A batch that has some is blocking in either form, and is refused in
 * a capture. */
#define GOV_BATCH_PAGEABLE 0x1U

typedef struct gov_range_copy {
  gov_address to;
  gov_address from;
  uint64_t bytes;
} gov_range_copy;

typedef struct gov_tensor_copy {
  gov_tensor to;
  gov_tensor from;
} gov_tensor_copy;

/* gov reads the arrays and the shapes during the call only. */
typedef struct gov_batch {
  uint32_t struct_size;
  uint32_t flags;     /* GOV_BATCH_* */
  uint32_t direction; /* GOV_DIRECTION_* */
  uint32_t path;      /* GOV_PATH_* */
  const gov_range_copy *ranges;
  uint64_t range_count;
  const gov_tensor_copy *tensors;
  uint64_t tensor_count;
} gov_batch;

GOV_BEGIN_DECLS

/* Copies a batch behind the stream's earlier work, and waits. No copy is in flight when it returns,
 * even after an error; if the driver failed midway, some entries may have been copied. A batch with
 * nothing to copy makes no driver call. Errors: UNKNOWN_BUFFER, WRONG_DEVICE, ASLEEP, CAPTURING,
 * WOULD_DEADLOCK. Since 1.0. */
GOV_API gov_status gov_stream_transfer(gov_stream *stream, const gov_batch *batch,
                                       gov_error *error);

/* Queues a batch. Memory that is not gov's must stay good until the stream has run it.
 * `completion` may be null; in a capture it must be null. Errors: as gov_stream_transfer.
 * Since 1.0. */
GOV_API gov_status gov_stream_transfer_async(gov_stream *stream, const gov_batch *batch,
                                             gov_completion *completion, gov_error *error);

GOV_END_DECLS

#endif
