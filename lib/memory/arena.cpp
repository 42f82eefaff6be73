// The arena's placement: how free blocks travel between lanes. No page changes here.
#include "memory/arena.hpp"

namespace gov {
namespace {

// A stream takes small blocks from idle memory in pieces of this size, so that it seldom needs the
// idle lane's lock, and its blocks seldom border on another stream's.
constexpr uint64_t small_refill = 128 * KiB;
// What a light collection leaves it. Without that, busy streams would keep robbing each other.
constexpr uint64_t small_working_set = MiB;

} // namespace

void Arena::spill(Lane &lane) {
  lane.stash.drain(UINT64_MAX, [&](Block *block) { put_own(lane, block, block->stamp); });
}

void Arena::give_idle(Block *block) {
  const std::scoped_lock lock(idle_.lock);
  put_idle(block);
  progress_ = progress_ + 1;
}

Block *Arena::choose_large(const FreeIndex &index, const Shape &shape, Block *best_fit) const {
  if (shape.size >= 8 * source_.granule() || !account_.budget().is_tight_for(0)) {
    // Free memory beside a hole can still grow, so it is the last to be broken into.
    const Block *above = as_block(best_fit->above);
    if (!above || above->index != &spaces_[large_blocks]->holes)
      return best_fit;
    Span *larger = index.find(std::max(best_fit->size + placement_step, shape.padded()));
    return larger ? as_block(larger) : best_fit;
  }
  // Moving pages leaves islands of idle ones. Best fit would scatter blocks of a page or two over
  // them, and each would strand the rest of its pages. Side by side in the longest run, they share
  // pages.
  Block *longest = best_fit;
  index.each_from_largest([&](Span *span) {
    if (span->size > longest->size && shape.at(span->start).end <= span->end())
      longest = as_block(span);
    return false;
  });
  return longest;
}

// Where memory is bounded, somebody may need an idle block before a free has completed.
bool Arena::may_adopt(const Block &neighbour, const Block &freed) const {
  const bool is_bounded =
      account_.budget().ceiling() != 0 || account_.used() > source_.total_bytes() / 2;
  return neighbour.size <=
         (is_bounded ? std::min(freed.size / 2, source_.granule()) : 2 * freed.size);
}

// Idle blocks among a lane's frees would keep those from merging, and go unused. So a free takes in
// its idle neighbours, unless they are so large that another stream would miss them.
void Arena::adopt_beside(Lane &lane, const Block &block) {
  FreeIndex &idle = idle_.free[block.size_class];
  const auto adopt = [&](const Peekable<Span *> &side) {
    const auto neighbour = [&] {
      Block *next = as_block(side);
      return next && next->index == &idle && may_adopt(*next, block) ? next : nullptr;
    };
    if (!neighbour()) [[likely]]
      return;
    const std::scoped_lock lock(idle_.lock);
    if (Block *found = neighbour()) {
      Space::remove(idle, found);
      lane.freed_bytes += found->size;
      put_own(lane, found, 0);
    }
  };
  adopt(block.below);
  adopt(block.above);
}

void Arena::give_large(Lane &lane, Block *block, Epoch stamp) {
  // A graph would keep them for as long as it lasts.
  if (lane.timeline.is_open())
    each_piece(*block, [&](const Block &piece) { adopt_beside(lane, piece); });
  put_own(lane, block, stamp);
}

void Arena::hand_over(Lane &lane, Block *block, Epoch stamp) {
  FreeBlocks &index = lane.free[block->size_class == small_blocks ? small_blocks : large_blocks];
  index.awaited = std::max(index.awaited, stamp);
  lane.has_handovers = lane.has_handovers || block->size_class == small_blocks;
  if (block->size <= QuickList::largest_block)
    return give(lane, block, stamp);
  lane.note_free(block->size, stamp);
  put_own(lane, block, stamp);
}

Block *Arena::take_idle(Lane &lane, const Shape &shape) {
  Space &space = *spaces_[shape.size_class];
  const FreeIndex &idle = idle_.free[shape.size_class];
  const bool refill =
      shape.size_class == small_blocks && shape.padded() < small_refill && lane.timeline.is_open();
  Block *block = refill ? as_block(idle.find(small_refill)) : nullptr;
  if (!block)
    block = choose(idle, shape);
  if (!block)
    return nullptr;
  FreeBlocks &own = lane.free[shape.size_class];
  if (refill) {
    lane.spares.reserve(4);
    const Range piece{block->start, block->start + std::min<uint64_t>(block->size, small_refill)};
    block = space.put(own, space.carve(block, piece, lane.spares), 0, lane.spares);
    return space.carve(block, shape.at(block->start), lane.spares);
  }
  // Start where the block would if it had merged with the lane's own frees below it. Otherwise a
  // stream creeps upwards through idle memory, and leaves a trail of fragments.
  if (Block *below = as_block(block->below);
      below && below->index == &own && shape.is_aligned(below->start))
    block = below;
  return take_across(lane, block, shape.at(block->start));
}

Block *Arena::take_across(Lane &lane, Block *first, Range range) {
  Space &space = *spaces_[first->size_class];
  lane.spares.reserve(2);
  const auto carve = [&](Block *block, uint64_t from) {
    const Range part{from, std::min(block->end(), range.end)};
    if (block->index == &lane.free[block->size_class])
      lane.note_reuse(*block, part.size());
    return space.carve(block, part, lane.spares);
  };
  Block *whole = carve(first, range.begin);
  while (whole->end() != range.end)
    space.join(whole, carve(as_block(whole->above), whole->end()), lane.spares);
  return whole;
}

Block *Arena::take_locked(Lane &lane, const Shape &shape) {
  if (Block *block = take_own(lane, shape))
    return block;
  if (Block *block = take_idle(lane, shape))
    return block;
  const std::optional<Window> window = search_for(lane, shape, false).best();
  return window ? take_across(lane, window->first, window->range) : nullptr;
}

Block *Arena::take(Lane &lane, const Shape &shape) {
  const LaneAndIdle locks(lane, idle_);
  return take_locked(lane, shape);
}

Block *Arena::take_joined(Lane &lane, const Shape &shape) {
  const std::scoped_lock lock(lane.lock);
  FreeBlocks &index = lane.free[shape.size_class];
  const std::optional<Run> run = index.may_have_seams ? find_run(index, shape) : std::nullopt;
  return run ? take_across(lane, run->first, run->range) : nullptr;
}

Block *Arena::take_pending(Lane &lane, StreamHandle stream, const Shape &shape) {
  for (Lane &other : lanes_) {
    if (&other == &lane || !other.timeline.is_awaitable())
      continue;
    // The stream is ordered first, with no lock held. What is still there afterwards, with no later
    // stamp, is safe for it.
    std::unique_lock lock(other.lock);
    const std::optional<Run> seen = find_run(other.free[shape.size_class], shape);
    if (!seen)
      continue;
    const Epoch stamp = seen->stamp;
    lock.unlock();
    if (!other.timeline.order(stream, stamp, false))
      continue;
    lock.lock();
    if (const auto run = find_run(other.free[shape.size_class], shape); run && run->stamp <= stamp)
      return take_across(other, run->first, run->range);
  }
  return nullptr;
}

void Arena::collect(Lane &lane, SizeClass size_class, Effort effort) {
  FreeBlocks &index = lane.free[size_class];
  const bool sparing = effort == Effort::light && size_class == small_blocks &&
                       lane.timeline.is_open() && !lane.has_handovers;
  const uint64_t keep = sparing ? small_working_set : 0;
  const bool unstash = size_class == small_blocks && !sparing && lane.stash.bytes() != 0;
  if (index.bytes() <= keep && !unstash)
    return;
  lane.timeline.request_fence(lane.newest_stamp);
  lane.timeline.advance();

  const LaneAndIdle locks(lane, idle_);
  const Epoch completed = lane.timeline.completed();
  const auto make_idle = [&](Block *block) {
    put_idle(block);
    progress_ = progress_ + 1;
  };
  if (unstash)
    lane.stash.drain(completed, make_idle);
  index.each_from_largest([&](Span *span) {
    Block *block = as_block(span);
    if (sparing && (index.bytes() <= keep || block->size < small_refill))
      return false;
    if (block->stamp <= completed) {
      Space::remove(index, block);
      make_idle(block);
    }
    return true;
  });
  lane.freed_bytes = lane.pending_bytes();
  if (lane.newest_stamp > completed)
    index.awaited = std::max<Epoch>(index.awaited, lane.newest_stamp);
  if (size_class == small_blocks && index.bytes() + lane.stash.bytes() == 0)
    lane.has_handovers = false;
}

void Arena::collect_all() {
  for (Lane &lane : lanes_)
    for (const SizeClass size_class : {small_blocks, large_blocks})
      collect(lane, size_class, Effort::thorough);
}

const Space *Arena::space_of(uint64_t address) const {
  if (is_built())
    for (const auto &space : spaces_)
      if (space->range().contains(address))
        return space.get();
  return nullptr;
}

Block *Arena::find(uint64_t address) const {
  const Space *space = space_of(address);
  if (space)
    return space->find(address);
  return splices_.covers(address) ? splices_.find(address) : nullptr;
}

} // namespace gov
