// As in any free, the buffer is locked once to read who has used it, and again to end it.
#include "runtime/pool_frees.hpp"

namespace gov {
namespace {

Cache *pool_cache_of(const LockedBuffer &live) {
  Cache *home = live.owner.home;
  return home->kind == Cache::Kind::pool ? home : nullptr;
}

} // namespace

bool PoolFrees::try_free(const gov_buffer &buffer, const Cache *freer) {
  WaitList waits;
  LockedBuffer first = parts_.buffers.lock(buffer);
  if (!pool_cache_of(first))
    return false;
  const WaitPoint origin = first.owner.origin;
  waits.add_latest(first.block.uses);
  first.lock.unlock();

  waits.add_latest(origin);
  if (freer)
    waits.add_now(*freer->timeline);
  unless(GOV_ERROR_DEVICE_LOST, [&] { parts_.timelines.add_captures(waits); });
  // The allocating stream is the only one that can have the block next, so it need not be awaited.
  WaitList others;
  for (const WaitPoint &point : waits)
    if (!point.timeline->is_graph() &&
        (point.timeline != origin.timeline || !point.timeline->is_current(origin.epoch)))
      others.add(point);
  Timelines::fence(others, true);

  LockedBuffer live = parts_.buffers.lock(buffer);
  Cache *home = pool_cache_of(live);
  if (!home)
    return false;
  for (const WaitPoint &point : waits)
    if (point.timeline->is_graph())
      home->graphs.add(point);
  ReleaseQueue::Draft draft =
      others.empty() ? nullptr : parts_.queue.make(*this, &live.block, live.block.size, others);
  parts_.buffers.close(live);
  if (draft) {
    ++home->returning;
    parts_.queue.push(std::move(draft));
  } else {
    parts_.heap.give_to_pool(*home, &live.block);
  }
  return true;
}

// The cache cannot be retired while a block is on its way back, so the block's owner is still good.
Releaser::Outcome PoolFrees::carry_out(Release &release) noexcept {
  auto *block = static_cast<Block *>(release.subject);
  Cache &home = *static_cast<Owner *>(block->owner)->home;
  const std::scoped_lock lock(home.lock);
  --home.returning;
  parts_.heap.give_to_pool(home, block);
  return Outcome::done;
}

} // namespace gov
