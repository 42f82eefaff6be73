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
  std::unique_lock lock(mutex_);
  Lane &lane = vacant();
  lane.timeline.open(stream);
  lock.unlock();
  const std::scoped_lock capture_lock(lane.capture_mutex);
  if (stream.capturable)
    lane.capturable = stream;
  return lane;
}

bool Lanes::close(Lane &lane, bool may_retry) noexcept {
  {
    const std::scoped_lock lock(lane.capture_mutex);
    lane.capturable.reset();
    lane.graph = nullptr;
  }
  if (!lane.timeline.close()) {
    if (may_retry)
      return false;
    lane.timeline.strand();
  }
  const std::scoped_lock lock(lane.lock);
  lane.ledger.report();
  return true;
}

Lane *Lanes::graph_of(Lane &origin) {
  if (!origin.timeline.is_exposed())
    return nullptr;
  const std::scoped_lock capture_lock(origin.capture_mutex);
  if (!origin.capturable || !origin.capturable->is_reachable())
    return nullptr;
  const StreamHandle stream = origin.capturable->handle;
  if (device_.capture_state(stream) != Capture::active)
    return nullptr;
  try {
    if (const uint64_t id = device_.capture_id(stream); !origin.graph || origin.capture_id != id) {
      const std::scoped_lock lock(mutex_);
      Lane &lane = vacant();
      lane.origin = {&origin.timeline, origin.timeline.now()};
      lane.timeline.open_graph(stream);
      origin.graph = &lane;
      origin.timeline.fence_eagerly();
      origin.capture_id = id;
    }
  } catch (const Error &error) {
    // Another thread has just ended the capture.
    if (error.status == GOV_ERROR_CAPTURING)
      return nullptr;
    throw;
  }
  return origin.graph;
}

void Lanes::prepare(Lane &lane, gov_tag tag) {
  if (Lane *first = nullptr; !total_.is_shared &&
                             !first_prepared_.compare_exchange_strong(first, &lane) &&
                             first != &lane) {
    const std::scoped_lock lock(first->lock);
    total_.is_shared = true;
  }
  const std::scoped_lock lock(lane.lock);
  lane.ledger.learn(tag);
}

void Lanes::advance() {
  for (Lane &lane : roster_)
    lane.timeline.advance();
}

} // namespace gov
