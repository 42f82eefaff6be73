// A checkpoint is the live blocks of one pool. mode="reduce-overhead" replays graphs with no call
// of the allocator, and then restores a checkpoint so that the next capture sees their outputs as
// live. It is a plain value. Nobody else uses the pool while one is taken or restored.
#pragma once

#include "blocks.hpp"

namespace gov_torch {

struct Checkpoint final : caching::AllocatorState {
  Checkpoint(PoolId pool, std::vector<BlockFacts> live) : pool(pool), live(std::move(live)) {}

  // Frees all that is live in the pool, and allocates the checkpoint's blocks at their addresses.
  caching::CheckpointDelta restore(Gpu &gpu, Blocks &blocks, c10::DeleterFnPtr deleter) const {
    const Destination destination = gpu.pools.find(pool);
    TORCH_CHECK(destination.pool, "the checkpoint's memory pool has been released");
    caching::CheckpointDelta delta;
    for (const BlockFacts &block : blocks.ledger.list(gpu.index, pool))
      blocks.free(delta.ptrs_freed.emplace_back(as_pointer(block.buffer.address)));
    for (const BlockFacts &block : live) {
      void *pointer = blocks.allocate(gpu, block.buffer.bytes, gpu.streams.of_handle(block.handle),
                                      destination, block.buffer.address);
      delta.dataptrs_allocd.emplace_back(pointer, pointer, deleter,
                                         c10::Device(c10::kCUDA, gpu.index));
    }
    return delta;
  }

  PoolId pool;
  std::vector<BlockFacts> live;
};

} // namespace gov_torch
