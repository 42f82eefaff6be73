#include "provider/ladder.hpp"

namespace gov {

// What no amount of freeing could allow is refused before anything is disturbed.
void Provider::Ladder::require_possible(const Shape &shape) {
  const Budget &budget = provider_.budget_;
  const PageSource &pages = provider_.pages_;
  if (budget.ceiling() != 0 && shape.size > budget.ceiling())
    refuse({excess(round_up(shape.size, pages.granule()), budget.room())});
  if (shape.size > pages.total_bytes())
    refuse({shape.size - excess(pages.total_bytes(), provider_.account_.used()),
            GOV_ERROR_OUT_OF_MEMORY});
  if (std::max(shape.size, shape.align) > arena_.capacity())
    refuse({shape.size, GOV_ERROR_OUT_OF_ADDRESS_SPACE});
}

void Provider::Ladder::fence_own_frees() {
  if (lane_.timeline.is_exposed())
    lane_.fence_frees();
}

Block *Provider::Ladder::take_stashed(const Shape &shape) {
  if (shape.size_class != small_blocks || lane_.stash.bytes() == 0)
    return nullptr;
  // Or a block with no fence would hold up the neighbours that it merges with.
  fence_own_frees();
  {
    const std::scoped_lock lock(lane_.lock);
    arena_.spill(lane_);
  }
  return arena_.take(lane_, shape);
}

void Provider::Ladder::collect_others(SizeClass size_class) {
  for (Lane &other : provider_.lanes_)
    if (&other != &lane_)
      arena_.collect(other, size_class, Effort::light);
}

Block *Provider::Ladder::take_collected(const Shape &shape) {
  const uint64_t before = arena_.progress();
  provider_.advance_queue();
  collect_others(shape.size_class);
  return arena_.progress() != before ? arena_.take(lane_, shape) : nullptr;
}

Block *Provider::Ladder::take_mapped(const Shape &shape) {
  Block *block = arena_.take(lane_, shape);
  block = block ? block : take_stashed(shape);
  block = block ? block : take_collected(shape);
  if (block || !arena_.may_splice(shape))
    return block;
  collect_others(small_blocks);
  return arena_.take_spliced(lane_, shape);
}

// The ways to grow that need nothing of other streams.
Block *Provider::Ladder::take_grown(const Shape &shape) {
  if (Block *block = arena_.splice(lane_, shape, growth_, Resort::first))
    return block;
  if (growth_ == Growth::device_full)
    return nullptr;
  const Grown grown = arena_.grow(lane_, shape, Growth::fresh);
  if (grown.refusal == GOV_ERROR_OUT_OF_MEMORY)
    growth_ = Growth::device_full;
  return grown.block;
}

Block *Provider::Ladder::take_at_limit(const Shape &shape) {
  if (Block *block = arena_.splice(lane_, shape, growth_, Resort::last))
    return block;
  // The other size class may have a page with room in it.
  Shape other = shape;
  other.size_class = shape.size_class == small_blocks ? large_blocks : small_blocks;
  if (Block *block = arena_.take(lane_, other))
    return block;
  return request_.terms.may_reclaim && has_stream_
             ? arena_.take_pending(lane_, request_.stream->handle(), shape)
             : nullptr;
}

// Without this bound, a stream that lags would make the arena fill the device.
bool Provider::Ladder::is_crowded() {
  const uint64_t bound =
      std::max(provider_.lanes_.peak_live_bytes(), provider_.pages_.total_bytes() / 8);
  return request_.terms.may_reclaim && provider_.account_.used() > bound &&
         provider_.count().pending_bytes > bound;
}

// Whether frees that have been made already, here or in a sibling, could make room.
bool Provider::Ladder::could_come(const Shape &shape, const Grown &grown) {
  const uint64_t elsewhere = claim_.pending_in_pools({grown.missing, grown.refusal});
  const bool retiring =
      provider_.regions_.backlog().has_pending() && !provider_.worker_.is_this_thread();
  bool uncollected = elsewhere != 0 || retiring || provider_.queue_.survey().has_pending();
  for (const Lane &lane : provider_.lanes_)
    uncollected = uncollected || (lane.free_bytes() != 0 && lane.timeline.is_awaitable());
  const gov_stats now = provider_.count();
  return uncollected &&
         (grown.refusal == GOV_ERROR_OUT_OF_ADDRESS_SPACE ||
          excess(shape.size, grown.room) <= now.idle_bytes + now.pending_bytes + elsewhere);
}

Block &Provider::Ladder::from_arena() {
  if (!is_power_of_two(request_.align))
    fail(GOV_ERROR_INVALID_ARGUMENT, "alignment %" PRIu64 " is not a power of two; 256 suits most",
         request_.align);
  arena_.build();
  const Shape shape(request_.bytes, request_.align);
  require_possible(shape);
  const auto take_turn = [&](uint64_t new_bytes) {
    if (!claim_.take_turn(new_bytes))
      refuse({shape.size, GOV_ERROR_OVER_BUDGET, true});
  };
  take_turn(0);

  // Frees with no stream are taken back in small lots, so that no one allocation pays for many.
  if (!has_stream_ && provider_.queue_.next_ticket() % 64 == 0)
    provider_.advance_queue();
  // A stream with no large frees of its own is often taking over from another. What that one left
  // should merge with idle memory before anything is placed there.
  if (shape.size_class == large_blocks && has_stream_ && lane_.free[large_blocks].bytes() == 0)
    if (Block *block = take_collected(shape))
      return *block;

  for (unsigned hasty_tries = 0;;) {
    if (Block *block = take_mapped(shape))
      return *block;
    provider_.device_.require_alive();
    take_turn(shape.size);
    if (Block *block = is_crowded() ? nullptr : take_grown(shape))
      return *block;

    fence_own_frees();
    arena_.collect_all();
    if (is_crowded() && claim_.pause())
      continue;

    const auto progress = [&] { return std::pair(arena_.progress(), provider_.budget_.room()); };
    const auto before = progress();
    const Grown grown = arena_.grow(lane_, shape, growth_);
    if (grown.block)
      return *grown.block;
    const Shortage shortage{grown.missing, grown.refusal};
    if (grown.refusal == GOV_OK ||
        (grown.refusal == GOV_ERROR_OUT_OF_MEMORY &&
         std::exchange(growth_, Growth::device_full) != Growth::device_full) ||
        claim_.shed_pools(shortage))
      continue;
    if (Block *block = take_at_limit(shape))
      return *block;
    if (could_come(shape, grown) && (claim_.wait_for_holders(shortage) || claim_.pause()))
      continue;
    // Another thread may have made memory idle since the last look.
    if (claim_.shed_pools(shortage) || (progress() != before && ++hasty_tries < 8))
      continue;
    if (!claim_.ask_reclaimers(shortage) && !claim_.wait_for_holders(shortage))
      refuse(shortage);
    hasty_tries = 0;
  }
}

Block &Provider::Ladder::from_injected() {
  Block *block = nullptr;
  for (;;) {
    std::optional<Shortage> shortage;
    try {
      const auto try_allocate = [&] {
        block = provider_.injected_.allocate(request_.bytes, request_.align);
        return block != nullptr;
      };
      shortage = claim_.charge(request_.bytes, try_allocate);
    } catch (const Error &error) {
      if (error.status != GOV_ERROR_OUT_OF_MEMORY && error.status != GOV_ERROR_OVER_BUDGET)
        throw;
      const Shortage theirs{std::max<uint64_t>(request_.bytes, 1), GOV_ERROR_OUT_OF_MEMORY};
      // One allocation is one call of the allocator, unless a reclaimer has changed things.
      if (claim_.ask_reclaimers(theirs)) {
        while (provider_.pending_bytes() != 0 && claim_.pause()) {
        }
        continue;
      }
      provider_.note_refusal(request_, claim_, theirs, error);
      throw;
    }
    if (shortage)
      refuse(*shortage);
    return *block;
  }
}

} // namespace gov
