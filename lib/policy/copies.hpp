// The tuning of how copies are queued, and of a sleep's copies. These are constants and pure
// functions.
#pragma once

#include "base/bytes.hpp"

#include <cstddef>

namespace gov::policy {

// A kernel launch costs about as much as this many copies.
constexpr size_t fewest_for_kernel = 3;

// Whether a copy is better done by the gathering kernel. Above these sizes the copy engine's higher
// rate makes up for its cost for each entry. That comes sooner where the kernel moves single bytes.
constexpr bool suits_kernel(uint64_t to, uint64_t from, uint64_t bytes) {
  return bytes <= ((to ^ from) % 4 == 0 ? 256 * KiB : 16 * KiB);
}

// A launch gives each entry at most this many blocks, which is enough to fill any GPU.
constexpr uint64_t most_chunks_at_once = 1024;

// The driver's batch call gets this many copies at a time, so that its arrays fit on the stack.
constexpr size_t driver_batch_entries = 256;

// Pageable memory is staged by this many threads, which together fill the bus. Each has two slots
// of this size, so that the bus works on one while the thread works on the other.
constexpr size_t staging_threads = 8;
constexpr uint64_t staging_slot_bytes = 2 * MiB;
// Below this size, waking the threads costs more than it saves.
constexpr uint64_t smallest_staged_job = 4 * MiB;

// A sleep saves contents in pieces of this size, which a pinned provider can serve from scattered
// room.
constexpr uint64_t largest_saved_piece = 256 * MiB;
// It copies across a gap of this size, which is quicker than a further copy. The gap is smaller
// than a page, so it cannot contain unmapped addresses.
constexpr uint64_t largest_saved_gap = 64 * KiB;

} // namespace gov::policy
