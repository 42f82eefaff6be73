// Grows and trims the arena, under its mutex. Each change is planned under the caches' locks, and
// is then charged and carried out with none of those held.
#include "arena/pager.hpp"

namespace gov {

bool Pager::start() {
  if (is_started_)
    return true;
  const std::scoped_lock lock(pages_.mutex);
  const uint64_t granule = pages_.source.granule();
  if (granule == 0)
    fail(GOV_ERROR_UNSUPPORTED, "the device has no virtual memory management, which the arena "
                                "needs; inject an allocator with gov_provider_set_allocator");
  for (const SizeClass size_class : {large_blocks, small_blocks})
    if (heap_.addresses.reserved_bytes(size_class) == 0 &&
        !heap_.addresses.extend(size_class, granule, pages_.account.budget().ceiling()))
      return false;
  is_started_ = true;
  return true;
}

// If there are too few addresses, the segments that only idle pages and old splices keep go first.
bool Pager::add_addresses(const BlockSpec &spec) {
  const uint64_t granule = pages_.source.granule();
  const uint64_t needed =
      round_up(spec.padded(), granule) + (pages_.source.joins_pages() ? 0 : 2 * granule);
  const uint64_t limit = pages_.account.budget().ceiling();
  if (heap_.addresses.extend(spec.size_class, needed, limit))
    return true;
  splices_.drop_unused();
  release_idle(UINT64_MAX);
  return heap_.addresses.extend(spec.size_class, needed, limit);
}

// The caller holds the idle cache's lock, which guards the holes.
uint64_t Pager::page_size_for(SizeClass size_class, uint64_t growth) const {
  const uint64_t mapped =
      heap_.addresses.reserved_bytes(size_class) - heap_.addresses.holes[size_class].bytes();
  const uint64_t granule = pages_.source.granule();
  const uint64_t size =
      policy::page_size(mapped + growth, growth, pages_.account.budget().ceiling(), granule);
  const uint64_t bound = largest_page;
  return bound == 0 ? size : std::clamp(round_down(bound, granule), granule, size);
}

Pager::Room Pager::room_for(Growth growth) {
  const uint64_t allowed = pages_.account.budget().room();
  const uint64_t bytes =
      growth == Growth::device_full ? std::min(allowed, pages_.source.free_bytes()) : allowed;
  return {bytes, round_down(bytes, pages_.source.granule()),
          bytes < allowed ? GOV_ERROR_OUT_OF_MEMORY : GOV_ERROR_OVER_BUDGET};
}

bool Pager::fill(Remap &remap, uint64_t page_size) {
  remap.lift_pages(splices_);
  if (!remap.fill_gaps(page_size))
    return false;
  if (const uint64_t moved = remap.transaction.pages_moved(); moved != 0)
    note_remap(moved);
  pages_.account.note_peak();
  return true;
}

bool Pager::add_idle_pages(uint64_t bytes, uint64_t room) {
  bytes = round_up(bytes, pages_.source.granule());
  Remap remap = begin_remap();
  std::unique_lock lock(caches_.idle().lock);
  Block *hole = as_block(heap_.addresses.holes[large_blocks].find(bytes));
  if (!hole || bytes > room)
    return false;
  const uint64_t page_size = page_size_for(large_blocks, bytes);
  remap.detach_gap(hole, {hole->start, hole->start + bytes});
  lock.unlock();
  if (!remap.transaction.try_charge(bytes) || !fill(remap, page_size))
    return false;
  lock.lock();
  remap.publish();
  return true;
}

// Detaches the unmapped parts of a window. A small one is rounded up to a whole page, out of
// `spare_room`, so that the next requests need no mapping. Returns the bytes that this adds.
uint64_t Pager::detach_gaps(Remap &remap, const WindowSearch &search, const Window &window,
                            uint64_t page_size, uint64_t spare_room) {
  uint64_t added = 0;
  for (Block *block = window.first; block && block->start < window.range.end;
       block = as_block(block->above)) {
    if (block->index != search.holes)
      continue;
    Range gap = search.gap(*block, window.range);
    const uint64_t extra = excess(page_size, gap.size());
    if (gap.end + extra <= block->end() && added + extra <= spare_room) {
      gap.end += extra;
      added += extra;
    }
    block = remap.detach_gap(block, gap);
  }
  return added;
}

// Finds the window that needs the least mapped. Its holes get idle pages from elsewhere as far as
// the policy or the room demands that, and new pages for the rest.
Grown Pager::grow_in_reserved(Cache &cache, const BlockSpec &spec, Growth growth) {
  const Room room = room_for(growth);
  const WindowSearch search = heap_.search_for(cache, spec, true);
  Remap remap = begin_remap();
  std::optional<CacheAndIdle> locks(std::in_place, cache, caches_.idle());
  if (Block *block = heap_.take_locked(cache, spec))
    return {block};
  const std::optional<Window> window = pages_.source.joins_pages() ? search.best() : search.apart();
  if (!window)
    return {nullptr, GOV_ERROR_OUT_OF_ADDRESS_SPACE, spec.size, 0};

  const uint64_t needed = window->unmapped;
  const uint64_t page_size = page_size_for(spec.size_class, needed);
  const bool moves_all =
      growth == Growth::device_full || debt().prefers_moving(footprint_with(cache, spec, needed));
  const uint64_t to_move = moves_all ? needed : excess(needed, room.usable);
  if (growth == Growth::fresh && to_move != 0)
    return {};
  uint64_t fresh = excess(needed, remap.detach_idle_pages(to_move, window->range));
  if (fresh > room.usable)
    return {nullptr, room.refuser, fresh - room.bytes, room.bytes, excess(spec.size, needed)};
  fresh += detach_gaps(remap, search, *window, page_size,
                       is_exact_ || to_move != 0 ? 0 : room.usable - fresh);
  locks.reset();

  // The charge fails only if another thread has taken the room since it was read.
  if (!remap.transaction.try_charge(fresh))
    return {};
  if (!fill(remap, page_size))
    return {nullptr, GOV_ERROR_OUT_OF_MEMORY, needed, 0, excess(spec.size, needed)};

  const CacheAndIdle locked_again(cache, caches_.idle());
  remap.publish();
  // The heap's search is bounded and could overlook this window, so it is taken directly. If
  // another thread has taken a part of it meanwhile, any other place will do.
  Block *first = heap_.addresses.segment_at(window->range.begin)->find(window->range.begin);
  return {search.is_free(first, window->range) ? heap_.take_across(cache, first, window->range)
                                               : heap_.take_locked(cache, spec)};
}

Grown Pager::grow(Cache &cache, const BlockSpec &spec, Growth growth) {
  const std::scoped_lock lock(pages_.mutex);
  pages_.require_awake();
  const Grown grown = grow_in_reserved(cache, spec, growth);
  if (grown.refusal == GOV_ERROR_OUT_OF_ADDRESS_SPACE && growth != Growth::fresh &&
      add_addresses(spec))
    return grow_in_reserved(cache, spec, growth);
  return grown;
}

uint64_t Pager::trim(uint64_t keep) {
  const std::scoped_lock lock(pages_.mutex);
  return pages_.is_frozen() ? 0 : release_idle(excess(pages_.account.used(), keep));
}

uint64_t Pager::release_idle(uint64_t wanted) {
  Remap remap = begin_remap();
  std::unique_lock lock(caches_.idle().lock);
  const uint64_t bytes = remap.detach_idle_pages(wanted, {});
  lock.unlock();
  remap.lift_pages(splices_);
  remap.transaction.release_lifted();
  splices_.drop_broken();
  heap_.addresses.release_empty_segments();
  return bytes;
}

uint64_t Pager::releasable_bytes() {
  const std::scoped_lock lock(pages_.mutex);
  const std::scoped_lock idle_lock(caches_.idle().lock);
  uint64_t bytes = 0;
  for (const FreeIndex &index : caches_.idle().free) {
    index.each_from_largest([&](Span *span) {
      heap_.addresses.segment_of(*as_block(span)).each_page_in(span->range(), [&](Range page) {
        return (bytes += page.size()) != 0;
      });
      return span->size >= pages_.source.granule();
    });
  }
  return bytes;
}

} // namespace gov
