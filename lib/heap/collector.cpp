// Collects completed frees. A cache's timeline is polled first, and its blocks are then moved under
// the locks of that cache and of the idle cache.
#include "heap/collector.hpp"

namespace gov {

void Collector::put_idle(Block *block) {
  heap_.put(caches_.idle(), block, 0);
  collected_ = collected_ + 1;
}

void Collector::give_idle(Block *block) {
  const std::scoped_lock lock(caches_.idle().lock);
  put_idle(block);
}

void Collector::collect(Cache &cache, SizeClass size_class, Effort effort) {
  FreeBlocks &index = cache.free[size_class];
  // A stream that frees other streams' blocks has no use for them, so it keeps no working set.
  const bool is_sparing = effort == Effort::light && size_class == small_blocks &&
                          cache.kind == Cache::Kind::stream && !cache.has_handovers;
  const uint64_t keep = is_sparing ? policy::small_working_set : 0;
  const bool takes_quick = size_class == small_blocks && !is_sparing && cache.quick.bytes() != 0;
  if (index.bytes() <= keep && !takes_quick)
    return;
  const WaitPoint newest = cache.newest_free();
  newest.timeline->request_fence(newest.epoch);
  newest.timeline->advance();

  const CacheAndIdle locks(cache, caches_.idle());
  const Epoch completed = cache.timeline->completed();
  if (takes_quick)
    cache.quick.drain(completed, [&](Block *block) { put_idle(block); });
  index.each_from_largest([&](Span *span) {
    Block *block = as_block(span);
    if (is_sparing && (index.bytes() <= keep || block->size < policy::small_refill))
      return false;
    if (block->stamp <= completed) {
      AddressSpace::remove(index, block);
      put_idle(block);
    }
    return true;
  });
  cache.freed_bytes = cache.pending_bytes();
  // Somebody is now waiting for the frees that are left, so later ones must not merge with them.
  if (cache.newest_stamp > completed)
    index.awaited = std::max<Epoch>(index.awaited, cache.newest_stamp);
  if (size_class == small_blocks && index.bytes() + cache.quick.bytes() == 0)
    cache.has_handovers = false;
}

void Collector::collect_others(const Cache &own, SizeClass size_class) {
  for (Cache &cache : caches_)
    if (&cache != &own)
      collect(cache, size_class, Effort::light);
}

void Collector::collect_all() {
  for (Cache &cache : caches_)
    for (const SizeClass size_class : cached_classes)
      collect(cache, size_class, Effort::thorough);
}

void Collector::collect_ended() {
  bool has_ended = false;
  for (Cache &cache : caches_) {
    if (cache.kind == Cache::Kind::stream || !cache.newest_free().reached())
      continue;
    has_ended = true;
    for (const SizeClass size_class : cached_classes)
      collect(cache, size_class, Effort::thorough);
  }
  if (has_ended)
    caches_.retire_ended();
}

bool Collector::close(Cache &cache, bool may_retry) noexcept {
  if (!timelines_.close(*cache.timeline, may_retry))
    return false;
  {
    const std::scoped_lock lock(cache.lock);
    cache.usage.report();
    cache.kind = Cache::Kind::released_stream;
  }
  collect_ended();
  return true;
}

// A stream that has ended its work and has no live buffer may be quiet for long. Its large frees
// merge with idle memory now, so that the next stream does not place its blocks around them.
void Collector::note_synchronized(Cache &cache) {
  if (cache.free[large_blocks].bytes() == 0)
    return;
  std::unique_lock lock(cache.lock);
  const bool is_empty = cache.usage.live_buffers() == 0;
  lock.unlock();
  if (is_empty)
    collect(cache, large_blocks, Effort::thorough);
}

gov_stats Collector::count() {
  gov_stats stats{};
  caches_.each_account([&](const Usage &usage, Cache *cache) {
    stats.live_bytes += usage.live_bytes();
    stats.live_buffers += usage.live_buffers();
    stats.allocations += usage.allocations();
    stats.frees += usage.frees();
    if (cache) {
      const uint64_t pending = cache->pending_bytes();
      (cache->timeline->is_awaitable() ? stats.pending_bytes : stats.graph_bytes) += pending;
      stats.idle_bytes += cache->free_bytes() - pending;
    }
  });
  const Backlog backlog = queue_.survey();
  stats.pending_bytes += backlog.pending_bytes;
  stats.graph_bytes += backlog.graph_bytes;
  stats.releases_queued = backlog.buffers_queued;
  stats.releases_completed = backlog.buffers_released;
  stats.releases_failed = backlog.buffers_failed;
  return stats;
}

} // namespace gov
