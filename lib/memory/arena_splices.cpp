// Serving a large block from scattered free memory. See splices.hpp.
#include "memory/arena.hpp"

namespace gov {
namespace {

// Calls visit(first, range) for each piece that the request would have in a splice of `runs`, while
// they are free. The block starts as low as it can, but has the last byte of the first run. Gives
// its offset in the splice if all are free.
template <class Visit>
std::optional<uint64_t> fit(std::span<const Range> runs, const Spaces &spaces,
                            const Searches &searches, Visit visit) {
  const Range front = runs.front();
  const WindowSearch &search = searches[spaces.class_of(front.begin)];
  const Block *at_joint = spaces.of(front.begin).find(front.end - 1);
  const std::optional<Range> free = search.is_free(at_joint, {front.end - 1, front.end})
                                        ? search.free_around(at_joint)
                                        : std::nullopt;
  if (!free)
    return std::nullopt;
  uint64_t left = search.shape.size;
  const uint64_t lowest = std::max(front.begin, excess(front.end, left));
  const uint64_t start = round_up(std::max(lowest, free->begin), search.shape.align);
  uint64_t end = front.begin;
  for (const Range run : runs)
    end += run.size();
  if (start >= front.end || start + left > end)
    return std::nullopt;
  for (const Range &run : runs) {
    const uint64_t begin = &run == runs.data() ? start : run.begin;
    const Range piece{begin, std::min(run.end, begin + left)};
    Block *first = spaces.of(begin).find(begin);
    if (!searches[spaces.class_of(begin)].is_free(first, piece))
      return std::nullopt;
    visit(first, piece);
    left -= piece.size();
    if (left == 0)
      break;
  }
  return start - front.begin;
}

bool can_serve(std::span<const Range> runs, const Spaces &spaces, const Searches &searches) {
  return fit(runs, spaces, searches, [](Block *, Range) {}).has_value();
}

} // namespace

bool Arena::may_splice(const Shape &shape) const {
  return shape.size_class == large_blocks && !pinned_ && shape.align <= source_.granule();
}

Searches Arena::searches_for(Lane &lane, const Shape &shape) const {
  Shape small = shape;
  small.size_class = small_blocks;
  return {search_for(lane, small, false), search_for(lane, shape, false)};
}

Block *Arena::take_splice(Lane &lane, Splice &splice, const Shape &shape) {
  AtScopeEnd undo([&] {
    while (Block *piece = splice.pieces.pop())
      put_piece(lane, piece, piece->stamp);
  });
  const std::optional<uint64_t> offset =
      fit(splice.runs, spaces_, searches_for(lane, shape), [&](Block *first, Range range) {
        Block *piece = take_across(lane, first, range);
        piece->back = splice.block;
        piece->is_piece = true;
        splice.pieces.push(piece);
      });
  if (!offset)
    return nullptr;
  undo.dismiss();
  splice.block->start = splice.place.begin + *offset;
  splice.block->size = shape.size;
  splice.in_use = true;
  splices_.note_use(splice);
  return splice.block;
}

void Arena::put_piece(Lane &lane, Block *piece, Epoch stamp) {
  piece->is_piece = false;
  put_own(lane, piece, stamp);
}

void Arena::put_pieces(Lane &lane, const Block &block, Epoch stamp) {
  Splice &splice = splices_.of(block);
  while (Block *piece = splice.pieces.pop())
    put_piece(lane, piece, stamp);
  splice.last_use = {&lane == &idle_ ? nullptr : &lane.timeline, stamp};
  splice.in_use = false;
}

Block *Arena::take_spliced(Lane &lane, const Shape &shape) {
  if (!splices_.exist())
    return nullptr;
  const std::scoped_lock growing(growth_mutex_);
  const LaneAndIdle locks(lane, idle_);
  const Searches searches = searches_for(lane, shape);
  if (frozen_ || lane.free_bytes() + idle_.free_bytes() < shape.size)
    return nullptr;
  Splice *best = nullptr;
  for (const auto &splice : splices_.all()) {
    const uint64_t size = splice->place.size();
    if (size >= shape.size && (!best || size < best->place.size()) && splice->is_available() &&
        can_serve(splice->runs, spaces_, searches))
      best = splice.get();
  }
  return best ? take_splice(lane, *best, shape) : nullptr;
}

// With no room to grow, the other way is to move pages. That maps only those that are missing, but
// has to be done again each time.
bool Arena::is_splice_best(const Shape &shape, uint64_t growth, uint64_t room) {
  if (growth > room)
    return growth >= shape.size / 8 && !move_policy_.is_mapping_in_vain();
  if (splices_.has_enough_like(shape.size) &&
      MovePolicy::may_grow_past_short_splices(account_.used() + growth,
                                              lanes_.peak_live_bytes_with(shape.size)))
    return false;
  return prefers_splicing(shape, growth);
}

std::optional<SplicePlan> Arena::plan_splice(Lane &lane, const Shape &shape, uint64_t room,
                                             Resort resort) {
  const LaneAndIdle locks(lane, idle_);
  const std::optional<Window> window = search_for(lane, shape, true).best();
  const uint64_t growth = window ? window->unmapped : UINT64_MAX;
  if (growth == 0 || (resort == Resort::first && !is_splice_best(shape, growth, room)))
    return std::nullopt;
  SplicePlan plan(spaces_, searches_for(lane, shape), true);
  // Small blocks can lie differently each time round, and then no splice over their pages lasts.
  if (const unsigned failures = splices_.count_over_same_small_pages(plan.runs(), shape.size);
      failures != 0 && resort == Resort::first && growth <= room) {
    const SplicePlan lasting(spaces_, searches_for(lane, shape), false);
    if (MovePolicy::may_grow_to_settle(account_.used() + std::min(growth, lasting.missing()),
                                       lanes_.peak_live_bytes_with(shape.size), failures))
      plan = lasting;
  }
  if (round_up(plan.missing(), source_.granule()) >= std::min(growth, shape.size))
    return std::nullopt;
  // A large alignment can leave the block no place that reaches the end of the first run.
  if (plan.missing() == 0 && !can_serve(plan.runs(), spaces_, searches_for(lane, shape)))
    return std::nullopt;
  return plan;
}

// Mappings take memory too. Without that, the request may still be served in another way.
Splice *Arena::add_splice(const SplicePlan &plan) {
  splices_.drop_broken();
  try {
    return splices_.add(plan.runs(), access_);
  } catch (const Error &error) {
    if (error.status != GOV_ERROR_OUT_OF_MEMORY && error.status != GOV_ERROR_OUT_OF_ADDRESS_SPACE)
      throw;
    return nullptr;
  }
}

Block *Arena::splice(Lane &lane, const Shape &shape, Growth growth, Resort resort) {
  if (!may_splice(shape))
    return nullptr;
  const std::scoped_lock growing(growth_mutex_);
  if (frozen_)
    return nullptr;
  const uint64_t room = room_for(growth).usable;
  std::optional<SplicePlan> plan = plan_splice(lane, shape, room, resort);
  if (plan && plan->missing() != 0 && add_pages(shape, plan->missing(), room))
    plan = plan_splice(lane, shape, room, Resort::last);
  // No page can leave meanwhile. If another thread takes a piece, the splice is there for later.
  Splice *splice = plan && plan->missing() == 0 ? add_splice(*plan) : nullptr;
  if (!splice)
    return nullptr;
  note_moves(splice->aliases.size());
  const LaneAndIdle locks(lane, idle_);
  return take_splice(lane, *splice, shape);
}

} // namespace gov
