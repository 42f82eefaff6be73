#include "provider/ladder.hpp"

namespace gov {
namespace {

// A driver refuses allocations before its free bytes reach 0, because it rounds and keeps a
// reserve.
constexpr uint64_t full_device_margin = 64 * MiB;

} // namespace

// What no amount of freeing could allow is refused before anything is disturbed.
void Provider::SlowPath::require_possible(const Shape &shape) {
  const Budget &budget = provider_.budget_;
  const PageSource &pages = provider_.pages_;
  if (budget.ceiling() != 0 && shape.size > budget.ceiling())
    refuse({Shortage::Of::budget, excess(round_up(shape.size, pages.granule()), budget.room())});
  if (shape.size > pages.total_bytes())
    refuse({Shortage::Of::device,
            shape.size - excess(pages.total_bytes(), provider_.account_.used())});
  if (std::max(shape.size, shape.align) > arena_.capacity())
    refuse({Shortage::Of::addresses, shape.size});
}

void Provider::SlowPath::fence_own_frees() {
  if (lane_.timeline.may_be_captured())
    lane_.fence_frees();
}

Block *Provider::SlowPath::take_stashed(const Shape &shape) {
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

void Provider::SlowPath::collect_others(SizeClass size_class) {
  for (Lane &other : provider_.lanes_)
    if (&other != &lane_)
      arena_.collect(other, size_class, Effort::light);
}

Block *Provider::SlowPath::take_collected(const Shape &shape) {
  const uint64_t before = arena_.progress();
  provider_.advance_queue();
  collect_others(shape.size_class);
  return arena_.progress() != before ? arena_.take(lane_, shape) : nullptr;
}

Block *Provider::SlowPath::take_mapped(const Shape &shape) {
  Block *block = arena_.take(lane_, shape);
  block = block ? block : take_stashed(shape);
  block = block ? block : take_collected(shape);
  block = block ? block : arena_.take_joined(lane_, shape);
  if (block || !arena_.may_splice(shape))
    return block;
  collect_others(small_blocks);
  return arena_.take_spliced(lane_, shape);
}

// The ways to grow that need nothing of other streams.
Block *Provider::SlowPath::take_grown(const Shape &shape) {
  if (Block *block = arena_.splice(lane_, shape, growth_, Resort::first))
    return block;
  if (growth_ == Growth::device_full)
    return nullptr;
  const Grown grown = arena_.grow(lane_, shape, Growth::fresh);
  if (grown.refusal == GOV_ERROR_OUT_OF_MEMORY)
    growth_ = Growth::device_full;
  return grown.block;
}

Block *Provider::SlowPath::take_at_limit(const Shape &shape) {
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
bool Provider::SlowPath::is_crowded() {
  const uint64_t bound =
      std::max(provider_.lanes_.peak_live_bytes(), provider_.pages_.total_bytes() / 8);
  return claim_.has_time() && provider_.account_.used() > bound &&
         provider_.count().pending_bytes > bound;
}

// Frees can help in two ways: they empty pages, which can then be moved, or they leave a place
// where the block fits. The lane's own frees are usable already, so they make up for nothing that
// is missing.
Shortage Provider::SlowPath::shortage_of(const Shape &shape, const Grown &grown) {
  Shortage shortage{Shortage::Of::addresses, grown.missing, 1};
  shortage.used_own_pages = true;
  if (grown.refusal == GOV_ERROR_OUT_OF_ADDRESS_SPACE)
    return shortage;
  shortage.of =
      grown.refusal == GOV_ERROR_OVER_BUDGET ? Shortage::Of::budget : Shortage::Of::device;
  const uint64_t own = has_stream_ ? lane_.free_bytes() : 0;
  const uint64_t at_hand = grown.room + provider_.lanes_.idle().free_bytes();
  shortage.sure_bytes = std::min(shape.size, grown.missing + own);
  shortage.hopeful_bytes =
      std::clamp<uint64_t>(excess(shape.size, at_hand), 1, shortage.sure_bytes);
  return shortage;
}

// One pass over the ways to serve the request, from the cheapest.
std::optional<Shortage> Provider::SlowPath::try_arena(const Shape &shape) {
  constexpr Shortage again{Shortage::Of::luck};
  const auto take_turn = [&](uint64_t new_bytes) {
    std::optional<Shortage> queued = claim_.check_turn(new_bytes);
    return queued ? std::optional(Shortage{queued->of, shape.size}) : queued;
  };
  if (const auto queued = take_turn(0))
    return queued;
  // A stream with no large frees of its own is often taking over from another. What that one left
  // should merge with idle memory before anything is placed there.
  if (shape.size_class == large_blocks && has_stream_ && lane_.free[large_blocks].bytes() == 0)
    block_ = take_collected(shape);
  if (block_ || (block_ = take_mapped(shape)))
    return std::nullopt;
  provider_.device_.require_alive();
  if (const auto queued = take_turn(shape.size))
    return queued;
  if (!is_crowded() && (block_ = take_grown(shape)))
    return std::nullopt;

  fence_own_frees();
  arena_.collect_all();
  if (is_crowded())
    return Shortage{Shortage::Of::order};
  const uint64_t committed = provider_.account_.used();
  const Grown grown = arena_.grow(lane_, shape, growth_);
  if ((block_ = grown.block))
    return std::nullopt;
  if (grown.refusal == GOV_OK)
    return again;
  // After the device's first refusal idle pages are moved instead. A move that fails releases its
  // pages, which may be the room that the next one needs.
  if (grown.refusal == GOV_ERROR_OUT_OF_MEMORY &&
      (std::exchange(growth_, Growth::device_full) != Growth::device_full ||
       provider_.account_.used() < committed))
    return again;
  const Shortage shortage = shortage_of(shape, grown);
  if (claim_.shed_pools(shortage))
    return again;
  block_ = take_at_limit(shape);
  return block_ ? std::nullopt : std::optional(shortage);
}

Block &Provider::SlowPath::from_arena() {
  if (!is_power_of_two(request_.align))
    fail(GOV_ERROR_INVALID_ARGUMENT, "alignment %" PRIu64 " is not a power of two; 256 suits most",
         request_.align);
  arena_.build();
  const Shape shape(request_.bytes, request_.align);
  require_possible(shape);
  // Frees with no stream are taken back in small lots, so that no one allocation pays for many.
  if (!has_stream_ && provider_.queue_.next_ticket() % 64 == 0)
    provider_.advance_queue();
  if (const auto shortage = claim_.run([&] { return try_arena(shape); }))
    refuse(*shortage);
  return *block_;
}

// One allocation is one call of the allocator. After a refusal it is asked again only when memory
// has come back since.
std::optional<Shortage> Provider::SlowPath::try_injected() {
  const uint64_t changes = provider_.progress() + claim_.gains();
  if (refused_ && refused_->changes == changes)
    return refused_->shortage;
  refused_.reset();
  try {
    return claim_.charge(request_.bytes, [&] {
      block_ = provider_.injected_.allocate(request_.bytes, request_.align);
      return block_ != nullptr;
    });
  } catch (const Error &error) {
    if (error.status != GOV_ERROR_OUT_OF_MEMORY && error.status != GOV_ERROR_OVER_BUDGET)
      throw;
    // The allocator may have a pool of its own. Other providers' pages help only on a full device.
    uint64_t free = UINT64_MAX;
    succeeds([&] { free = provider_.pages_.free_bytes(); });
    const uint64_t bytes = std::max<uint64_t>(request_.bytes, 1);
    // Nobody knows how much it has left, so any release may be enough.
    const Shortage shortage{free < bytes + full_device_margin ? Shortage::Of::device
                                                              : Shortage::Of::allocator,
                            bytes, bytes, 1};
    refused_ = {error, shortage, changes};
    return shortage;
  }
}

Block &Provider::SlowPath::from_injected() {
  const std::optional<Shortage> shortage = claim_.run([&] { return try_injected(); });
  if (refused_) {
    provider_.note_refusal(request_, claim_, refused_->shortage, refused_->error);
    throw Error(refused_->error);
  }
  if (shortage)
    refuse(*shortage);
  return *block_;
}

} // namespace gov
