#include "provider/release_queue.hpp"

#include <algorithm>
#include <span>

namespace gov {

void ReleaseQueue::push(Block *block) {
  block->holds.each([](const WaitPoint &hold) { hold.timeline->request_fence(hold.epoch); });
  const std::scoped_lock lock(incoming_lock_);
  block->stamp = queued_++;
  incoming_.push(block);
}

void ReleaseQueue::note_blocker(const WaitPoint &hold) {
  if (blocker_count_ > blockers_.size())
    return;
  for (WaitPoint &blocker : std::span(blockers_).first(blocker_count_)) {
    if (blocker.timeline == hold.timeline) {
      blocker.epoch = std::min(blocker.epoch, hold.epoch);
      return;
    }
  }
  if (blocker_count_ < blockers_.size())
    blockers_[blocker_count_] = hold;
  ++blocker_count_;
}

void ReleaseQueue::sort() {
  Fifo<Block> unsorted;
  if (blocker_count_ > blockers_.size() ||
      std::ranges::any_of(std::span(blockers_).first(blocker_count_), &WaitPoint::reached)) {
    unsorted.append(waiting_);
    blocker_count_ = 0;
  }
  {
    const std::scoped_lock lock(incoming_lock_);
    unsorted.append(incoming_);
  }
  while (Block *block = unsorted.pop()) {
    block->holds.remove_if(holds_, [](const WaitPoint &hold) { return hold.reached(); });
    block->holds.each([&](const WaitPoint &hold) { note_blocker(hold); });
    (block->holds.empty() ? ready_ : waiting_).push(block);
  }
}

Backlog ReleaseQueue::survey() {
  const std::scoped_lock lock(mutex_);
  Backlog backlog{begun_bytes_, 0, begun_ticket_, queued_, retired_ - failed_, failed_};
  sort();
  for (const Fifo<Block> *list : {&waiting_, &ready_}) {
    for (const Block *block = list->front(); block; block = as_block(block->link)) {
      if (block->holds.all([](const WaitPoint &hold) { return hold.timeline->is_awaitable(); })) {
        backlog.pending_bytes += block->size;
        backlog.oldest_pending = std::min(backlog.oldest_pending, block->stamp);
      } else {
        backlog.graph_bytes += block->size;
      }
    }
  }
  return backlog;
}

void ReleaseQueue::add_pending(PendingFrees &sum, uint64_t earlier_than_ns) {
  const std::scoped_lock lock(mutex_);
  sort();
  sum.add(begun_bytes_, begun_freed_ns_ <= earlier_than_ns);
  for (const Fifo<Block> *list : {&waiting_, &ready_})
    for (const Block *block = list->front(); block; block = as_block(block->link))
      sum.add(block->holds, block->size, block->bytes <= earlier_than_ns);
}

Block *ReleaseQueue::begin() {
  const std::scoped_lock lock(mutex_);
  if (ready_.empty())
    sort();
  Block *block = ready_.pop();
  if (block) {
    begun_ticket_ = block->stamp;
    begun_bytes_ = block->size;
    begun_freed_ns_ = block->bytes;
  }
  return block;
}

void ReleaseQueue::finish(bool released) {
  const std::scoped_lock lock(mutex_);
  begun_ticket_ = UINT64_MAX;
  begun_bytes_ = 0;
  failed_ += released ? 0 : 1;
  ++retired_;
}

} // namespace gov
