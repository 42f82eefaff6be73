// Queueing a batch by the fastest way, and the allocations that are built on copies.
#pragma once

#include "runtime/provider.hpp"

#include <gov/batch.h>

namespace gov {

void transfer(Stream &stream, const gov_batch &batch);
// `completion` may be null.
void transfer_async(Stream &stream, const gov_batch &batch, Epoch *completion);

// Records no use: the caller keeps the memory for as long as the stream or a graph could touch it.
void transfer_kept(Stream &stream, const gov_batch &batch);

// Zeroed if `from` is null.
gov_buffer allocate_initialised(Provider &provider, const Request &request, const void *from);

} // namespace gov
