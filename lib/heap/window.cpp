// Searches for windows. Nothing is changed here, and the caller's locks keep the blocks still.
#include "heap/window.hpp"

#include <tuple>

namespace gov {
namespace {

bool is_better(const Window &a, const Window &b) {
  return std::tie(a.unmapped, a.slack, a.range.begin) <
         std::tie(b.unmapped, b.slack, b.range.begin);
}

} // namespace

std::optional<Run> find_run(FreeBlocks &index, const BlockSpec &spec) {
  if (Block *block = spec.fit_in(index))
    return Run{block, spec.at(block->start), block->stamp};
  if (!index.may_have_seams || index.bytes() < spec.size)
    return std::nullopt;
  const auto is_here = [&](Span *span) { return span && as_block(span)->index == &index; };
  std::optional<Run> found;
  bool has_seams = false;
  // Each run is walked once, from its lowest block.
  index.each_from_largest([&](Span *lowest) {
    if (is_here(lowest->below) || !is_here(lowest->above))
      return true;
    has_seams = true;
    Run run{nullptr, spec.at(lowest->start)};
    for (Span *span = lowest; !found && is_here(span); span = span->above) {
      if (span->end() <= run.range.begin)
        continue;
      run.first = run.first ? run.first : as_block(span);
      run.stamp = std::max(run.stamp, as_block(span)->stamp);
      if (span->end() >= run.range.end)
        found = run;
    }
    return !found;
  });
  index.may_have_seams = has_seams;
  return found;
}

Range WindowSearch::gap(const Block &hole, Range window) const {
  return {std::max<uint64_t>(hole.start, round_down(window.begin, granule)),
          std::min(hole.end(), round_up(window.end, granule))};
}

bool WindowSearch::is_mapped_and_free(const Block *block) const {
  if (!block)
    return false;
  const FreeIndex *index = block->index;
  return index == &own || index == &idle;
}

bool WindowSearch::is_free(const Block *first, Range range) const {
  if (!is_mapped_and_free(first) || !first->range().contains(range.begin))
    return false;
  for (const Block *block = first; is_mapped_and_free(block); block = as_block(block->above))
    if (block->end() >= range.end)
      return true;
  return false;
}

std::optional<Range> WindowSearch::free_around(const Block *block) const {
  Range range = block->range();
  unsigned count = 0;
  for (const auto side : {&Span::below, &Span::above}) {
    for (const Block *at = block; is_mapped_and_free(at = as_block(at->*side));) {
      if (++count > policy::window_neighbours)
        return std::nullopt;
      range = {std::min<uint64_t>(range.begin, at->start), std::max(range.end, at->end())};
    }
  }
  return range;
}

std::optional<Window> WindowSearch::starting_in(Block *first) const {
  Window window{first, spec.at(first->start)};
  if (window.range.begin >= first->end())
    return std::nullopt;
  for (const Block *block = first; block; block = as_block(block->above)) {
    if (holes && block->index == holes)
      window.unmapped += gap(*block, window.range).size();
    else if (!is_mapped_and_free(block))
      break;
    if (block->end() >= window.range.end) {
      window.slack = block->end() - window.range.end;
      return window;
    }
  }
  return std::nullopt;
}

std::optional<Window> WindowSearch::apart() const {
  Block *hole = as_block(holes->find(round_up(spec.padded(), granule) + 2 * granule));
  if (!hole)
    return std::nullopt;
  const Range range = spec.at(hole->start + granule);
  return Window{hole, range, gap(*hole, range).size()};
}

// Tries the windows that start at the largest idle blocks and at each hole, or a few free
// neighbours below those.
std::optional<Window> WindowSearch::best() const {
  std::optional<Window> found;
  const auto around = [&](Span *seed) {
    Block *first = as_block(seed);
    for (unsigned step = 0; step <= policy::window_steps_down; ++step) {
      if (const auto window = starting_in(first); window && (!found || is_better(*window, *found)))
        found = window;
      first = as_block(first->below);
      if (!is_mapped_and_free(first))
        break;
    }
    return true;
  };
  // Every window of more than one block has an idle block or a hole in it.
  unsigned seeds = 0;
  idle.each_from_largest(
      [&](Span *seed) { return around(seed) && ++seeds < policy::window_seeds; });
  if (&own != &idle && spec.align > placement_step) {
    seeds = 0;
    own.each_from_largest(
        [&](Span *seed) { return around(seed) && ++seeds < policy::window_seeds; });
  }
  if (holes)
    holes->each_from_largest(around);
  return found;
}

} // namespace gov
