#include "layout/problem.hpp"

#include "base/bytes.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace gov::layout {
namespace {

// At one time, ends come before begins.
struct Event {
  uint64_t time;
  bool begins;
  uint32_t item;

  auto operator<=>(const Event &) const = default;
};

using Items = std::span<const gov_layout_item>;

uint64_t align_of(const gov_layout_item &item) { return std::max<uint64_t>(item.align, 1); }

std::vector<Event> sorted_events(Items items) {
  std::vector<Event> events;
  for (uint32_t i = 0; i < items.size(); ++i) {
    if (items[i].bytes != 0 && items[i].begin != items[i].end) {
      events.push_back({items[i].begin, true, i});
      events.push_back({items[i].end, false, i});
    }
  }
  std::sort(events.begin(), events.end());
  return events;
}

// Items that are aligned to `align` or more take whole blocks of that size, except the topmost.
uint64_t bound_at(uint64_t align, Items items, const std::vector<Event> &events) {
  std::multiset<uint64_t> paddings{0};
  uint64_t live = 0;
  uint64_t bound = 0;
  for (const Event &event : events) {
    const gov_layout_item &item = items[event.item];
    if (align_of(item) < align)
      continue;
    const uint64_t padded = round_up(item.bytes, align);
    if (event.begins) {
      live += padded;
      paddings.insert(padded - item.bytes);
      bound = std::max(bound, live - *paddings.rbegin());
    } else {
      live -= padded;
      paddings.erase(paddings.find(padded - item.bytes));
    }
  }
  return bound;
}

// All pieces as one part. A section closes where an end follows a begin.
Part to_sections(Items items, const std::vector<Event> &events, uint64_t least_align) {
  Part all;
  std::vector<size_t> piece_of(items.size());
  bool open = false;
  for (const auto &[time, begins, i] : events) {
    if (begins) {
      piece_of[i] = all.pieces.size();
      all.pieces.push_back(
          {round_up(items[i].bytes, least_align), align_of(items[i]), all.sections, 0, i});
    } else {
      all.sections += open ? 1 : 0;
      all.pieces[piece_of[i]].end = all.sections;
    }
    open = begins;
  }
  return all;
}

void split(const Part &all, uint64_t largest_align, Problem &problem) {
  uint32_t origin = 0;
  for (Piece piece : all.pieces) {
    if (piece.length() == all.sections && piece.bytes % largest_align == 0) {
      problem.base.push_back(piece);
      problem.base_bytes += piece.bytes;
      continue;
    }
    if (problem.parts.empty() || piece.begin >= origin + problem.parts.back().sections) {
      problem.parts.emplace_back();
      origin = piece.begin;
    }
    piece.begin -= origin;
    piece.end -= origin;
    Part &part = problem.parts.back();
    part.pieces.push_back(piece);
    part.sections = std::max(part.sections, piece.end);
  }
}

} // namespace

Problem reduce(Items items) {
  Problem problem;
  for (const gov_layout_item &item : items)
    problem.lower_bound_bytes = std::max(problem.lower_bound_bytes, item.bytes);
  const std::vector<Event> events = sorted_events(items);
  if (events.empty())
    return problem;

  std::set<uint64_t> aligns;
  for (const Event &event : events)
    aligns.insert(align_of(items[event.item]));
  for (const uint64_t align : aligns)
    problem.lower_bound_bytes = std::max(problem.lower_bound_bytes, bound_at(align, items, events));

  const uint64_t least_align = *aligns.begin();
  const Part all = to_sections(items, events, least_align);
  split(all, *aligns.rbegin(), problem);
  problem.least_height = round_up(problem.lower_bound_bytes, least_align) - problem.base_bytes;

  // An alignment that divides every size never moves a piece.
  uint64_t step = 0;
  for (const Piece &piece : all.pieces)
    step = std::gcd(step, piece.bytes);
  for (const uint64_t align : aligns)
    step = step % align == 0 ? step : std::gcd(step, align);
  problem.step = step;
  return problem;
}

} // namespace gov::layout
