// A validator accepts a sound structure, and throws once the test has damaged it. The release queue
// and the page set have such a test beside their others.
#include "budget/budget.hpp"
#include "range/free_index.hpp"
#include "range/span_map.hpp"
#include "scripted_device.hpp"

namespace gov::unit {
namespace {

template <class Structure, class Damage>
bool notices(Structure &structure, Damage damage) {
  structure.validate();
  damage();
  return !is_valid([&] { structure.validate(); });
}

TEST(a_free_index_notices_a_span_that_has_changed_its_size) {
  FreeIndex index;
  Span span;
  span.size = 4 * KiB;
  index.insert(&span);
  CHECK(notices(index, [&] { span.size = 8 * KiB; }));
}

TEST(a_span_map_notices_a_gap_between_spans) {
  Span lower;
  Span upper;
  SpanMap map({MiB, 2 * MiB}, 15, &lower);
  map.split(&lower, 64 * KiB, &upper);
  CHECK(notices(map, [&] { lower.size = 32 * KiB; }));
}

TEST(a_timeline_notices_a_request_for_an_epoch_that_has_not_begun) {
  TwoStreams s;
  CHECK(notices(s.a, [&] { s.a.request_fence(s.a.now() + 1); }));
}

TEST(a_wait_list_notices_two_points_on_one_timeline) {
  TwoStreams s;
  WaitList waits;
  waits.add_now(s.a);
  waits.add_now(s.b);
  WaitPoint &on_b = *waits.begin();
  CHECK(notices(waits, [&] { on_b.timeline = &s.a; }));
  on_b.timeline = &s.b;
}

TEST(a_budget_notices_bytes_in_a_parent_that_no_child_or_lease_has) {
  const Ref<Budget> root = Budget::create("root", 0, nullptr, 100);
  const Ref<Budget> child = Budget::create("child", 0, root.get(), 0);
  CHECK(notices(*child, [&] { root->overdraw(1); }));
}

TEST(a_budget_notices_a_lease_that_was_never_charged) {
  const Ref<Budget> root = Budget::create("root", 0, nullptr, 100);
  CHECK(notices(*root, [&] { root->note_leased(1); }));
}

} // namespace
} // namespace gov::unit
