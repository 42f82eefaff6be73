// Copies a sleep's contents out and back in. No lock is held while pinned memory is claimed, since
// that can call a reclaimer.
#include "runtime/saved_contents.hpp"

#include "policy/copies.hpp"
#include "runtime/discard.hpp"

namespace gov {

SavedContents::SavedContents(Stream &stream, Provider *pinned)
    : stream_(stream), pinned_(share(pinned)) {}

SavedContents::~SavedContents() {
  best_effort("waiting for a sleep's copies", [&] { wait(); });
  for (const gov_buffer &buffer : buffers_)
    discard(*pinned_, buffer, nullptr);
}

void SavedContents::wait() { stream_.device().synchronize(stream_.handle()); }

uint64_t SavedContents::copy_out(Range range) {
  if (!pinned_)
    pinned_.reset(
        &Provider::create({.device = stream_.device().id(), .pinned = true, .name = "sleep"}));
  buffers_.reserve(std::bit_ceil(buffers_.size() + 1));
  buffers_.push_back(
      pinned_->allocate({.bytes = range.size(), .align = placement_step, .purpose = "sleep"}));
  stream_.device().copy(stream_.handle(), CopyKind::download, buffers_.back().address, range.begin,
                        range.size());
  return buffers_.back().address;
}

// One copy can span many pages. So all are queued first, and each page then looks up its parts.
void SavedContents::save(PageSet &pages, const std::vector<Range> &ranges) {
  struct Piece {
    Range range;
    uint64_t saved_at;
    Epoch saved;
  };
  std::vector<Piece> pieces;
  for (const Range range : ranges) {
    for (uint64_t at = range.begin; at < range.end; at += policy::largest_saved_piece) {
      const Range piece{at, std::min(range.end, at + policy::largest_saved_piece)};
      pieces.push_back({piece, copy_out(piece), stream_.mark()});
    }
  }
  pages.each([&](const Page &page) {
    for (const Page::Mapping &mapping : page.mappings) {
      const Range place = page.at(mapping.address);
      for (auto piece = std::ranges::upper_bound(pieces, place.begin, {},
                                                 [](const Piece &each) { return each.range.end; });
           piece != pieces.end() && piece->range.overlaps(place); ++piece) {
        const Range part{std::max(place.begin, piece->range.begin),
                         std::min(place.end, piece->range.end)};
        parts_[&page].push_back({part.begin - place.begin, part.size(),
                                 piece->saved_at + (part.begin - piece->range.begin),
                                 piece->saved});
      }
    }
  });
}

bool SavedContents::wait_until_saved(const Page &page) noexcept {
  const auto found = parts_.find(&page);
  return found == parts_.end() || best_effort("waiting for a page to be saved", [&] {
           stream_.wait(found->second.back().saved, GOV_FOREVER);
         });
}

void SavedContents::refill(const Page &page) {
  if (const auto found = parts_.find(&page); found != parts_.end())
    for (const Part &part : found->second)
      stream_.device().copy(stream_.handle(), CopyKind::upload,
                            page.mappings.front().address + part.offset, part.saved_at, part.bytes);
}

} // namespace gov
