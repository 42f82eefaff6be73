#include "memory/lane.hpp"

namespace gov {

// A finished lane's free blocks are idle in all but name, so they can stay for its next stream.
Lane &Lanes::vacant() {
  for (Lane &lane : roster_) {
    if (lane.timeline.is_open())
      continue;
    lane.timeline.advance();
    const std::scoped_lock lock(lane.lock);
    if (lane.timeline.is_finished() && lane.ledger.live_buffers() == 0) {
      lane.freed_bytes = 0;
      lane.origin = {};
      return lane;
    }
  }
  return roster_.adopt(new Lane(device_, pool_, total_));
}

Lane &Lanes::open(const StreamInfo &stream) {
  const std::scoped_lock lock(mutex_);
  Lane &lane = vacant();
  lane.timeline.open(stream);
  return lane;
}

Lane &Lanes::open_graph(Lane &origin, StreamHandle capturing) {
  const std::scoped_lock lock(mutex_);
  Lane &lane = vacant();
  lane.origin = {&origin.timeline, origin.timeline.now()};
  lane.timeline.open_graph(capturing);
  return lane;
}

void Lanes::advance() {
  for (Lane &lane : roster_)
    lane.timeline.advance();
}

} // namespace gov
