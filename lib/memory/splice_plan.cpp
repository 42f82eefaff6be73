#include "memory/splice_plan.hpp"

#include <algorithm>

namespace gov {

void SplicePlan::add_stretch(const Space &space, const WindowSearch &search, const Block *seed) {
  Range all = search.free_around(seed).value_or(Range{});
  all.begin = round_up(all.begin, search.shape.align);
  if (all.begin >= all.end)
    return;
  const Range first = space.page_under(all.begin);
  const Range last = space.page_under(all.end - 1);
  const Range pages{first.begin == all.begin ? first.begin : first.end,
                    last.end == all.end ? last.end : last.begin};
  const auto same = [&](const Stretch &each) { return each.all.begin == all.begin; };
  if (pages.begin <= pages.end &&
      std::none_of(stretches_.begin(), stretches_.begin() + stretch_count_, same))
    stretches_[stretch_count_++] = {all, pages};
}

// The fewest that will do, or else all, with the longest head first and the longest tail last.
std::span<const SplicePlan::Stretch> SplicePlan::choose() {
  const std::span<Stretch> all(stretches_.data(), stretch_count_);
  std::ranges::sort(all, [](const Stretch &a, const Stretch &b) {
    return std::pair(b.pages.size(), a.all.begin) < std::pair(a.pages.size(), b.all.begin);
  });
  uint64_t bytes = 0;
  for (size_t count = 1; count <= all.size(); ++count) {
    bytes += all[count - 1].pages.size();
    if (bytes + all.front().head() >= missing_)
      return all.first(count);
  }
  if (all.size() > 1) {
    std::swap(all.front(), *std::ranges::max_element(all, {}, &Stretch::head));
    std::swap(all.back(), *std::ranges::max_element(all.subspan(1), {}, &Stretch::tail));
  }
  return all;
}

void SplicePlan::lay_out(const Spaces &spaces, uint64_t size) {
  missing_ = size;
  run_count_ = 0;
  const std::span<const Stretch> chosen = choose();
  for (const Stretch &stretch : chosen) {
    Range used = stretch.pages;
    if (&stretch == &chosen.front())
      used.begin = stretch.all.begin;
    // A page at both ends could later serve the same bytes twice.
    else if (&stretch == &chosen.back() && (run_count_ == 0 || runs_[0].begin != used.end))
      used.end = stretch.all.end;
    used.end = std::min(used.end, used.begin + missing_);
    if (used.size() == 0)
      continue;
    missing_ -= used.size();
    const Space &space = spaces.of(used.begin);
    runs_[run_count_++] = {space.page_under(used.begin).begin, space.page_under(used.end - 1).end};
  }
}

// The pages of small blocks come last: they are smaller, and less likely to be free the next time.
SplicePlan::SplicePlan(const Spaces &spaces, const Searches &searches, bool with_small_pages) {
  for (const SizeClass size_class : {large_blocks, small_blocks}) {
    const WindowSearch &search = searches[size_class];
    for (const FreeIndex *index : {&search.own, &search.idle}) {
      size_t seeds = 0;
      index->each_from_largest([&](Span *seed) {
        add_stretch(*spaces[size_class], search, as_block(seed));
        return ++seeds < most_seeds;
      });
    }
    lay_out(spaces, search.shape.size);
    if (missing_ == 0 || !with_small_pages)
      return;
  }
}

} // namespace gov
