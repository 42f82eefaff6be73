// The arena's footprint: reserving addresses, and when to add, move and release pages.
#include "memory/arena.hpp"

#include "memory/remap.hpp"

#include <algorithm>

namespace gov {
namespace {

// Mapping costs the same for any page up to this size.
constexpr uint64_t largest_page = 32 * MiB;

} // namespace

std::unique_ptr<Space> Arena::reserve(SizeClass size_class, uint64_t size) {
  for (; size >= source_.granule(); size /= 2) {
    if (const std::optional<uint64_t> start = source_.reserve(size)) {
      const Range range{*start, *start + size};
      AtScopeEnd undo([&] { source_.unreserve(range); });
      auto space = std::make_unique<Space>(source_, range, size_class, lanes_.pool().take());
      undo.dismiss();
      return space;
    }
  }
  fail(GOV_ERROR_OUT_OF_ADDRESS_SPACE,
       "no address space could be reserved for the arena; check ulimit -v");
}

void Arena::build() {
  if (is_built())
    return;
  const std::scoped_lock lock(growth_mutex_);
  if (source_.granule() == 0)
    fail(GOV_ERROR_UNSUPPORTED, "the device has no virtual memory management, which the arena "
                                "needs; inject an allocator with gov_provider_set_allocator");
  // Moving pages leaves holes, so large blocks get more addresses than the device has memory.
  const uint64_t device = std::min(std::bit_ceil(source_.total_bytes()), FreeIndex::size_bound / 4);
  if (!spaces_[large_blocks])
    spaces_[large_blocks] = reserve(large_blocks, 2 * device);
  if (!spaces_[small_blocks])
    spaces_[small_blocks] = reserve(small_blocks, std::min(device, capacity() / 2));
  built_ = true;
}

Arena::~Arena() {
  splices_.clear();
  Pager pager(source_, account_, access_, pages_in_hand_);
  for (const auto &space : spaces_) {
    if (!space)
      continue;
    bool unmapped = true;
    for (const Block *block = space->find(space->range().begin); block;) {
      // Up to the next hole, since a page can lie under several blocks.
      Range mapped{block->start, block->start};
      for (; block && block->index != &space->holes; block = as_block(block->above))
        mapped.end = block->end();
      unmapped &= pager.clear(*space, mapped);
      block = block ? as_block(block->above) : nullptr;
    }
    if (unmapped)
      source_.unreserve(space->range());
  }
}

// The search for mapped windows is bounded, so it could overlook the one that was just filled.
Block *Arena::take_window(Lane &lane, const WindowSearch &search, Range range) {
  Block *first = spaces_[search.shape.size_class]->find(range.begin);
  return search.is_free(first, range) ? take_across(lane, first, range)
                                      : take_locked(lane, search.shape);
}

// Large pages are quicker to map, but a live block strands the rest of the pages that it touches.
// So they stay a small share of the footprint or of the request, and a far smaller one of a limit.
uint64_t Arena::page_size_for(const Space &space, uint64_t growth, uint64_t request) const {
  const uint64_t mapped = space.range().size() - space.holes.bytes();
  uint64_t size =
      request >= 4 * largest_page ? largest_page : std::min(largest_page, (mapped + growth) / 32);
  if (const uint64_t limit = account_.budget().ceiling(); limit != 0)
    size = std::min(size, limit / 2048);
  return std::max(source_.granule(), std::bit_floor(size));
}

bool Arena::prefers_splicing(const Shape &shape, uint64_t growth) {
  return move_policy_.prefers_splicing(account_.used() + growth,
                                       lanes_.peak_live_bytes_with(shape.size));
}

bool Arena::prefers_moving(const Shape &shape, uint64_t growth) {
  return move_policy_.prefers_moving(account_.used() + growth,
                                     lanes_.peak_live_bytes_with(shape.size));
}

void Arena::note_moves(uint64_t pages) {
  move_policy_.note_moves(pages);
  pages_moved_ += pages;
}

Arena::Room Arena::room_for(Growth growth) {
  const uint64_t allowed = account_.budget().room();
  const uint64_t bytes =
      growth == Growth::device_full ? std::min(allowed, source_.free_bytes()) : allowed;
  return {bytes, round_down(bytes, source_.granule()),
          bytes < allowed ? GOV_ERROR_OUT_OF_MEMORY : GOV_ERROR_OVER_BUDGET};
}

// Adds idle memory for large blocks, wherever there are addresses.
bool Arena::add_pages(const Shape &shape, uint64_t bytes, uint64_t room) {
  Space &space = *spaces_[large_blocks];
  bytes = round_up(bytes, source_.granule());
  Remap remap(*this);
  uint64_t page_size = 0;
  {
    const std::scoped_lock lock(idle_.lock);
    Block *hole = as_block(space.holes.find(bytes));
    if (!hole || bytes > room || !remap.try_charge(bytes))
      return false;
    page_size = page_size_for(space, bytes, shape.size);
    remap.claim_gap(hole, {hole->start, hole->start + bytes});
  }
  if (!remap.fill_gaps(page_size))
    return false;
  const std::scoped_lock lock(idle_.lock);
  remap.publish();
  return true;
}

Grown Arena::grow(Lane &lane, const Shape &shape, Growth growth) {
  const std::scoped_lock growing(growth_mutex_);
  if (frozen_)
    fail_asleep();
  const Room room = room_for(growth);
  Space &space = *spaces_[shape.size_class];
  const WindowSearch search = search_for(lane, shape, true);
  Remap remap(*this);
  std::optional<Window> window;
  uint64_t page_size = 0;
  {
    const LaneAndIdle locks(lane, idle_);
    if (Block *block = take_locked(lane, shape))
      return {block};
    window = source_.joins_pages() ? search.best() : search.apart();
    if (!window)
      return {nullptr, GOV_ERROR_OUT_OF_ADDRESS_SPACE, shape.size, 0};

    const uint64_t need = window->unmapped;
    page_size = page_size_for(space, need, shape.size);
    const uint64_t to_move = growth == Growth::device_full || prefers_moving(shape, need)
                                 ? need
                                 : excess(need, room.usable);
    if (growth == Growth::fresh && to_move != 0)
      return {};
    uint64_t fresh = excess(need, remap.claim_idle_pages(to_move, window->range));
    if (fresh > room.usable)
      return {nullptr, room.refuser, fresh - room.bytes, room.bytes};

    for (Block *block = window->first; block && block->start < window->range.end;) {
      if (block->index == &space.holes) {
        Range gap = search.gap(*block, window->range);
        // Small steps get a whole page if there is room, so that the next requests need none.
        const uint64_t extra = excess(page_size, gap.size());
        if (!pinned_ && to_move == 0 && gap.end + extra <= block->end() &&
            fresh + extra <= room.usable) {
          gap.end += extra;
          fresh += extra;
        }
        block = remap.claim_gap(block, gap);
      }
      block = as_block(block->above);
    }
    if (!remap.try_charge(fresh))
      return {};
  }

  remap.lift_pages();
  if (!remap.fill_gaps(page_size))
    return {nullptr, GOV_ERROR_OUT_OF_MEMORY, window->unmapped, 0};
  const LaneAndIdle locks(lane, idle_);
  remap.publish();
  // Another thread may have taken a part of the window meanwhile. The caller then tries again.
  return {take_window(lane, search, window->range)};
}

uint64_t Arena::trim(uint64_t keep) {
  const std::scoped_lock growing(growth_mutex_);
  return frozen_ ? 0 : release_idle(excess(account_.used(), keep));
}

uint64_t Arena::release_idle(uint64_t wanted) {
  Remap remap(*this);
  uint64_t claimed = 0;
  {
    const std::scoped_lock lock(idle_.lock);
    claimed = remap.claim_idle_pages(wanted, {});
  }
  remap.lift_pages();
  remap.release_lifted();
  splices_.drop_broken();
  return claimed;
}

} // namespace gov
