// Moving pages that queued work may still touch. For a while such a page has two addresses.
#include "memory/arena.hpp"

namespace gov {

// Takes one page of the lane's frees, and the start of the first gap in the request's window.
std::optional<std::pair<Block *, Block *>> Arena::claim_move(Lane &lane, const Shape &shape) {
  Space &space = *spaces_[large_blocks];
  const LaneAndIdle locks(lane, idle_);
  const WindowSearch search{shape, lane.free[large_blocks], idle_.free[large_blocks], &space.holes,
                            source_.granule()};
  const std::optional<Window> window = search.best();
  if (!window || window->unmapped == 0 || !prefers_moving(shape, window->unmapped))
    return std::nullopt;
  Block *hole = window->first;
  while (hole->index != &space.holes)
    hole = as_block(hole->above);
  const uint64_t start = search.gap(*hole, window->range).begin;

  // From the smallest block that has one, which keeps the long runs for long requests.
  Block *donor = nullptr;
  Range page;
  lane.free[large_blocks].each_from_largest([&](Span *span) {
    const Range first =
        span->range().overlaps(window->range) ? Range{} : space.first_page_in(span->range());
    if (first.size() != 0 && first.size() <= hole->end() - start) {
      donor = as_block(span);
      page = first;
    }
    return span->size >= source_.granule();
  });
  if (!donor)
    return std::nullopt;
  lane.spares.reserve(4);
  return std::pair(space.carve(donor, page, lane.spares),
                   space.carve(hole, {start, start + page.size()}, lane.spares));
}

void Arena::alias(Lane &lane, Block *from, Block *to) {
  Space &space = *spaces_[large_blocks];
  bool vacant = true;
  AtScopeEnd undo([&] {
    const LaneAndIdle locks(lane, idle_);
    put_own(lane, from, from->stamp);
    if (vacant)
      space.put(space.holes, to, 0, idle_.spares);
  });
  source_.map(to->range(), space.page_at(from->start).handle);
  AtScopeEnd unmap([&] { vacant = succeeds([&] { source_.unmap(to->range()); }); });
  source_.grant_access(to->range(), access_);
  unmap.dismiss();
  undo.dismiss();

  space.page_at(to->start) = std::exchange(space.page_at(from->start), {});
  from->owner = &lane;
  lane.timeline.want(from->stamp);
  aliases_.push(from);
  ++pages_moved_;
  const std::scoped_lock lock(lane.lock);
  put_own(lane, to, from->stamp);
}

void Arena::move_pending(Lane &lane, const Shape &shape) {
  if (shape.size_class != large_blocks || !lane.timeline.is_open() || !source_.joins_pages())
    return;
  const std::scoped_lock growing(growth_mutex_);
  // Bounded, in case the best window keeps changing as pages leave.
  for (uint64_t moved = 0; !frozen_ && moved < shape.size;) {
    const uint64_t began_ns = now_ns();
    const auto move = claim_move(lane, shape);
    if (!move)
      return;
    moved += move->first->size;
    alias(lane, move->first, move->second);
    move_policy_.note_moves(began_ns);
  }
}

// It comes before any release of pages: one is idle only when its old addresses are too, and the
// device has it back only when those are unmapped.
void Arena::unmap_aliases() noexcept {
  Fifo<Block> waiting;
  while (Block *old = aliases_.pop()) {
    const uint64_t began_ns = now_ns();
    if (!static_cast<Lane *>(old->owner)->timeline.reached(old->stamp) ||
        !succeeds([&] { source_.unmap(old->range()); })) {
      waiting.push(old);
      continue;
    }
    move_policy_.note_moves(began_ns);
    Space &space = *spaces_[large_blocks];
    const std::scoped_lock lock(idle_.lock);
    space.put(space.holes, old, 0, idle_.spares);
  }
  aliases_.append(waiting);
}

} // namespace gov
