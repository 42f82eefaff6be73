#include "memory/lane.hpp"

namespace gov {

void Lane::add_pending(PendingFrees &sum, uint64_t earlier_than_ns) {
  if (!timeline.is_awaitable())
    return;
  std::unique_lock guard(lock);
  const uint64_t bytes = pending_bytes();
  const Epoch last = std::min<Epoch>(newest_stamp, timeline.awaitable_epoch());
  const bool has_unfenced = bytes != 0 && last != newest_stamp;
  if (!timeline.reached(last)) {
    if (timeline.reached(checked_stamp)) {
      settled_ns = std::exchange(checked_ns, now_ns());
      checked_stamp = last;
    }
    sum.add(bytes, settled_ns < earlier_than_ns);
  }
  guard.unlock();
  if (has_unfenced)
    sum.unfenced = timeline.handle();
}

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
  lane.graph = {};
  lane.capturing = nullptr;
  if (stream.capturable)
    lane.capturable = stream;
  return lane;
}

bool Lanes::close(Lane &lane, bool may_retry) noexcept {
  // A lane can be reopened as soon as its timeline is closed. The mutex makes the next stream wait.
  std::unique_lock capture_lock(lane.capture_mutex);
  if (!lane.timeline.close()) {
    if (may_retry)
      return false;
    // This is the last chance to find the graph that it is capturing.
    capture_lock.unlock();
    succeeds([&] { graph_of(lane); });
    capture_lock.lock();
    lane.timeline.strand();
  }
  lane.capturable.reset();
  capture_lock.unlock();
  const std::scoped_lock lock(lane.lock);
  lane.ledger.report();
  return true;
}

Lane *Lanes::graph_of(Lane &origin) {
  if (!origin.timeline.may_be_captured())
    return nullptr;
  const std::scoped_lock capture_lock(origin.capture_mutex);
  const auto latest = [&] {
    return origin.graph.timeline && !origin.graph.reached() ? &lane_of(origin.graph) : nullptr;
  };
  if (!origin.capturable)
    return origin.timeline.is_stranded() ? latest() : nullptr;
  // Another thread's per-thread stream can only be capturing while the legacy stream is blocked.
  const StreamHandle stream = origin.capturable->covering_handle();
  const Capture capture = device_.capture_state(stream);
  if (!origin.capturable->is_reachable())
    return capture == Capture::none ? nullptr : latest();
  if (capture != Capture::active)
    return nullptr;
  try {
    if (const uint64_t id = device_.capture_id(stream);
        !origin.graph.timeline || origin.capture_id != id) {
      const std::scoped_lock lock(mutex_);
      Lane &lane = vacant();
      lane.origin = {&origin.timeline, origin.timeline.now()};
      lane.timeline.open_graph(stream);
      origin.graph = {&lane.timeline, lane.timeline.now()};
      origin.capturing = &lane;
      origin.timeline.fence_eagerly();
      origin.capture_id = id;
    }
  } catch (const Error &error) {
    // Another thread has just ended the capture.
    if (error.status == GOV_ERROR_CAPTURING)
      return nullptr;
    throw;
  }
  return &lane_of(origin.graph);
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
