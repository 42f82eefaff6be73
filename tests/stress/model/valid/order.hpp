// Timelines, and the release queue that waits on them.
#pragma once

#include "census.hpp"

namespace gov::valid {

// Takes the timeline's mutex, so no lane may be locked.
inline void check_timeline(Lane &lane) {
  Timeline &timeline = lane.timeline;
  const std::scoped_lock lock(timeline.mutex_);
  const Epoch now = timeline.now();
  REQUIRE(timeline.completed() <= now && timeline.requested() <= now);
  REQUIRE(timeline.first_epoch_ <= now && lane.newest_stamp <= now);
  REQUIRE(timeline.count_ <= Timeline::most_fences);
  // An open stream's present epoch has work to come, so nothing may stand for its end.
  const Epoch last = timeline.is_open() ? now - 1 : now;
  Epoch before = timeline.completed();
  for (size_t position = 0; position < timeline.count_; ++position) {
    const Timeline::Fence &fence = timeline.fence_at(position);
    REQUIRE(fence.event && fence.epoch > before);
    before = fence.epoch;
  }
  REQUIRE(before <= last);
  if (timeline.state_ == Timeline::State::closed)
    REQUIRE(before == now);
}

inline void check_holds(const WaitList &holds) {
  for (const WaitPoint *hold = holds.head_; hold; hold = hold->link) {
    REQUIRE(hold->epoch <= hold->timeline->now());
    REQUIRE(holds.find(*hold->timeline) == hold);
  }
}

// Whether the queue will look at its waiting blocks again by the time that this hold is reached.
inline bool is_watched(const ReleaseQueue &queue, const WaitPoint &hold) {
  if (queue.blocker_count_ > queue.blockers_.size())
    return true;
  for (size_t i = 0; i < queue.blocker_count_; ++i)
    if (queue.blockers_[i].timeline == hold.timeline)
      return queue.blockers_[i].epoch <= hold.epoch;
  return false;
}

inline void check_queue(const ReleaseQueue &queue, Census &census) {
  uint64_t length = 0;
  for (const Fifo<Block> *list : {&queue.incoming_, &queue.waiting_, &queue.ready_}) {
    for (const Block *block = list->front(); block; block = as_block(block->link)) {
      REQUIRE(block->index == nullptr && block->id == 0 && block->stamp < queue.queued_);
      REQUIRE(block->link || list->tail_ == block);
      REQUIRE(list == &queue.incoming_ || block->holds.empty() == (list == &queue.ready_));
      block->holds.each([&](const WaitPoint &hold) {
        REQUIRE(hold.timeline->requested() >= hold.epoch);
        REQUIRE(list != &queue.waiting_ || is_watched(queue, hold));
      });
      census.add_placed(*block);
      ++length;
      REQUIRE(length <= queue.queued_);
    }
  }
  REQUIRE(length == queue.queued_ - queue.retired_);
  for (const Block *block : census.tiles())
    check_holds(block->holds);
}

} // namespace gov::valid
