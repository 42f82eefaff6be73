// A region's size: growing, shrinking and closing.
#include "provider/region.hpp"

namespace gov {

gov_region_info Region::describe() {
  const std::scoped_lock lock(regions_.mutex_);
  return {0,
          0,
          buffer_,
          options_.capacity_bytes,
          options_.page_bytes,
          read_only_bytes_,
          extent_.mapped_bytes()};
}

void Region::set_size(uint64_t bytes, const Stream *stream) noexcept {
  const uint64_t before = excess(buffer_.bytes, foreign_bytes_);
  const uint64_t after = excess(bytes, foreign_bytes_);
  if (before != 0)
    provider_.trace_.log(TraceLog::Action::free, address(), before, stream, options_.tag);
  if (after != 0)
    provider_.trace_.log(TraceLog::Action::allocate, address(), after, stream, options_.tag);
  Lane &lane = provider_.lanes_.idle();
  const std::scoped_lock lock(lane.lock);
  static_cast<Block *>(block_)->bytes = buffer_.bytes = bytes;
  lane.ledger.adjust(options_.tag, after - before);
}

void Region::shrink(uint64_t bytes, Stream *stream) {
  ScopedHolds holds(provider_.holds_);
  holds.add_latest(holds.pool, provider_.lock_live(buffer_).block.holds);
  if (stream)
    holds.add_now(stream->lane_in(provider_).timeline);
  else
    provider_.add_guards(holds);
  provider_.hold_for_captures(holds);
  Shrink &made = older_ ? newer_ : older_;
  holds.each([&](const WaitPoint &hold) {
    made.holds.add(holds.pool, *hold.timeline, hold.epoch);
    hold.timeline->request_fence(hold.epoch);
  });
  Provider::fence_holds(holds, true);
  if (!made) {
    made.ticket = regions_.tickets_++;
    made.made_ns = now_ns();
  }
  made.keep_pages = pages_for(bytes);
  set_size(bytes, stream);
  provider_.worker_.wake();
}

// Whether the stream's next work comes after all that could touch what a shrink gave up.
bool Region::follows_shrink(Stream *stream, User user) {
  return all_holds([&](const WaitPoint &hold) {
    Timeline &theirs = *hold.timeline;
    theirs.advance();
    // A graph runs when its owner says.
    if (hold.reached() || !theirs.is_awaitable() || &lane_of(hold) == user.stream)
      return true;
    return stream && !user.graph && theirs.order(stream->handle(), hold.epoch, false);
  });
}

bool Region::grow(uint64_t bytes, Stream *stream, User user, Credit &credit) {
  // Not the graph: one that is captured as the region grows must not keep it from shrinking.
  if (stream)
    provider_.record_use(buffer_, User{user.stream});
  const size_t before = extent_.size();
  AtScopeEnd undo([&] { extent_.truncate(before); });
  extent_.append(excess(pages_for(bytes), before), {kind_, options_.tag, std::nullopt});
  if (!extent_.map(credit, regions_.access_))
    return false;
  undo.dismiss();
  for (Shrink *earlier : {&older_, &newer_})
    earlier->keep_pages = std::max(earlier->keep_pages, pages_for(bytes));
  provider_.account_.note_peak();
  set_size(bytes, stream);
  return true;
}

std::optional<Shortage> Region::try_resize(uint64_t bytes, Request &request, User user,
                                           Claim &claim, Credit &credit) {
  Lock lock(regions_.mutex_);
  if (bytes > buffer_.bytes)
    regions_.wait_for_notice(lock, this);
  provider_.require_awake();
  if (bytes < buffer_.bytes && extent_.is_shared(bytes / options_.page_bytes))
    fail(GOV_ERROR_BUSY, "another region has those bytes as its prefix; release it, and wait with "
                         "gov_provider_wait_idle");
  if (bytes < buffer_.bytes)
    shrink(bytes, request.stream);
  if (bytes == buffer_.bytes)
    return std::nullopt;

  provider_.require_open();
  provider_.device_.require_alive();
  request.bytes = bytes - buffer_.bytes;
  const uint64_t needed = excess(pages_for(bytes), extent_.size()) * options_.page_bytes;
  const uint64_t uncharged = excess(needed, credit.bytes());
  const uint64_t ceiling = provider_.budget_.ceiling();
  if (needed > provider_.pages_.total_bytes() && (ceiling == 0 || uncharged <= ceiling))
    return provider_.device_shortage(needed).for_good();
  std::optional<Shortage> shortage =
      claim.charge(uncharged, [&] { return credit.try_charge(uncharged); });
  if (!shortage && !follows_shrink(request.stream, user))
    return Shortage{Shortage::Of::order};
  if (!shortage && !grow(bytes, request.stream, user, credit))
    shortage = provider_.device_shortage(needed);
  if (shortage && user.stream)
    user.stream->fence_frees();
  return shortage;
}

void Region::resize(uint64_t bytes, Stream *stream, const Terms &terms, const char *purpose) {
  if (bytes < foreign_bytes_ || bytes > options_.capacity_bytes)
    fail(GOV_ERROR_INVALID_ARGUMENT,
         "%" PRIu64 " bytes is not within the region's bounds of %" PRIu64 " to %" PRIu64, bytes,
         foreign_bytes_, options_.capacity_bytes);
  const User user = stream ? provider_.user(*stream) : User{};
  Request request{0, options_.page_bytes, stream, options_.tag, terms, purpose};
  request.terms.may_reclaim = terms.may_reclaim && !user.graph;
  request.terms.skips_queue = user.graph != nullptr;
  provider_.counting_failure([&] {
    Claim claim = provider_.make_claim(request.terms);
    Credit credit(provider_.account_);
    const AtScopeEnd note([&] { provider_.waited_ns_ += claim.waited_ns(); });
    const auto shortage =
        claim.run([&] { return try_resize(bytes, request, user, claim, credit); });
    if (shortage && shortage->of == Shortage::Of::order)
      fail(GOV_ERROR_TIMEOUT,
           "work from before the region shrank is still running; grow it on a stream");
    if (shortage)
      provider_.refuse(request, claim, *shortage);
  });
}

void Region::truncate(uint64_t bytes) noexcept {
  const std::scoped_lock lock(regions_.mutex_);
  set_size(bytes, nullptr);
  if (!regions_.paused_)
    extent_.truncate(pages_for(bytes));
}

bool Region::try_close() noexcept {
  Block *block = block_;
  if (!block)
    return true;
  if (!succeeds([&] { shrink(0, nullptr); }))
    return false;
  Lane &lane = provider_.lanes_.idle();
  const std::scoped_lock lock(lane.lock);
  lane.ledger.close(*block);
  block->holds.clear(provider_.holds_);
  block->is_region = false;
  block_ = nullptr;
  provider_.lanes_.pool().give(block);
  return true;
}

void Region::last_release() noexcept {
  const std::scoped_lock lock(regions_.mutex_);
  released_ = true;
  if (!try_close())
    provider_.worker_.wake();
}

void Region::notify(Range range) const {
  if (options_.notice && range.size() != 0)
    options_.notice(options_.context, range.begin, range.size());
}

} // namespace gov
