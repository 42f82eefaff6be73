// The general path of a free: working out what a block must wait behind.
#include "provider/provider.hpp"

#include "provider/registry.hpp"

namespace gov {
namespace {

// Holds that go back to the pool unless a block takes them.
struct ScopedHolds : Holds, Immovable {
  explicit ScopedHolds(HoldPool &holds) : pool(holds) {}
  ~ScopedHolds() { clear(pool); }

  void add_now(Timeline &timeline) { add(pool, timeline, timeline.now()); }

  HoldPool &pool;
};

// Keeps the provider alive through the free of what may be its last buffer.
struct Reference : Immovable {
  explicit Reference(Provider &held) : provider(held) { provider.retain(); }
  ~Reference() { provider.release(); }

  Provider &provider;
};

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

void Provider::record_use(const gov_buffer &buffer, Stream &stream) {
  require_own(stream);
  stream.require_usable();
  Lane *graph = stream.capture_state() == Capture::active ? &stream.graph_lane() : nullptr;
  const LockedBlock live = lock_live(buffer);
  for (Lane *user : {&stream.lane(), graph})
    if (user && user != &live.lane && graph != &live.lane)
      live.block.holds.add(holds_, user->timeline, user->timeline.now());
}

// The lane that work on the stream goes to from this thread, or null if none can be queued.
Lane *Provider::lane_for_free(Stream &stream) {
  if (process::in_host_function() || !stream.is_reachable() || device_.is_lost())
    return nullptr;
  const Capture capture = stream.capture_state();
  if (capture == Capture::broken)
    return nullptr;
  return capture == Capture::active ? &stream.graph_lane() : &stream.lane();
}

// Takes a live buffer, which waits for `holds` and its recorded uses. If `reuser` is all that they
// name, that lane gets it back at once; otherwise it is queued. Nothing changes if this throws.
void Provider::free_behind(const gov_buffer &buffer, Lane *reuser, Holds &holds, bool fence) {
  LockedBlock live = lock_live(buffer);
  Block &block = live.block;
  const bool injected = injected_.is_installed();
  fence = fence || injected || !block.holds.empty() || deserves_fence(buffer.bytes);
  holds.add_latest(holds_, block.holds);
  const bool direct = reuser && !injected && holds.all([&](const Hold &hold) {
    return hold.timeline == &reuser->timeline || hold.reached();
  });
  if (!direct) {
    // The block gets a copy: once queued, it and its holds may be gone at any moment.
    ScopedHolds copy(holds_);
    holds.each([&](const Hold &hold) { copy.add(holds_, *hold.timeline, hold.epoch); });
    std::swap(block.holds, static_cast<Holds &>(copy));
    live.lane.ledger.close(block);
    queue_.push(&block);
    live.lock.unlock();
  } else {
    block.holds.clear(holds_);
    live.lane.ledger.close(block);
    live.lock.unlock();
    const std::scoped_lock lock(reuser->lock);
    arena_.give(*reuser, &block);
    if (fence)
      reuser->timeline.want(reuser->newest_stamp);
  }
  if (fence && !process::in_host_function())
    holds.each([](const Hold &hold) { hold.timeline->fence(); });
  if (injected)
    worker_.wake();
}

void Provider::deallocate(const gov_buffer &buffer, Stream *stream) {
  if (stream)
    require_own(*stream);
  const Reference reference(*this);
  Lane &allocator = lock_live(buffer).lane;
  Lane *reuser = nullptr;
  bool ordered = &allocator == &lanes_.idle();
  try {
    reuser = stream ? lane_for_free(*stream) : nullptr;
    if (reuser == &allocator)
      ordered = true;
    else if (stream && reuser == &stream->lane() && !ordered)
      ordered = allocator.timeline.order(stream->handle(), allocator.timeline.now());
  } catch (const Error &error) {
    if (error.status != GOV_ERROR_DEVICE_LOST)
      throw;
    reuser = nullptr;
  }

  ScopedHolds holds(holds_);
  if (!ordered)
    holds.add_now(allocator.timeline);
  // A buffer from a capture can be used on its stream after the capture, like any other.
  if (const Hold &origin = allocator.origin; origin.timeline && reuser != &allocator)
    holds.add(holds_, *origin.timeline, origin.timeline->latest_since(origin.epoch));
  if (reuser)
    holds.add_now(reuser->timeline);
  // A capture reuses only what it allocated: each replay may read any other buffer again.
  if (stream && (!reuser || (reuser->timeline.is_graph() && reuser != &allocator)))
    holds.add_now(stream->lane().timeline);
  if (!stream) {
    const std::scoped_lock lock(guards_lock_);
    holds.add_latest(holds_, guards_);
  }
  free_behind(buffer, reuser, holds, stream && stream->is_per_thread());
}

void Provider::deallocate_sync(const gov_buffer &buffer) {
  if (process::in_host_function()) {
    deallocate(buffer, nullptr);
    return;
  }
  const Reference reference(*this);
  Lane &allocator = lock_live(buffer).lane;
  try {
    if (registry::any_capturing(id_))
      fail(GOV_ERROR_CAPTURING, "waiting for the device would break a graph capture in progress; "
                                "use gov_provider_deallocate, or end the capture first");
    for (Lane &lane : lanes_)
      lane.timeline.before_drain();
    device_.synchronize_all();
  } catch (const Error &error) {
    if (error.status != GOV_ERROR_DEVICE_LOST)
      throw;
  }
  for (Lane &lane : lanes_)
    lane.timeline.after_drain();

  // Only graphs can still touch it.
  ScopedHolds holds(holds_);
  if (allocator.timeline.is_graph())
    holds.add_now(allocator.timeline);
  lock_live(buffer).block.holds.remove_if(
      holds_, [](const Hold &use) { return !use.timeline->is_graph(); });
  free_behind(buffer, nullptr, holds, false);
  advance_queue();
}

bool Provider::is_capturing() {
  for (Lane &lane : lanes_)
    if (lane.timeline.is_capturing())
      return true;
  return false;
}

} // namespace gov
