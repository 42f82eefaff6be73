// The live blocks of all GPUs, by address, and their statistics. PyTorch frees by the address
// alone, so this is where a free finds its buffer and its stream. Thread-safe.
#pragma once

#include "counters.hpp"
#include "streams.hpp"

#include <c10/util/flat_hash_map.h>

#include <optional>
#include <thread>

namespace gov_torch {

// What a snapshot or a checkpoint says of a live block.
struct BlockFacts {
  [[nodiscard]] DeviceIndex device() const {
    return static_cast<DeviceIndex>(buffer.device.ordinal);
  }

  gov_buffer buffer{};
  cudaStream_t handle = nullptr;
  PoolId pool = no_pool;
  Context context; // the stack that allocated it, if history was on
};

struct Block {
  BlockFacts facts;
  Stream stream;
  std::vector<c10::cuda::CUDAStream> far_uses; // the streams of other GPUs that have used it
};

// The ledger is held for a few nanoseconds, twice for each tensor. To let go of a mutex costs as
// much as to take it, while this lock needs only a store.
class SpinLock {
public:
  void lock() {
    while (is_held_.exchange(true, std::memory_order_acquire))
      std::this_thread::yield();
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

private:
  std::atomic<bool> is_held_{false};
};

class Ledger {
public:
  void add(Block &&block) {
    const gov_buffer buffer = block.facts.buffer;
    const std::scoped_lock lock(lock_);
    blocks_.emplace(buffer.address / alignment, std::move(block));
    counters_[buffer.device.ordinal].add(buffer.bytes);
  }

  // Both give nothing for an address at which no block of gov's starts.
  std::optional<Block> take(const void *pointer) {
    const std::scoped_lock lock(lock_);
    const auto found = locate(pointer);
    if (found == blocks_.end())
      return std::nullopt;
    std::optional<Block> block = std::move(found->second);
    blocks_.erase(found);
    counters_[block->facts.buffer.device.ordinal].remove(block->facts.buffer.bytes);
    return block;
  }

  std::optional<BlockFacts> find(const void *pointer) {
    const std::scoped_lock lock(lock_);
    const auto found = locate(pointer);
    return found == blocks_.end() ? std::nullopt : std::optional(found->second.facts);
  }

  void add_far_use(const void *pointer, c10::cuda::CUDAStream stream) {
    const std::scoped_lock lock(lock_);
    if (const auto found = locate(pointer); found != blocks_.end())
      if (auto &uses = found->second.far_uses; std::ranges::count(uses, stream) == 0)
        uses.push_back(stream);
  }

  // A GPU's blocks in one pool, or with no_pool all of them, in order of address.
  std::vector<BlockFacts> list(DeviceIndex device, PoolId pool) {
    std::vector<BlockFacts> listed;
    std::unique_lock lock(lock_);
    for (const auto &[key, block] : blocks_)
      if (block.facts.device() == device && (pool == no_pool || block.facts.pool == pool))
        listed.push_back(block.facts);
    lock.unlock();
    std::ranges::sort(listed, {}, [](const BlockFacts &block) { return block.buffer.address; });
    return listed;
  }

  // Calls `action` with a GPU's counters, under the lock.
  auto with_counters(DeviceIndex device, auto action) {
    const std::scoped_lock lock(lock_);
    return action(counters_.at(static_cast<size_t>(device)));
  }

private:
  using Blocks = ska::flat_hash_map<uint64_t, Block>;

  Blocks::iterator locate(const void *pointer) {
    const gov_address address = as_address(pointer);
    return address % alignment == 0 ? blocks_.find(address / alignment) : blocks_.end();
  }

  SpinLock lock_;
  Blocks blocks_;
  std::array<Counters, C10_COMPILE_TIME_MAX_GPUS> counters_;
};

} // namespace gov_torch
