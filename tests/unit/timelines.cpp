// Timelines: which timelines are active, and what a free waits for besides its own streams.
#include "os/process.hpp"
#include "scripted_device.hpp"

namespace gov::unit {
namespace {

size_t count_active(const Timelines &timelines) {
  size_t count = 0;
  for ([[maybe_unused]] const Timeline &timeline : timelines)
    ++count;
  return count;
}

TEST(having_no_stream_is_always_finished) {
  TwoStreams s;
  CHECK(s.timelines.none().is_finished());
}

TEST(a_timeline_is_used_again_only_once_its_stream_has_finished) {
  TwoStreams s;
  CHECK(s.timelines.close(s.a, false));
  s.timelines.advance();
  CHECK(&s.timelines.open(stream_info(StreamHandle{3}), false) != &s.a);
  s.device.complete(stream_a);
  s.timelines.advance();
  EQUAL(count_active(s.timelines), 2);
  CHECK(&s.timelines.open(stream_info(StreamHandle{4}), false) == &s.a);
}

TEST(brief_streams_that_finish_leave_few_timelines_behind) {
  TwoStreams s;
  for (int count = 0; count < 1000; ++count) {
    s.timelines.close(s.timelines.open(stream_info(stream_a), false), false);
    s.device.complete(stream_a);
  }
  CHECK(count_active(s.timelines) <= 4);
}

TEST(brief_streams_that_stay_busy_are_polled_a_few_times_each) {
  TwoStreams s;
  for (int count = 0; count < 500; ++count)
    s.timelines.close(s.timelines.open(stream_info(stream_a), false), false);
  CHECK(s.device.queries <= 2 * 500);
}

TEST(each_capture_has_one_timeline_which_ends_with_its_graph) {
  TwoStreams s;
  s.a.allow_captures();
  CHECK(!s.timelines.graph_of(s.a));
  s.device.start_capture(stream_a);
  const Timeline *first = s.timelines.graph_of(s.a);
  CHECK(first && first->is_graph() && s.timelines.graph_of(s.a) == first);
  s.device.start_capture(stream_a);
  CHECK(s.timelines.graph_of(s.a) != first);
  s.device.stop_capture(stream_a);
  s.device.complete(stream_a);
  s.timelines.advance();
  CHECK(!s.timelines.graph_of(s.a) && !first->is_finished() && !first->is_awaitable());
  s.device.destroy_graphs();
  CHECK(first->is_finished());
}

TEST(a_stream_that_is_closed_in_a_capture_stays_open_or_is_abandoned_with_its_graph) {
  TwoStreams s;
  s.a.allow_captures();
  s.device.start_capture(stream_a);
  CHECK(!s.timelines.close(s.a, true) && s.a.is_open());
  CHECK(s.timelines.close(s.a, false) && s.a.is_abandoned());
  CHECK(s.timelines.graph_of(s.a));
  s.device.destroy_graphs();
  CHECK(!s.timelines.graph_of(s.a));
}

TEST(a_free_behind_a_capturing_stream_waits_for_the_graph_even_from_a_host_function) {
  for (const bool is_host_function : {false, true}) {
    TwoStreams s;
    s.a.allow_captures();
    s.device.start_capture(stream_a);
    WaitList waits;
    waits.add_now(s.a);
    std::optional<process::HostFunctionScope> scope;
    if (is_host_function)
      scope.emplace();
    s.timelines.add_captures(waits);
    CHECK(!waits.all([](const WaitPoint &point) { return !point.timeline->is_graph(); }));
  }
}

TEST(a_free_with_no_stream_waits_behind_the_guards_that_have_not_finished) {
  TwoStreams s;
  Timeline &guard = s.timelines.open(stream_info(StreamHandle{3}), true);
  guard.mark();
  WaitList waits;
  s.timelines.add_guards(waits);
  CHECK(!waits.empty() && waits.all([&](const WaitPoint &point) {
    return point.timeline == &guard && point.epoch == guard.now();
  }));
  waits.clear();
  s.timelines.close(guard, false);
  s.device.complete(StreamHandle{3});
  s.timelines.advance();
  s.timelines.open(stream_info(StreamHandle{4}), false);
  s.timelines.add_guards(waits);
  CHECK(waits.empty());
}

TEST(a_free_is_fenced_at_once_only_where_that_cannot_be_left_for_later) {
  TwoStreams s;
  s.a.allow_captures();
  WaitList waits;
  waits.add_now(s.a);
  waits.add_now(s.b);
  Timelines::fence(waits, false);
  CHECK(s.device.records == 1 && s.b.requested() == 0);
  Timelines::fence(waits, true);
  EQUAL(s.device.records, 2);
}

TEST(frees_for_other_streams_get_a_fence_when_enough_bytes_have_gathered) {
  TwoStreams s;
  for (uint64_t frees = 1; frees <= 8; ++frees) {
    WaitList waits;
    waits.add_now(s.a);
    Timelines::fence(waits, false, policy::handover_bytes / 4);
    EQUAL(s.device.records, frees / 4);
  }
}

TEST(a_capture_is_seen_from_every_provider_on_its_device_and_from_no_other) {
  TwoStreams s;
  const TwoStreams elsewhere;
  const Timelines neighbour(s.device);
  s.a.allow_captures();
  CHECK(!Timelines::is_any_capturing(s.device));
  s.device.start_capture(stream_a);
  CHECK(s.timelines.is_capturing() && !neighbour.is_capturing());
  CHECK(Timelines::is_any_capturing(s.device) && !Timelines::is_any_capturing(elsewhere.device));
}

} // namespace
} // namespace gov::unit
