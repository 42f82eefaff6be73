// A search that goes wrong early can take very long to find that out. So this file makes many short
// searches, in random styles and towards random capacities. Each works on a whole part, or on a
// subproblem at the top of its packing. All the state belongs to one call.
#include "layout/improve.hpp"

#include "layout/search.hpp"
#include "layout/subproblem.hpp"

#include <array>
#include <bit>
#include <memory>
#include <queue>

namespace gov::layout {
namespace {

using Outcome = Search::Outcome;

// Gives the nth term of Luby's sequence, from n = 1: 1 1 2 1 1 2 4 1 1 2 ... Used as the lengths of
// searches, it gives each length an equal share of the time, which suits not knowing the best.
uint64_t luby(uint64_t n) {
  while (!std::has_single_bit(n + 1))
    n -= std::bit_floor(n) - 1;
  return (n + 1) / 2;
}

// Takes one of the greedy rankings, and shuffles it a little.
Style random_style(const Part &part, Random &random, Effort &effort) {
  constexpr std::array choices{Preference::longest, Preference::largest_area, Preference::largest};
  const Ranking order = order_by(part, choices.at(random.below(choices.size())));
  const auto count = static_cast<uint32_t>(order.size());
  std::vector<std::pair<uint32_t, uint32_t>> shaken;
  shaken.reserve(count);
  for (uint32_t rank = 0; rank < count; ++rank)
    shaken.emplace_back(rank + random.below(policy::rank_jitter(count)), order[rank]);
  std::sort(shaken.begin(), shaken.end());
  effort.spend(200 * uint64_t{count});

  Style style{{}, random.below(2) == 0, random.below(policy::styles_per_plain_one) != 0};
  for (const auto &[rank, i] : shaken)
    style.order.push_back(i);
  return style;
}

// An improver makes the searches on one part, and keeps its best packing up to date.
class Improver {
public:
  Improver(const Part &part, Packing &best, uint64_t step, Effort &effort)
      : part_(part), best_(best), step_(step), effort_(effort) {
    // The whole starts as if it had spent the cost of one descent. It is then searched only once
    // its share of the effort would cover that.
    uint64_t per_piece = part.pieces.size();
    for (const Piece &piece : part.pieces)
      per_piece += piece.length() / 4;
    if (__builtin_mul_overflow(per_piece, part.pieces.size(), &spent_on_whole_))
      spent_on_whole_ = UINT64_MAX;
  }

  // Makes one search. Raises `least` if it proves that the part needs more.
  void attempt(uint64_t &least) {
    const uint64_t before = effort_.spent();
    const bool whole =
        spent_on_whole_ <= policy::effort_for_whole(part_.pieces.size(), spent_on_subproblems_);
    if (whole)
      search_whole(least);
    else
      search_subproblem(least);
    (whole ? spent_on_whole_ : spent_on_subproblems_) += effort_.spent() - before;
  }

private:
  // Picks a capacity between the best height and `least`, at least one step below the best.
  uint64_t somewhat_lower(uint64_t least) {
    const uint64_t steps =
        (best_.height - least) / step_ >> (1 + random_.below(policy::capacity_halvings));
    return best_.height - std::max<uint64_t>(steps, 1) * step_;
  }

  // A tight capacity is often the easier one, since it rules out more. Where it fails, what was
  // built so far still has little waste, so the search goes on from there with more room.
  void search_whole(uint64_t &least) {
    if (!whole_)
      whole_.emplace(part_, std::vector<uint64_t>(part_.sections), effort_);
    Search &search = *whole_;
    uint64_t capacity = random_.below(2) == 0 ? least : somewhat_lower(least);
    const uint64_t dead_ends =
        policy::dead_ends_for_whole(part_.pieces.size()) * luby(++whole_runs_);
    Outcome outcome = search.run(capacity, random_style(part_, random_, effort_), dead_ends);
    if (outcome == Outcome::impossible)
      least = capacity + step_;
    for (int raises = 0; raises < policy::most_raises && outcome == Outcome::gave_up; ++raises) {
      capacity +=
          std::max<uint64_t>((best_.height - capacity) / step_ / policy::raise_divisor, 1) * step_;
      if (capacity >= best_.height)
        break;
      outcome = search.resume(capacity, dead_ends / policy::resumed_divisor);
    }
    if (outcome == Outcome::found)
      best_ = search.packing();
  }

  // Packs the pieces around one peak again, lower. Other peaks may keep the height as it is, and
  // later calls then work on those.
  void search_subproblem(uint64_t least) {
    const Subproblem subproblem = cut_around_top();
    if (subproblem.part.pieces.empty())
      return;
    const uint64_t capacity = somewhat_lower(least);
    Search search(subproblem.part, subproblem.ground, effort_);
    const Style style = random_style(subproblem.part, random_, effort_);
    if (search.run(capacity, style, policy::few_dead_ends) != Outcome::found)
      return;
    const Packing packing = search.packing();
    for (size_t i = 0; i < packing.offsets.size(); ++i)
      best_.offsets[subproblem.part.pieces[i].item] = packing.offsets[i];
    best_.height = 0;
    for (size_t i = 0; i < part_.pieces.size(); ++i)
      best_.height = std::max(best_.height, top_of(i));
  }

  // Cuts a subproblem of a random size, around a random one of the highest pieces.
  Subproblem cut_around_top() {
    std::vector<uint32_t> highest;
    for (uint32_t i = 0; i < part_.pieces.size(); ++i)
      if (top_of(i) == best_.height)
        highest.push_back(i);
    const Piece &centre =
        part_.pieces[highest[random_.below(static_cast<uint32_t>(highest.size()))]];
    const auto doublings = static_cast<uint32_t>(std::bit_width(part_.sections));
    const uint32_t reach = policy::least_reach << random_.below(std::min(doublings, 29U));
    const uint32_t before = std::min(centre.begin, random_.below(reach));
    const uint32_t after = std::min(part_.sections - centre.end, random_.below(reach));
    return cut_subproblem(part_, best_, centre.begin - before, centre.end + after,
                          policy::smallest_subproblem << random_.below(policy::subproblem_sizes),
                          effort_);
  }

  [[nodiscard]] uint64_t top_of(size_t i) const { return best_.offsets[i] + part_.pieces[i].bytes; }

  const Part &part_;
  Packing &best_;
  uint64_t step_;
  Effort &effort_;
  Random random_;
  std::optional<Search> whole_;
  uint64_t whole_runs_ = 0;
  uint64_t spent_on_whole_ = 0;
  uint64_t spent_on_subproblems_ = 0;
};

} // namespace

void improve(const Problem &problem, std::vector<Packing> &packings, Effort &effort) {
  std::priority_queue<std::pair<uint64_t, size_t>> tallest;
  for (size_t part = 0; part < packings.size(); ++part)
    tallest.emplace(packings[part].height, part);
  std::vector<std::unique_ptr<Improver>> improvers(packings.size());
  uint64_t least = problem.least_height;
  while (!tallest.empty() && tallest.top().first > least && effort.proceed()) {
    const size_t part = tallest.top().second;
    tallest.pop();
    if (!improvers[part])
      improvers[part] =
          std::make_unique<Improver>(problem.parts[part], packings[part], problem.step, effort);
    improvers[part]->attempt(least);
    if (packings[part].height > least)
      tallest.emplace(packings[part].height, part);
    else
      improvers[part].reset();
  }
}

} // namespace gov::layout
