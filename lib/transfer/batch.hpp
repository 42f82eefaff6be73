// A batch is many copies in one direction, which gov checks together and queues in the fastest way.
// Any thread may call these functions, with no lock held.
#pragma once

#include "runtime/provider.hpp"

namespace gov {

// Queues a batch and waits for it.
void transfer(Stream &stream, const gov_batch &batch);
// Queues a batch, and waits only if it has pageable memory. `completion` may be null.
void transfer_async(Stream &stream, const gov_batch &batch, Epoch *completion);

// Queues a batch without recording a use of its buffers. The caller must keep them for as long as
// the stream or a graph could touch them.
void transfer_kept(Stream &stream, const gov_batch &batch);

// Allocates a buffer and fills it from host memory, or with zeros if `from` is null.
gov_buffer allocate_initialised(Provider &provider, const Request &request, const void *from);

} // namespace gov
