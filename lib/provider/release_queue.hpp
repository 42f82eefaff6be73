// Freed blocks that wait for more than one stream, for a graph, or for an injected allocator.
#pragma once

#include "base/lists.hpp"
#include "memory/block.hpp"
#include "order/pending_frees.hpp"

namespace gov {

struct Backlog {
  uint64_t pending_bytes = 0;
  uint64_t graph_bytes = 0;
  uint64_t oldest_pending = UINT64_MAX; // a ticket
  uint64_t queued = 0;
  uint64_t completed = 0;
  uint64_t failed = 0;

  [[nodiscard]] bool empty() const { return queued == completed + failed; }
  [[nodiscard]] bool has_pending() const { return oldest_pending != UINT64_MAX; }
};

class ReleaseQueue : Immovable {
public:
  explicit ReleaseQueue(HoldPool &holds) : holds_(holds) {}

  // Takes a held block with its holds. May be called under a lane's lock.
  void push(Block *block);
  // Blocks pushed from now on have this ticket or a later one.
  [[nodiscard]] uint64_t next_ticket() const { return queued_; }
  [[nodiscard]] bool empty() const { return retired_ == queued_; }

  [[nodiscard]] uint64_t retired() const { return retired_; }

  Backlog survey();
  void add_pending(PendingFrees &sum, uint64_t earlier_than_ns);

  // Visits the blocks that are waiting, under the queue's lock.
  template <class Visit>
  void each_waiting(Visit visit) {
    const std::scoped_lock lock(mutex_);
    sort();
    for (const Block *block = waiting_.front(); block; block = as_block(block->link))
      visit(*block);
  }

  // Passes on each block whose holds are reached. For the arena: any thread may call it.
  template <class Release>
  void drain(Release release) {
    if (empty())
      return;
    const std::scoped_lock lock(mutex_);
    sort();
    while (Block *block = ready_.pop()) {
      release(block);
      ++retired_;
    }
  }

  // For an injected allocator, whose release runs with no lock held: one thread alone calls these.
  // The block counts as pending until finish().
  Block *begin();
  void finish(bool released);

private:
  void sort();
  void note_blocker(const WaitPoint &hold);

  HoldPool &holds_;
  SpinLock incoming_lock_;
  Fifo<Block> incoming_;
  std::atomic<uint64_t> queued_{0};
  std::atomic<uint64_t> retired_{0};

  std::mutex mutex_; // before any lane's lock
  Fifo<Block> waiting_;
  Fifo<Block> ready_;
  // No waiting block is ready before one of these is reached, which spares a walk of them all
  // behind a stream that lags. With more timelines than fit, every call walks.
  std::array<WaitPoint, 8> blockers_;
  size_t blocker_count_ = 0;
  uint64_t failed_ = 0;
  uint64_t begun_ticket_ = UINT64_MAX;
  uint64_t begun_bytes_ = 0;
  uint64_t begun_freed_ns_ = 0;
};

} // namespace gov
