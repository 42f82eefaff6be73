// This file reduces items to a problem, by sweeping over their begins and ends in order of time.
// All its state belongs to one call.
#include "layout/problem.hpp"

#include "base/bytes.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace gov::layout {
namespace {

// An event is the begin or the end of an item. At equal times the ends sort first, because an item
// may take the bytes of one that ends as it begins.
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

// Gives a lower bound on the arena, from the items that are aligned to `align` or more. Each of
// those that are live together takes a whole number of such units, except that the topmost needs no
// padding. The bound assumes that the one with the most padding is on top.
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

// Turns all the items into pieces of one part. A section closes wherever an end follows a begin,
// since the set of live items has then stopped growing.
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

// Divides the pieces between the base and the parts. A piece that is always live can go at the
// bottom for free, if its size leaves the next offset aligned for any piece. Of the rest, a new
// part starts at each piece that begins after all earlier ones have ended.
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

  // Every offset is a sum of sizes and paddings, so searches need only try multiples of their
  // common divisor. An alignment that divides every size never causes padding, and is left out.
  uint64_t step = 0;
  for (const Piece &piece : all.pieces)
    step = std::gcd(step, piece.bytes);
  for (const uint64_t align : aligns)
    step = step % align == 0 ? step : std::gcd(step, align);
  problem.step = step;
  return problem;
}

} // namespace gov::layout
