// The entry points of <gov/batch.h> queue batches of copies. The stream and its providers do the
// locking.
#include "capi/call.hpp"

#include "transfer/batch.hpp"

using namespace gov;

namespace {

gov_batch read_batch(const gov_batch *theirs) {
  const gov_batch batch = read_struct(theirs, "batch");
  check_flags(batch.flags, GOV_BATCH_PAGEABLE, "batch->flags");
  if (batch.direction < GOV_DIRECTION_UPLOAD || batch.direction > GOV_DIRECTION_WITHIN)
    fail(GOV_ERROR_INVALID_ARGUMENT, "`batch->direction` is %u, not one of GOV_DIRECTION_*",
         batch.direction);
  if (batch.path > GOV_PATH_PLAIN)
    fail(GOV_ERROR_INVALID_ARGUMENT, "`batch->path` is %u, not one of GOV_PATH_*", batch.path);
  checked_array(batch.ranges, batch.range_count, "batch->ranges");
  checked_array(batch.tensors, batch.tensor_count, "batch->tensors");
  return batch;
}

} // namespace

gov_status gov_stream_transfer(gov_stream *stream, const gov_batch *batch, gov_error *error) {
  return guard(__func__, error, [&] { transfer(unwrap(stream), read_batch(batch)); });
}

gov_status gov_stream_transfer_async(gov_stream *stream, const gov_batch *batch,
                                     gov_completion *completion, gov_error *error) {
  return guard(__func__, error,
               [&] { transfer_async(unwrap(stream), read_batch(batch), completion); });
}
