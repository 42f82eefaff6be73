// The warm path: the arena, one stream, its own frees. It is inline, so that the C functions make
// no further call.
#pragma once

#include "provider/provider.hpp"

namespace gov {

inline bool Provider::try_allocate(uint64_t bytes, uint64_t align, Stream &stream, gov_tag tag,
                                   gov_buffer &out) {
  if ((bytes | align) >= FreeIndex::size_bound / 4 || !is_power_of_two(align) ||
      !is_warm_for(stream))
    return false;
  Lane &lane = stream.lane();
  const std::scoped_lock lock(lane.lock);
  // A close shuts the warm path and then counts live buffers, under this lock.
  if (!warm_.load(std::memory_order_acquire) || !lane.ledger.knows(tag))
    return false;
  Block *block = arena_.take_own(lane, Shape(bytes, align));
  if (!block)
    return false;
  out = open_buffer(*block, lane, bytes, tag);
  return true;
}

// The caller may hold no reference, and this may be the last buffer. So warm_ is read under the
// lock that the last release counts live buffers under, and nothing is touched after that lock.
inline bool Provider::try_deallocate(const gov_buffer &buffer, Stream &stream) {
  Block *block = BlockPool::fetch(buffer.id);
  if (!block || deserves_fence(buffer.bytes) || !is_warm_for(stream))
    return false;
  Lane &lane = stream.lane();
  const Epoch stamp = lane.timeline.may_be_captured() && !may_skip_fence(lane, buffer.bytes)
                          ? lane.timeline.fence_this_free()
                          : lane.timeline.now();
  const std::scoped_lock lock(lane.lock);
  if (!describes(*block, buffer) || block->owner != &lane || !block->holds.empty() ||
      !warm_.load(std::memory_order_acquire))
    return false;
  lane.ledger.close(*block);
  arena_.give(lane, block, stamp);
  return true;
}

} // namespace gov
