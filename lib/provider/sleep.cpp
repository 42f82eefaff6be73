// Sleep and wake.
#include "provider/discard.hpp"

namespace gov {

// The contents that a sleep keeps, in buffers of a pinned provider.
class Provider::Slumber : Immovable {
public:
  Slumber(Provider &provider, const SleepRequest &request)
      : provider_(provider), stream_(provider.copy_->handle()),
        keeps_(GOV_MAX_TAGS, request.keep_all), pinned_(share(request.pinned)) {
    for (const gov_tag tag : request.keep_tags)
      keeps_[tag] = true;
  }

  ~Slumber() {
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
    provider_.regions_.save(
        [&](Range page, gov_tag tag) { return keeps_[tag] ? copy_out(page) : 0; });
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

  std::vector<Range> kept_ranges() {
    std::vector<Range> blocks;
    const auto add = [&](Range range, const Block &block) {
      if (block.id != 0 && keeps_[block.tag])
        blocks.push_back(range);
      return true;
    };
    bool listed = false;
    provider_.lanes_.with_all_locked(
        [&] { listed = succeeds([&] { provider_.arena_.each_block(add); }); });
    if (!listed)
      throw std::bad_alloc();
    // What is freed and still waits is held by a graph, which may read it. A block that is freed
    // just now is listed twice, rather than not at all.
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
  arena_.freeze(true);
  regions_.pause();
  slumber_ = std::make_shared<Slumber>(*this, request);
  slumber_->save();
  regions_.give_notices();
  slumber_->vacate();
  outcome = Wakefulness::asleep;
  return excess(before, account_.used());
}

void Provider::wake(const Terms &terms) {
  if (!begin_change(Wakefulness::asleep))
    return;
  Wakefulness outcome = Wakefulness::asleep;
  const AtScopeEnd end([&] { end_change(outcome); });
  device_.require_alive();
  copy_->require_no_capture("restoring the contents");
  Claim claim(budget_, terms, this);
  for (bool hope = true;;) {
    regions_.pause();
    slumber_->finish_rollback();
    advance_all();
    if (arena_.is_built())
      arena_.collect_all();
    const Request request{.bytes = arena_.bytes_to_restore() + regions_.bytes_to_restore(),
                          .terms = terms,
                          .purpose = "wake"};
    if (!claim.take_turn(request.bytes))
      refuse(request, claim, {request.bytes, GOV_ERROR_OVER_BUDGET, true});
    Shortage shortage{std::max<uint64_t>(1, excess(request.bytes, budget_.room()))};
    if (Credit credit(account_); credit.try_charge(request.bytes)) {
      if (slumber_->restore(credit))
        break;
      shortage = device_shortage(request.bytes);
    }
    if (!hope)
      refuse(request, claim, shortage);
    // A reclaimer can also help by freeing this provider's own memory, which then need not wake.
    regions_.resume();
    hope = claim.relieve(shortage);
    if (!hope && shortage.status == GOV_ERROR_OUT_OF_MEMORY)
      refuse(request, claim, shortage);
    if (!claim.answers().empty())
      succeeds([&] { drain(terms.timeout_ns, false); });
  }
  account_.note_peak();
  outcome = Wakefulness::awake;
}

} // namespace gov
