// The general path of a free: working out what a block must wait behind.
#include "provider/provider.hpp"

#include "provider/registry.hpp"

namespace gov {
namespace {

// Gives its tag.
gov_tag require_not_region(const Block &block) {
  if (block.is_region)
    fail(GOV_ERROR_INVALID_ARGUMENT, "the buffer is a region's; use gov_region_release");
  return block.tag;
}

// A free goes through on a lost device, where there is nothing left to wait for.
template <class Action>
void unless_lost(Action action) {
  try {
    action();
  } catch (const Error &error) {
    if (error.status != GOV_ERROR_DEVICE_LOST)
      throw;
  }
}

} // namespace

Provider::LockedBlock Provider::lock_live(const gov_buffer &buffer) {
  // An id is set after its owner, so a match shows that the owner is one of this provider's lanes.
  if (Block *block = lanes_.pool().locate(buffer.id); block && describes(*block, buffer)) {
    Lane &lane = *block->owner;
    std::unique_lock lock(lane.lock);
    if (describes(*block, buffer))
      return {*block, lane, std::move(lock)};
  }
  fail(GOV_ERROR_UNKNOWN_BUFFER,
       "the buffer of %" PRIu64 " bytes at %#" PRIx64 " (id %#" PRIx64 ") is not live in this "
       "provider: it was freed already, was altered, or is another provider's",
       buffer.bytes, buffer.address, buffer.id);
}

Provider::LockedBlock Provider::lock_used(gov_buffer buffer) {
  if (Block *block = lanes_.pool().locate(buffer.id); block && block->is_region) {
    Lane &lane = lanes_.idle();
    std::unique_lock lock(lane.lock);
    buffer.bytes = block->bytes;
    if (block->is_region && describes(*block, buffer))
      return {*block, lane, std::move(lock)};
  }
  return lock_live(buffer);
}

User Provider::user(Stream &stream) {
  require_same_device(stream);
  stream.require_usable();
  Lane &lane = stream.lane_in(*this);
  return {&lane, graph_of(lane)};
}

void Provider::record_use(const gov_buffer &buffer, User user) {
  const LockedBlock live = lock_used(buffer);
  for (Lane *lane : {user.stream, user.graph})
    if (lane && lane != &live.lane && user.graph != &live.lane)
      live.block.holds.add(holds_, lane->timeline, lane->timeline.now());
}

// The lane that work on the stream goes to from this thread, or null if none can be queued.
Lane *Provider::lane_for_free(Stream &stream, Lane &lane) {
  if (process::in_host_function() || !stream.is_reachable() || device_.is_lost())
    return nullptr;
  const Capture capture = stream.capture_state();
  if (capture == Capture::broken)
    return nullptr;
  return capture == Capture::active ? graph_of(lane) : &lane;
}

// Work on a capturing stream runs at each replay, so to wait behind it is to wait for its graph.
void Provider::hold_for_captures(WaitList &holds) {
  if (device_.is_lost())
    return;
  const bool asks_driver = !process::in_host_function();
  if (!asks_driver)
    capture_probe_.refresh(holds);
  holds.each([&](const WaitPoint &hold) {
    if (!may_be_captured(hold))
      return;
    Lane *graph = asks_driver ? graph_of(lane_of(hold)) : lane_of(hold).capturing.load();
    if (graph && graph->timeline.is_graph())
      holds.add(holds_, graph->timeline, graph->timeline.now());
  });
}

void Provider::add_guards(WaitList &holds) {
  const std::scoped_lock lock(guards_lock_);
  holds.add_latest(holds_, guards_);
}

void Provider::fence_holds(const WaitList &holds, bool all, uint64_t handed_over) {
  holds.each([&](const WaitPoint &hold) {
    Timeline &timeline = *hold.timeline;
    if (process::in_host_function()) {
      timeline.allow_any_thread_to_fence(hold.epoch);
    } else if (all || timeline.may_be_captured() ||
               (handed_over != 0 && timeline.note_handover(handed_over))) {
      timeline.request_fence(hold.epoch);
      timeline.fence();
    }
  });
}

// Takes a live buffer of the lane `allocator`, which waits for `holds`. If `reuser` is all that
// they name, that lane gets it back at once; otherwise it is queued. Nothing changes if this
// throws.
void Provider::free_behind(const gov_buffer &buffer, const Lane &allocator, Lane *reuser,
                           WaitList &holds, bool fence) {
  const bool injected = injected_.is_installed();
  const bool direct = reuser && !injected && !pinned_ && holds.all([&](const WaitPoint &hold) {
    return hold.timeline == &reuser->timeline || hold.reached();
  });
  const bool is_handover = !direct || reuser != &allocator;
  // The fences come first, so that a claim which sees the free pending can rely on them.
  fence_holds(holds, fence || injected || pinned_ || deserves_fence(buffer.bytes),
              is_handover ? std::max(buffer.bytes, placement_step) : 0);
  LockedBlock live = lock_live(buffer);
  Block &block = live.block;
  if (!direct) {
    // The block gets a copy: once queued, it and its holds may be gone at any moment.
    ScopedHolds copy(holds_);
    holds.each([&](const WaitPoint &hold) { copy.add(holds_, *hold.timeline, hold.epoch); });
    std::swap(block.holds, static_cast<WaitList &>(copy));
    live.lane.ledger.close(block);
    block.bytes = now_ns();
    queue_.push(&block);
    live.lock.unlock();
  } else {
    block.holds.clear(holds_);
    live.lane.ledger.close(block);
    live.lock.unlock();
    const Epoch stamp = holds.find(reuser->timeline)->epoch;
    const std::scoped_lock lock(reuser->lock);
    if (is_handover)
      arena_.hand_over(*reuser, &block, stamp);
    else
      arena_.give(*reuser, &block, stamp);
  }
  if (injected)
    worker_.wake();
}

void Provider::deallocate(const gov_buffer &buffer, Stream *stream) {
  if (stream)
    require_same_device(*stream);
  // This may be the last buffer, which alone keeps the provider alive.
  const Ref<Provider> reference = share(this);
  Lane *freer = stream ? &stream->lane_in(*this) : nullptr;
  ScopedHolds holds(holds_);
  LockedBlock live = lock_live(buffer);
  const gov_tag tag = require_not_region(live.block);
  Lane &allocator = live.lane;
  const bool has_uses = !live.block.holds.empty();
  holds.add_latest(holds_, live.block.holds);
  live.lock.unlock();

  Lane *reuser = nullptr;
  bool ordered = &allocator == &lanes_.idle();
  unless_lost([&] {
    reuser = stream ? lane_for_free(*stream, *freer) : nullptr;
    if (reuser == &allocator)
      ordered = true;
    else if (stream && reuser == freer && !ordered)
      ordered = allocator.timeline.order(stream->handle(), allocator.timeline.now(), true);
  });

  if (!ordered)
    holds.add_now(allocator.timeline);
  // A buffer from a capture can be used on its stream after the capture, like any other.
  if (const WaitPoint &origin = allocator.origin; origin.timeline && reuser != &allocator)
    holds.add(holds_, *origin.timeline, origin.timeline->latest_since(origin.epoch));

  // A capture reuses only what it allocated: each replay may read any other buffer again.
  if (stream && (!reuser || (reuser->timeline.is_graph() && reuser != &allocator)))
    holds.add_now(freer->timeline);
  if (!stream)
    add_guards(holds);
  unless_lost([&] { hold_for_captures(holds); });
  if (reuser)
    holds.add_now(reuser->timeline);
  trace_.log(TraceLog::Action::free, buffer.address, buffer.bytes, stream, tag);
  free_behind(buffer, allocator, reuser, holds, has_uses || (stream && stream->is_per_thread()));
}

void Provider::deallocate_sync(const gov_buffer &buffer) {
  if (process::in_host_function()) {
    deallocate(buffer, nullptr);
    return;
  }
  // This may be the last buffer, which alone keeps the provider alive.
  const Ref<Provider> reference = share(this);
  const gov_tag tag = require_not_region(lock_live(buffer).block);
  const uint64_t began_ns = now_ns();
  unless_lost([&] {
    if (registry::any_capturing(id_) ||
        !device_.capture_gate().try_wait([&] { device_.synchronize_all(); }))
      fail(GOV_ERROR_CAPTURING, "waiting for the device would break a graph capture in progress; "
                                "use gov_provider_deallocate, or end the capture first");
  });
  for (Lane &lane : lanes_)
    lane.timeline.note_drain(began_ns);

  // Only graphs can still touch it.
  ScopedHolds holds(holds_);
  {
    const LockedBlock live = lock_live(buffer);
    holds.add_latest(holds_, live.block.holds);
    holds.add_now(live.lane.timeline);
  }
  holds.remove_if(holds_, [](const WaitPoint &hold) { return !hold.timeline->is_graph(); });
  trace_.log(TraceLog::Action::free, buffer.address, buffer.bytes, nullptr, tag);
  free_behind(buffer, lanes_.idle(), nullptr, holds, false);
  advance_queue();
}

bool Provider::is_capturing() {
  for (Lane &lane : lanes_)
    if (lane.timeline.is_capturing())
      return true;
  return false;
}

} // namespace gov
