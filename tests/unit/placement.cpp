// The free index and the span map, against plain models of them.
#include "range/free_index.hpp"
#include "range/span_map.hpp"
#include "unit.hpp"

#include <algorithm>
#include <deque>
#include <random>
#include <set>

namespace {

using namespace gov;

uint64_t random_size(std::mt19937_64 &random) {
  return placement_step * (1 + random() % (uint64_t{1} << (random() % 35)));
}

TEST(the_index_finds_the_best_fit_while_bins_are_not_crowded) {
  std::mt19937_64 random(1); // NOLINT(bugprone-random-generator-seed): repeatable
  std::deque<Span> spans;
  std::multiset<uint64_t> sizes;
  FreeIndex index;
  for (int step = 0; step < 100'000; ++step) {
    if (sizes.size() < 100) {
      spans.emplace_back().size = random_size(random);
      index.insert(&spans.back());
      sizes.insert(spans.back().size);
    }
    const uint64_t wanted = random_size(random);
    const auto best = sizes.lower_bound(wanted);
    Span *found = index.find(wanted);
    EQUAL(found ? uint64_t{found->size} : 0, best == sizes.end() ? 0 : *best);
    if (found) {
      index.remove(found);
      sizes.erase(best);
    }
  }
}

TEST(the_index_holds_the_largest_span_and_walks_downwards) {
  std::array<Span, 3> spans;
  const std::array<uint64_t, 3> sizes{FreeIndex::size_bound - placement_step, MiB, placement_step};
  FreeIndex index;
  for (const size_t i : {size_t{1}, size_t{0}, size_t{2}}) {
    spans[i].size = sizes[i];
    index.insert(&spans[i]);
  }
  CHECK(index.find(sizes[0]) == spans.data());
  size_t visited = 0;
  index.each_from_largest([&](Span *span) {
    CHECK(span == &spans[visited++]);
    index.remove(span);
    return true;
  });
  EQUAL(visited, spans.size());
  EQUAL(index.bytes(), 0);
  CHECK(!index.find(sizes[0]));
}

TEST(the_map_finds_every_address_through_splits_and_merges) {
  std::mt19937_64 random(2); // NOLINT(bugprone-random-generator-seed): repeatable
  const Range range{GiB, GiB + MiB};
  std::deque<Span> storage(1);
  std::vector<Span *> model{&storage.front()};
  SpanMap map(range, 12, model.front());
  for (int step = 0; step < 100'000; ++step) {
    const auto at = model.begin() + static_cast<ptrdiff_t>(random() % model.size());
    const uint64_t steps = (*at)->size / placement_step;
    if (random() % 600 > model.size() && steps > 1) {
      map.split(*at, placement_step * (1 + random() % (steps - 1)), &storage.emplace_back());
      model.insert(at + 1, &storage.back());
    } else if (at + 1 != model.end() && random() % 2 == 0) {
      map.merge(*at, *(at + 1));
      model.erase(at + 1);
    }
    const uint64_t address = range.begin + random() % range.size();
    const auto holder = std::find_if(model.begin(), model.end(),
                                     [&](const Span *span) { return address < span->end(); });
    CHECK(map.find(address) == *holder);
  }
}

} // namespace
