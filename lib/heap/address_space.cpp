// Reserves addresses and gives them back. The arena's mutex is held throughout, and the idle
// cache's lock only while the table of segments changes.
#include "heap/address_space.hpp"

#include "policy/addresses.hpp"

namespace gov {

AddressSpace::~AddressSpace() {
  for (const Segment *segment : segments_) {
    if (segment)
      source_.unreserve(segment->spans.range());
    delete segment;
  }
}

bool AddressSpace::can_reserve(uint64_t size) {
  const std::optional<uint64_t> start = source_.reserve(size);
  if (start)
    source_.unreserve({*start, *start + size});
  return start.has_value();
}

// Asks for what the policy would like, and then for half as much each time, down to what is needed.
std::optional<Range> AddressSpace::reserve(SizeClass size_class, uint64_t needed, uint64_t limit) {
  constexpr std::array per_limit{policy::small_blocks_per_limit, policy::large_blocks_per_limit,
                                 policy::splices_per_limit};
  if (!is_plentiful_)
    is_plentiful_ = can_reserve(policy::plentiful_addresses(source_.total_bytes()));
  const bool is_plentiful = *is_plentiful_;
  uint64_t size = is_plentiful ? policy::generous_reservation(per_limit[size_class], limit,
                                                              source_.total_bytes())
                               : policy::modest_reservation(reserved_[size_class], limit);
  for (;; size /= 2) {
    size = std::max(needed, round_down(size, source_.granule()));
    if (const std::optional<uint64_t> start = source_.reserve(size)) {
      AtScopeEnd undo([&] { source_.unreserve({*start, *start + size}); });
      if (is_plentiful || can_reserve(policy::addresses_left_to_host(size))) {
        undo.dismiss();
        return Range{*start, *start + size};
      }
    }
    if (size == needed)
      return std::nullopt;
  }
}

bool AddressSpace::extend(SizeClass size_class, uint64_t needed, uint64_t limit) {
  size_t slot = segments_[size_class] ? holes.size() : size_t{size_class};
  while (slot < segments_.size() && segments_[slot])
    ++slot;
  const std::optional<Range> range =
      slot < segments_.size() ? reserve(size_class, needed, limit) : std::nullopt;
  if (!range)
    return false;
  AtScopeEnd undo([&] { source_.unreserve(*range); });
  const std::scoped_lock lock(idle_.lock);
  idle_.spares.reserve(1);
  Block *whole = idle_.spares.take();
  AtScopeEnd unused([&] { idle_.spares.give(whole); });
  whole->size_class = size_class;
  whole->segment = static_cast<uint8_t>(slot);
  segments_[slot] = new Segment(*range, source_.granule(), whole);
  unused.dismiss();
  undo.dismiss();
  slots_used_ = std::max<size_t>(slots_used_, slot + 1);
  reserved_[size_class] += range->size();
  put(holes[size_class], whole, 0, idle_.spares);
  return true;
}

void AddressSpace::release_empty_segments() noexcept {
  for (size_t slot = holes.size(); slot < slots_used_; ++slot) {
    const Segment *segment = segments_[slot];
    if (!segment)
      continue;
    {
      const std::scoped_lock lock(idle_.lock);
      Block *whole = as_block(segment->spans.lowest());
      if (whole->index != &holes[segment->size_class] || whole->above)
        continue;
      remove(holes[segment->size_class], whole);
      idle_.spares.give(whole);
      segments_[slot] = nullptr;
    }
    reserved_[segment->size_class] -= segment->spans.range().size();
    source_.unreserve(segment->spans.range());
    delete segment;
  }
}

Segment *AddressSpace::segment_at(uint64_t address, bool only_first) const {
  for (size_t slot = 0; slot < (only_first ? holes.size() : size_t{slots_used_}); ++slot)
    if (Segment *segment = segments_[slot]; segment && segment->spans.range().contains(address))
      return segment;
  return nullptr;
}

bool AddressSpace::covers(uint64_t address) const {
  if (slots_used_ == holes.size() || segment_at(address, true))
    return segment_at(address, true) != nullptr;
  const std::scoped_lock lock(idle_.lock);
  return segment_at(address) != nullptr;
}

// Pages tile all that is not a hole, except that a splice may have lost some. A hole can be most of
// a reservation, so only its ends are looked at. A page further in would be missing from the count.
size_t Segment::validate(const FreeIndex &holes, Census &census) const {
  spans.validate();
  size_t mappings = 0;
  const auto validate_pages = [&](Range range) {
    uint64_t bytes = 0;
    each_page_in(range, [&](Range place) {
      const auto &all = page_at(place.begin)->mappings;
      const auto found = std::ranges::find(all, place.begin, &Page::Mapping::address);
      GOV_REQUIRE(found != all.end() && (found == all.begin()) == (size_class != spliced_blocks));
      ++mappings;
      return (bytes += place.size()) != 0;
    });
    GOV_REQUIRE(bytes == range.size() || size_class == spliced_blocks);
  };
  uint64_t mapped_from = spans.range().begin;
  for (const Block *block = as_block(spans.lowest()); block; block = as_block(block->above)) {
    const Block *below = as_block(block->below);
    const FreeIndex *index = block->index;
    GOV_REQUIRE(block->size_class == size_class && (!below || below->segment == block->segment));
    GOV_REQUIRE(!index || !below || below->index != index ||
                static_cast<const FreeBlocks *>(index)->may_have_seams);
    census.existing.push_back(block);
    if (index != &holes)
      continue;
    GOV_REQUIRE(block->start % granule_ == 0 && block->size % granule_ == 0 && block->id == 0);
    for (uint64_t offset = 0; offset < std::min<uint64_t>(block->size, 16 * granule_);
         offset += granule_)
      GOV_REQUIRE(!page_at(block->start + offset) && !page_at(block->end() - granule_ - offset));
    validate_pages({std::exchange(mapped_from, block->end()), block->start});
  }
  validate_pages({mapped_from, spans.range().end});
  return mappings;
}

size_t AddressSpace::validate(Census &census) const {
  for (const FreeIndex &index : holes) {
    index.validate();
    index.each_from_largest(
        [&](Span *hole) { return census.placed.push_back(as_block(hole)), true; });
  }
  size_t mappings = 0;
  for (const Segment *segment : segments_)
    mappings += segment ? segment->validate(holes[segment->size_class], census) : 0;
  return mappings;
}

} // namespace gov
