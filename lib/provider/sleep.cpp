// Sleep and wake.
#include "provider/discard.hpp"

namespace gov {

// The contents that a sleep keeps, in buffers of a pinned provider.
class Provider::SavedContents : Immovable {
public:
  SavedContents(Provider &provider, const SleepRequest &request)
      : provider_(provider), stream_(provider.copy_->handle()), keeps_all_(request.keep_all),
        keeps_(GOV_MAX_TAGS, request.keep_all), pinned_(share(request.pinned)) {
    for (const gov_tag tag : request.keep_tags)
      keeps_[tag] = true;
  }

  ~SavedContents() {
    succeeds([&] { wait(); });
    for (const gov_buffer &buffer : buffers_)
      discard(*pinned_, buffer, nullptr);
  }

  // Queues the copies.
  void save() {
    for (const Range range : kept_ranges()) {
      for (uint64_t at = range.begin; at < range.end; at += largest_piece) {
        const Range piece{at, std::min(range.end, at + largest_piece)};
        pieces_.push_back({piece, copy_out(piece), provider_.copy_->mark()});
      }
    }
    provider_.regions_.save(keeps_, [&](Range page) { return copy_out(page); });
  }

  // Each page goes as soon as it is saved, so that the driver works while the bus does. What cannot
  // be seen to be saved stays awake.
  void vacate() noexcept {
    provider_.arena_.vacate([&](Range page) {
      return succeeds([&] {
        for (auto piece = first_piece(page); piece != pieces_.end() && piece->range.overlaps(page);
             ++piece)
          provider_.copy_->wait(piece->saved, GOV_FOREVER);
      });
    });
    if (succeeds([&] { wait(); }))
      provider_.regions_.vacate();
  }

  // Each page's copy is queued as it is mapped, so that the bus works while the driver does.
  // False, and asleep as before, if the device has no room.
  bool restore(Credit &credit) {
    AtScopeEnd undo([&] {
      has_failed_ = true;
      succeeds([&] { finish_rollback(); });
    });
    const auto fill_region = [&](Range place, const SharedPage &page) {
      if (page.saved_at != 0)
        copy_in(place, page.saved_at);
    };
    if (!provider_.arena_.restore(credit, [&](Range page) { fill_page(page); }) ||
        !provider_.regions_.restore(credit, fill_region))
      return false;
    wait();
    provider_.regions_.protect();
    undo.dismiss();
    return true;
  }

  // A page that a failed restore left mapped looks awake, but may lack its contents. It cannot go
  // while a copy to it may be in flight.
  void finish_rollback() {
    if (!has_failed_)
      return;
    wait();
    provider_.arena_.vacate([](Range) { return true; });
    provider_.regions_.vacate();
  }

private:
  struct Piece {
    Range range;
    uint64_t saved_at;
    Epoch saved;
  };
  // A pool with room in pieces can still serve these.
  static constexpr uint64_t largest_piece = 256 * MiB;
  // Copying a gap this small is quicker than a further copy, and it cannot hold a hole.
  static constexpr uint64_t largest_gap = 64 * KiB;

  // A live buffer is kept by its tag, and so is a freed one that a graph may still read. A free
  // moves a block from live to queued in one step, so one that is freed just now is listed twice
  // rather than not at all.
  std::vector<Range> kept_ranges() {
    std::vector<Range> blocks;
    const auto add = [&](Range range, const Block &block) {
      if (block.id != 0 && keeps_[block.tag])
        blocks.push_back(range);
      return true;
    };
    // What a capture freed itself has merged, and has no tag any more.
    const auto add_freed_in_captures = [&](Lane &lane) {
      if (keeps_all_ && lane.timeline.is_graph() && !lane.timeline.is_finished())
        lane.each_free([&](const Block &block) { blocks.push_back(block.range()); });
    };
    bool listed = false;
    provider_.lanes_.with_all_locked([&] {
      listed = succeeds([&] {
        provider_.arena_.each_block(add);
        for (Lane &lane : provider_.lanes_)
          add_freed_in_captures(lane);
      });
    });
    if (!listed)
      throw std::bad_alloc();
    provider_.queue_.each_waiting([&](const Block &block) {
      if (keeps_[block.tag])
        provider_.arena_.each_piece(block,
                                    [&](const Block &piece) { blocks.push_back(piece.range()); });
    });
    std::ranges::sort(blocks, {}, &Range::begin);
    std::vector<Range> ranges;
    for (const Range block : blocks) {
      if (!ranges.empty() && block.begin <= ranges.back().end + largest_gap)
        ranges.back().end = std::max(ranges.back().end, block.end);
      else
        ranges.push_back(block);
    }
    return ranges;
  }

  uint64_t copy_out(Range range) {
    if (!pinned_)
      pinned_.reset(&Provider::create({.device = provider_.id_, .pinned = true, .name = "sleep"}));
    if (buffers_.size() == buffers_.capacity())
      buffers_.reserve(2 * buffers_.size() + 1);
    buffers_.push_back(
        pinned_->allocate({.bytes = range.size(), .align = placement_step, .purpose = "sleep"}));
    provider_.device_.copy(stream_, CopyKind::download, buffers_.back().address, range.begin,
                           range.size());
    return buffers_.back().address;
  }

  void copy_in(Range range, uint64_t saved_at) {
    provider_.device_.copy(stream_, CopyKind::upload, range.begin, saved_at, range.size());
  }

  std::vector<Piece>::iterator first_piece(Range page) {
    return std::ranges::upper_bound(pieces_, page.begin, {},
                                    [](const Piece &each) { return each.range.end; });
  }

  void fill_page(Range page) {
    for (auto piece = first_piece(page); piece != pieces_.end() && piece->range.overlaps(page);
         ++piece) {
      const Range part{std::max(page.begin, piece->range.begin),
                       std::min(page.end, piece->range.end)};
      copy_in(part, piece->saved_at + (part.begin - piece->range.begin));
    }
  }

  void wait() { provider_.device_.synchronize(stream_); }

  Provider &provider_;
  StreamHandle stream_;
  bool keeps_all_;
  std::vector<bool> keeps_;
  Ref<Provider> pinned_;
  std::vector<gov_buffer> buffers_;
  std::vector<Piece> pieces_; // the arena's, in address order
  bool has_failed_ = false;   // a restore
};

bool Provider::begin_change(Wakefulness from) {
  const std::scoped_lock lock(mutex_);
  if (wakefulness_ == Wakefulness::changing)
    fail(GOV_ERROR_BUSY, "another call is putting the provider to sleep, or waking it");
  if (wakefulness_ != from)
    return false;
  wakefulness_ = Wakefulness::changing;
  update_warm();
  return true;
}

void Provider::end_change(Wakefulness to) noexcept {
  if (to == Wakefulness::awake) {
    slumber_.reset();
    arena_.freeze(false);
    in_tree_->resume();
    among_neighbours_->resume();
  }
  regions_.resume();
  const std::scoped_lock lock(mutex_);
  wakefulness_ = to;
  update_warm();
}

uint64_t Provider::sleep(const SleepRequest &request) {
  if (pinned_ || injected_.is_installed())
    fail(GOV_ERROR_UNSUPPORTED, "only the arena's device memory can sleep");
  if (request.pinned && (!request.pinned->pinned_ || &request.pinned->device_ != &device_))
    fail(GOV_ERROR_INVALID_ARGUMENT, "`options->pinned` is not a pinned provider of %s",
         DeviceName(id_).text);
  if (!begin_change(Wakefulness::awake))
    return 0;
  Wakefulness outcome = Wakefulness::awake;
  const AtScopeEnd end([&] { end_change(outcome); });
  if (is_capturing())
    fail(GOV_ERROR_CAPTURING, "one of the provider's streams is capturing; end that first");
  drain(request.timeout_ns, true);
  const uint64_t before = account_.used();
  trim(0);
  // It has nothing left to give, and others' claims must not wait for its locks during the copies.
  in_tree_->suspend();
  among_neighbours_->suspend();
  arena_.freeze(true);
  regions_.pause();
  slumber_ = std::make_shared<SavedContents>(*this, request);
  slumber_->save();
  regions_.give_notices();
  slumber_->vacate();
  outcome = Wakefulness::asleep;
  return excess(before, account_.used());
}

std::optional<Shortage> Provider::try_wake(Claim &claim, Request &request) {
  // A reclaimer can also help by freeing this provider's own memory, which then need not wake.
  if (!claim.answers().empty())
    fence_all();
  regions_.pause();
  slumber_->finish_rollback();
  advance_all();
  if (arena_.is_built())
    arena_.collect_all();
  request.bytes = arena_.bytes_to_restore() + regions_.bytes_to_restore();
  Credit credit(account_);
  std::optional<Shortage> shortage = claim.check_turn(request.bytes);
  if (!shortage && !credit.try_charge(request.bytes))
    shortage = {Shortage::Of::budget, std::max<uint64_t>(1, excess(request.bytes, budget_.room()))};
  if (!shortage && !slumber_->restore(credit))
    shortage = device_shortage(request.bytes);
  if (shortage)
    regions_.resume();
  return shortage;
}

void Provider::wake(const Terms &terms) {
  if (!begin_change(Wakefulness::asleep))
    return;
  Wakefulness outcome = Wakefulness::asleep;
  const AtScopeEnd end([&] { end_change(outcome); });
  counting_failure([&] {
    device_.require_alive();
    copy_->require_no_capture("restoring the contents");
    Claim claim = make_claim(terms);
    Request request{.terms = terms, .purpose = "wake"};
    if (const auto shortage = claim.run([&] { return try_wake(claim, request); }))
      refuse(request, claim, *shortage);
  });
  account_.note_peak();
  outcome = Wakefulness::awake;
}

} // namespace gov
