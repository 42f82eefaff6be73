#include "memory/splices.hpp"

#include <algorithm>

namespace gov {
namespace {

// A miss looks at each splice.
constexpr size_t most_splices = 512;
// Of splices that are not in use. The host device's count against vm.max_map_count.
constexpr size_t most_spare_aliases = 24'576;

constexpr uint64_t short_splice = 16 * MiB;
constexpr ptrdiff_t enough_short_splices = 32;

bool is_settled(const Splice &splice) {
  return !splice.in_use && (!splice.last_use.timeline || splice.last_use.reached());
}

} // namespace

bool Splices::build(uint64_t size) {
  for (int tries = 0; !is_built_ && tries < 3 && size >= source_.granule(); ++tries, size /= 4) {
    if (const std::optional<uint64_t> start = source_.reserve(size)) {
      range_ = {*start, *start + size};
      AtScopeEnd undo([&] { source_.unreserve(range_); });
      table_ = std::make_unique<SparseArray<Entry>>(size / source_.granule());
      undo.dismiss();
      is_built_ = true;
    }
  }
  return is_built_;
}

std::optional<Range> Splices::make_room(uint64_t size) {
  for (bool asked = false; size <= range_.size();) {
    uint64_t start = range_.begin;
    size_t spare_aliases = 0;
    std::optional<size_t> stalest;
    for (size_t position = 0; position < splices_.size(); ++position) {
      const Splice &splice = *splices_[position];
      if (splice.place.begin < start + size)
        start = splice.place.end;
      spare_aliases += splice.in_use ? 0 : splice.aliases.size();
      if (is_settled(splice) && (!stalest || splice.last_turn < splices_[*stalest]->last_turn))
        stalest = position;
    }
    if (start + size <= range_.end && splices_.size() < most_splices &&
        spare_aliases <= most_spare_aliases)
      return Range{start, start + size};
    if (stalest ? !try_drop(*stalest) : std::exchange(asked, true))
      break;
    for (const auto &splice : splices_) {
      if (const WaitPoint &use = splice->last_use; !stalest && !splice->in_use && use.timeline) {
        use.timeline->request_fence(use.epoch);
        use.timeline->advance();
      }
    }
  }
  return std::nullopt;
}

void Splices::enter(Range place, Splice *splice) {
  for (uint64_t at = place.begin; at < place.end; at += source_.granule()) {
    entry_at(at).splice = splice;
    entry_at(at).block = splice ? splice->block : nullptr;
  }
}

void Splices::map(Splice::Alias &alias, Access access) {
  source_.map(alias.range(), homes_.of(alias.home.begin).page_at(alias.home.begin).handle);
  alias.state = Splice::State::mapped;
  source_.grant_access(alias.range(), access);
}

bool Splices::has_enough_like(uint64_t size) const {
  const auto is_short = [](const auto &splice) { return splice->place.size() < short_splice; };
  return size < short_splice && std::ranges::count_if(splices_, is_short) >= enough_short_splices;
}

unsigned Splices::count_over_same_small_pages(std::span<const Range> runs, uint64_t size) const {
  const auto is_small = [&](Range run) { return homes_.class_of(run.begin) == small_blocks; };
  if (std::ranges::none_of(runs, is_small))
    return 0;
  return static_cast<unsigned>(std::ranges::count_if(splices_, [&](const auto &old) {
    return old->place.size() >= size && old->runs.front().overlaps(runs.front()) &&
           std::ranges::any_of(old->runs, is_small);
  }));
}

Splice *Splices::add(std::span<const Range> runs, Access access) {
  uint64_t size = 0;
  for (const Range run : runs)
    size += run.size();
  const std::optional<Range> place =
      build(homes_[large_blocks]->range().size()) ? make_room(size) : std::nullopt;
  if (!place)
    return nullptr;

  auto made = std::make_unique<Splice>();
  Splice &splice = *made;
  splice.place = *place;
  splice.runs.assign(runs.begin(), runs.end());
  uint64_t address = place->begin;
  for (Range run : runs) {
    const Space &home = homes_.of(run.begin);
    for (Range page; (page = home.first_page_in(run)).size() != 0; run.begin = page.end)
      splice.aliases.push_back({page, std::exchange(address, address + page.size())});
  }
  if (splices_.size() == splices_.capacity())
    splices_.reserve(2 * splices_.size() + 1);
  splice.block = pool_.take();
  splice.block->size_class = spliced_blocks;
  splices_.insert(std::ranges::upper_bound(splices_, place->begin, {},
                                           [](const auto &each) { return each->place.begin; }),
                  std::move(made));
  enter(*place, &splice);

  AtScopeEnd undo([&] { drop_broken(); });
  for (Splice::Alias &alias : splice.aliases)
    map(alias, access);
  undo.dismiss();
  splice.is_whole = true;
  note_use(splice);
  return &splice;
}

void Splices::unmap_page(Range page, Splice::State next) {
  for (const auto &splice : splices_) {
    if (std::ranges::none_of(splice->runs, [&](Range run) { return run.overlaps(page); }))
      continue;
    for (Splice::Alias &alias : splice->aliases) {
      if (alias.home.begin != page.begin || alias.state == Splice::State::unmapped)
        continue;
      if (alias.state == Splice::State::mapped)
        source_.unmap(alias.range());
      alias.state = next;
      splice->is_whole = splice->is_whole && next == Splice::State::asleep;
    }
  }
}

// One that is mapped already may have been left closed by a wake that failed.
void Splices::wake(Access access) {
  grant(access);
  for (const auto &splice : splices_)
    for (Splice::Alias &alias : splice->aliases)
      if (alias.state == Splice::State::asleep)
        map(alias, access);
}

void Splices::grant(Access access) {
  for (const auto &splice : splices_)
    for (const Splice::Alias &alias : splice->aliases)
      if (alias.state == Splice::State::mapped)
        source_.grant_access(alias.range(), access);
}

bool Splices::try_drop(size_t position) noexcept {
  Splice &splice = *splices_[position];
  splice.is_whole = false;
  bool unmapped = true;
  for (Splice::Alias &alias : splice.aliases) {
    if (alias.state != Splice::State::mapped || succeeds([&] { source_.unmap(alias.range()); }))
      alias.state = Splice::State::unmapped;
    else
      unmapped = false;
  }
  if (!unmapped)
    return false;
  enter(splice.place, nullptr);
  pool_.give(splice.block);
  splices_.erase(splices_.begin() + static_cast<ptrdiff_t>(position));
  return true;
}

void Splices::drop_broken() noexcept {
  for (size_t position = splices_.size(); position-- > 0;)
    if (!splices_[position]->is_whole && is_settled(*splices_[position]))
      try_drop(position);
}

void Splices::drop_spare() noexcept {
  for (const auto &splice : splices_)
    splice->is_whole = splice->is_whole && splice->in_use;
  drop_broken();
}

void Splices::clear() noexcept {
  for (size_t position = splices_.size(); position-- > 0;)
    try_drop(position);
  if (is_built_ && splices_.empty())
    source_.unreserve(range_);
}

} // namespace gov
