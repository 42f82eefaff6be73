// What one cache can say about itself. The cache's lock guards all that is read here.
#include "heap/cache.hpp"

namespace gov {

// A cache does not know when each of its frees was made. It only keeps a time before which all have
// completed, and that is enough to tell whether any could be earlier than the claim.
void Cache::add_pending(PendingFrees &sum, uint64_t earlier_than_ns) {
  std::unique_lock guard(lock);
  Timeline &stream = *timeline;
  if (!stream.is_awaitable())
    return;
  const uint64_t bytes = pending_bytes();
  const Epoch last = std::min<Epoch>(newest_stamp, stream.awaitable_epoch());
  const bool has_unfenced = bytes != 0 && last != newest_stamp;
  if (!stream.reached(last)) {
    if (stream.reached(checked_stamp)) {
      settled_ns = std::exchange(checked_ns, now_ns());
      checked_stamp = last;
    }
    sum.add(bytes, settled_ns < earlier_than_ns);
  }
  guard.unlock();
  if (has_unfenced)
    sum.unfenced = stream.handle();
}

void Cache::validate(Census &census) const {
  GOV_REQUIRE(newest_stamp <= timeline->now() && owner->home == this);
  quick.validate();
  for (const FreeIndex &index : free)
    index.validate();
  each_free([&](const Block &block) {
    GOV_REQUIRE(!block.index || block.index == &free[block.size_class]);
    GOV_REQUIRE(block.id == 0 && block.uses.empty() && !block.splice);
    // A wait for the newest stamp must cover all of the cache's frees.
    GOV_REQUIRE(block.stamp <= newest_stamp || timeline->reached(block.stamp));
    census.placed.push_back(&block);
  });
}

} // namespace gov
