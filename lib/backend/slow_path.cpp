// The steps of the slow path. Each takes and releases its own locks.
#include "backend/slow_path.hpp"

#include "policy/addresses.hpp"

namespace gov {

// What no amount of freeing could allow is refused before anything is disturbed.
std::optional<Shortage> SlowPath::check_possible() {
  const PageSource &source = arena.pages.source;
  const Budget &budget = arena.pages.account.budget();
  if (!arena.pager.start())
    return Shortage{Shortage::Of::addresses, spec_.size};
  if (budget.ceiling() != 0 && spec_.size > budget.ceiling())
    return Shortage{Shortage::Of::budget,
                    excess(round_up(spec_.size, source.granule()), budget.room())};
  if (spec_.size > source.total_bytes())
    return Shortage{Shortage::Of::device,
                    spec_.size - excess(source.total_bytes(), arena.pages.account.used())};
  if (spec_.padded() > policy::largest_reservation(source.total_bytes()))
    return Shortage{Shortage::Of::addresses, spec_.size};
  return std::nullopt;
}

// If the stream may be captured or is mortal, no other call could record this fence.
void SlowPath::fence_own_frees() {
  if (cache_.timeline->may_be_captured() || cache_.timeline->is_mortal())
    cache_.fence_frees();
}

// Returns false if the quick list is empty.
bool SlowPath::flush_quick_list() {
  if (cache_.quick.bytes() == 0)
    return false;
  // Otherwise a block with no fence would hold up the neighbours that it merges with.
  fence_own_frees();
  const std::scoped_lock lock(cache_.lock);
  heap.flush_quick_list(cache_);
  return true;
}

Block *SlowPath::take_after_flush() {
  return spec_.size_class == small_blocks && flush_quick_list() ? heap.take(cache_, spec_)
                                                                : nullptr;
}

Block *SlowPath::take_collected() {
  const uint64_t before = collector.progress();
  queue.poll();
  collector.collect_others(cache_, spec_.size_class);
  return collector.progress() != before ? heap.take(cache_, spec_) : nullptr;
}

Block *SlowPath::take_among_small() {
  const BlockSpec spec = spec_.among(small_blocks);
  const uint64_t free =
      cache_.free[small_blocks].bytes() + caches.idle().free[small_blocks].bytes();
  if (!policy::borrows_small_memory(spec.size, free))
    return nullptr;
  Block *block = heap.take_from_top(cache_, spec);
  return block || !flush_quick_list() ? block : heap.take_from_top(cache_, spec);
}

Block *SlowPath::take_mapped() {
  // A stream with no large frees of its own is often taking over from another. What that one left
  // should merge with idle memory before anything is placed there.
  const bool collects_first =
      spec_.size_class == large_blocks && has_stream_ && cache_.free[large_blocks].bytes() == 0;
  Block *block = collects_first ? take_collected() : nullptr;
  block = block ? block : heap.take(cache_, spec_);
  block = block ? block : take_after_flush();
  block = block ? block : take_collected();
  block = block ? block : heap.take_across_seams(cache_, spec_);
  if (block)
    return block;
  // What is then left in other caches is pending, which the choice of how to grow relies on.
  collector.collect_others(cache_, other_class());
  if (!arena.splicer.may_splice(cache_, spec_))
    return nullptr;
  block = arena.splicer.take_mapped(cache_, spec_);
  return block ? block : take_among_small();
}

// These ways to grow need nothing of other streams.
Block *SlowPath::take_grown() {
  if (Block *block = arena.splicer.take_new(cache_, spec_, growth_, Splicer::Resort::first))
    return block;
  if (growth_ == Growth::device_full)
    return nullptr;
  const Grown grown = arena.pager.grow(cache_, spec_, Growth::fresh);
  if (grown.refusal == GOV_ERROR_OUT_OF_MEMORY)
    growth_ = Growth::device_full;
  return grown.block;
}

Block *SlowPath::take_at_limit() {
  if (Block *block = arena.splicer.take_new(cache_, spec_, growth_, Splicer::Resort::last))
    return block;
  // The other size class may have a page with room in it.
  const BlockSpec other = spec_.among(other_class());
  if (Block *block = heap.take(cache_, other))
    return block;
  if (!claim_.terms().may_reclaim || !has_stream_ || cache_.kind == Cache::Kind::pool)
    return nullptr;
  Block *block = heap.take_pending(cache_, spec_);
  return block || other.size_class == large_blocks ? block : heap.take_pending(cache_, other);
}

// Once the claim's time is spent, the arena grows after all.
bool SlowPath::has_too_much_pending() {
  const uint64_t most =
      policy::most_pending_bytes(caches.peak_live_bytes(), arena.pages.source.total_bytes());
  return awaits_pending_ && claim_.has_time() && arena.pages.account.used() > most &&
         collector.count().pending_bytes > most;
}

// Frees can help in two ways. They can empty pages, which are then moved, or they can leave a place
// where the block fits. The attempt could already use those of the stream's own frees that lie in
// the place it tried, so other frees must supply that many bytes more.
Shortage SlowPath::shortage_of(const Grown &grown) {
  Shortage shortage{Shortage::Of::addresses, grown.missing, 1};
  shortage.used_own_pages = true;
  if (grown.refusal == GOV_ERROR_OUT_OF_ADDRESS_SPACE)
    return shortage;
  shortage.of =
      grown.refusal == GOV_ERROR_OVER_BUDGET ? Shortage::Of::budget : Shortage::Of::device;
  const uint64_t own = has_stream_ ? std::min(cache_.free_bytes(), grown.mapped) : 0;
  const uint64_t at_hand = grown.room + caches.idle().free_bytes();
  shortage.sure_bytes = std::min(spec_.size, grown.missing + own);
  shortage.hopeful_bytes =
      std::clamp<uint64_t>(excess(spec_.size, at_hand), 1, shortage.sure_bytes);
  return shortage;
}

std::optional<Shortage> SlowPath::attempt() {
  constexpr Shortage again{Shortage::Of::luck};
  const Shortage behind_another{Shortage::Of::turn, spec_.size};
  if (claim_.check_turn(0))
    return behind_another;
  block_ = take_mapped();
  if (block_)
    return std::nullopt;
  device.require_alive();
  if (claim_.check_turn(spec_.size))
    return behind_another;
  if (const std::optional<Shortage> held_back = claim_.check_precedence())
    return held_back;
  block_ = has_too_much_pending() ? nullptr : take_grown();
  if (block_)
    return std::nullopt;

  fence_own_frees();
  collector.collect_all();
  if (has_too_much_pending()) {
    // While a capture forbids the drain that they need, these frees would be awaited in vain.
    Timelines &timelines = caches.timelines();
    awaits_pending_ = !timelines.needs_drain() || timelines.drain_device();
    return awaits_pending_ ? Shortage{Shortage::Of::order} : again;
  }
  const uint64_t committed = arena.pages.account.used();
  const Grown grown = arena.pager.grow(cache_, spec_, growth_);
  block_ = grown.block;
  if (block_)
    return std::nullopt;
  if (grown.refusal == GOV_OK)
    return again;
  // After the device's first refusal, idle pages are moved instead. A move that fails releases its
  // pages, which may be the room that the next attempt needs.
  if (grown.refusal == GOV_ERROR_OUT_OF_MEMORY &&
      (std::exchange(growth_, Growth::device_full) != Growth::device_full ||
       arena.pages.account.used() < committed))
    return again;
  // Other providers' idle pages are better than making this stream wait for another.
  const Shortage shortage = shortage_of(grown);
  if (claim_.shed_idle_pages(shortage))
    return again;
  block_ = take_at_limit();
  return block_ ? std::nullopt : std::optional(shortage);
}

// A pool gives its blocks out again and by their addresses, which only the heap can do.
bool SlowPath::may_spill() const {
  const Shortage::Of of = claim_.shortage().of;
  return arena.spill.limit() != 0 && claim_.terms().may_spill && cache_.kind != Cache::Kind::pool &&
         (of == Shortage::Of::budget || of == Shortage::Of::device || of == Shortage::Of::turn);
}

uint64_t SlowPath::device_room(const Shortage &shortage) {
  const bool is_full = shortage.of == Shortage::Of::device;
  return arena.pager.room_for(is_full ? Growth::device_full : growth_).usable;
}

// A buffer that could never fit was refused before its claim took any step. It takes them now, for
// as much as there could be. Returns false if even that would leave too much to spill.
bool SlowPath::claim_whole_device(const Shortage &impossible) {
  const PageSource &source = arena.pages.source;
  const uint64_t most =
      round_down(impossible.of == Shortage::Of::budget ? arena.pages.account.budget().ceiling()
                                                       : source.total_bytes(),
                 source.granule());
  if (excess(arena.spill.span_of(spec_), most) > arena.spill.limit())
    return false;
  device.require_alive();
  fence_own_frees();
  (void)claim_.run([&] {
    const uint64_t missing = excess(most, device_room(impossible));
    return missing == 0 ? std::nullopt : std::optional(Shortage{impossible.of, missing});
  });
  return true;
}

// The claim has not waited for frees that were too few to serve it. They still lessen what spills,
// and those of spilled buffers make room to spill. Returns true if there were any.
bool SlowPath::await_frees(const Shortage &refused) {
  bool has_waited = false;
  (void)claim_.run([&]() -> std::optional<Shortage> {
    const bool lacks_room = arena.spill.room() < refused.missing;
    const uint64_t least = lacks_room ? 1 : arena.pages.source.granule();
    if (claim_.pending_frees(refused).earlier_bytes < least)
      return std::nullopt;
    has_waited = true;
    return Shortage{Shortage::Of::order};
  });
  return has_waited;
}

// The buffer borrows the arena's idle pages. A full device can refuse to map anything more, and
// then they are released, so that the buffer can have their room.
Block *SlowPath::spill(const Shortage &refused) {
  if (refused.is_final && !claim_whole_device(refused))
    return nullptr;
  if (await_frees(refused) && !refused.is_final && !attempt())
    return block_;
  if (claim_.check_turn(spec_.size))
    return arena.spill.allocate(spec_, {});
  if (Block *block = arena.spill.allocate(spec_, {device_room(refused), true})) {
    // Only gaps between live blocks are still idle. They would keep the stream's frees from
    // merging, and each round of a step that repeats would then leave more gaps than the last.
    if (has_stream_ && cache_.kind == Cache::Kind::stream)
      heap.adopt_all_idle(cache_);
    return block;
  }
  const uint64_t at_hand = device_room(refused) + arena.pager.releasable_bytes();
  if (excess(arena.spill.span_of(spec_), at_hand) > arena.spill.room() || arena.pager.trim(0) == 0)
    return nullptr;
  return arena.spill.allocate(spec_, {device_room(refused)});
}

Block *SlowPath::run() {
  const std::optional<Shortage> impossible = check_possible();
  if (!has_stream_ && queue.next_ticket() % policy::frees_between_polls == 0)
    queue.poll();
  if (claim_.run([&] { return impossible ? impossible->for_good() : attempt(); }))
    return block_;
  if (!may_spill())
    return nullptr;
  const Shortage refused = claim_.shortage();
  // The room on the device is kept for an earlier claim, so none of it is taken.
  if (refused.of == Shortage::Of::turn)
    return arena.spill.allocate(spec_, {});
  if (Block *block = spill(refused))
    return block;
  // The claim ends on its first refusal again, so that the caller is told of that one.
  (void)claim_.run([&] { return std::optional(refused.for_good()); });
  return nullptr;
}

} // namespace gov
