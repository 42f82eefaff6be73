// Timeline: when a fence is recorded, who may record it, and what it proves.
#include "os/process.hpp"
#include "scripted_device.hpp"

namespace gov::unit {
namespace {

struct OneStream {
  OneStream() { timeline.open(stream_info(stream_a)); }

  // Asks for a fence behind all work so far, and returns that epoch.
  Epoch request() {
    timeline.request_fence(timeline.now());
    return timeline.now();
  }
  // Lets the stream run past `count` events, and polls.
  void run(size_t count = SIZE_MAX) {
    device.complete(stream_a, count);
    timeline.advance();
    timeline.validate();
  }

  ScriptedDevice device;
  Timeline timeline{device};
};

TEST(a_stream_gets_no_fence_until_one_is_requested) {
  OneStream s;
  s.timeline.fence();
  s.run();
  EQUAL(s.device.records, 0);
  CHECK(!s.timeline.reached(s.timeline.now()));
}

TEST(an_epoch_is_reached_only_when_its_one_fence_completes) {
  OneStream s;
  const Epoch epoch = s.request();
  s.run(0);
  s.run(0);
  CHECK(s.device.records == 1 && !s.timeline.reached(epoch));
  s.run();
  CHECK(s.timeline.reached(epoch));
}

TEST(a_fence_does_not_cover_the_work_after_it) {
  OneStream s;
  const Epoch first = s.timeline.mark();
  const Epoch second = s.timeline.mark();
  s.run(1);
  CHECK(s.timeline.reached(first) && !s.timeline.reached(second));
  s.run(1);
  CHECK(s.timeline.reached(second) && !s.timeline.reached(s.timeline.now()));
}

TEST(a_stream_that_may_be_captured_is_fenced_only_by_a_call_that_was_given_it) {
  OneStream s;
  s.timeline.allow_captures();
  const Epoch epoch = s.request();
  s.run();
  CHECK(s.device.records == 0 && s.timeline.awaitable_epoch() < epoch);
  s.timeline.fence();
  EQUAL(s.timeline.awaitable_epoch(), epoch);
  s.run();
  CHECK(s.timeline.reached(epoch));
}

TEST(a_host_function_calls_no_driver_but_can_pass_on_its_right_to_fence) {
  OneStream s;
  s.timeline.allow_captures();
  const Epoch epoch = s.timeline.now();
  {
    const process::HostFunctionScope in_host_function;
    s.timeline.allow_any_thread_to_fence(epoch);
    s.timeline.advance();
  }
  CHECK(s.device.records == 0 && s.timeline.awaitable_epoch() == epoch);
  s.timeline.advance();
  EQUAL(s.device.records, 1);
}

TEST(a_request_outlasts_a_capture) {
  OneStream s;
  const Epoch epoch = s.request();
  s.device.start_capture(stream_a);
  s.timeline.fence();
  EQUAL(s.device.records, 0);
  s.device.stop_capture(stream_a);
  s.timeline.fence();
  s.run();
  CHECK(s.timeline.reached(epoch));
}

TEST(an_event_that_a_capture_has_swallowed_is_no_fence) {
  OneStream s;
  s.timeline.allow_captures();
  const Epoch epoch = s.request();
  s.device.captures_at_next_record = true;
  s.timeline.fence();
  s.run();
  CHECK(!s.timeline.reached(epoch) && s.timeline.awaitable_epoch() < epoch);
  s.device.stop_capture(stream_a);
  s.timeline.fence();
  s.run();
  CHECK(s.timeline.reached(epoch));
}

TEST(a_free_whose_fence_fails_is_noted_and_fenced_by_any_later_call) {
  OneStream s;
  s.timeline.allow_captures();
  const uint64_t suppressed = suppressed_errors().count;
  s.device.refuses_records = true;
  const Epoch stamp = s.timeline.fence_this_free();
  EQUAL(suppressed_errors().count, suppressed + 1);
  s.device.refuses_records = false;
  s.run();
  CHECK(!s.timeline.reached(stamp));
  s.run();
  CHECK(s.timeline.reached(stamp));
}

TEST(frees_that_nobody_waits_for_share_one_event_and_are_never_polled) {
  OneStream s;
  for (int count = 0; count < 200; ++count)
    s.timeline.fence_this_free();
  CHECK(s.device.events() == 1 && s.device.queries == 0);
}

TEST(a_fence_that_somebody_waits_for_is_not_moved_behind_later_frees) {
  OneStream s;
  const Epoch awaited = s.timeline.fence_this_free();
  s.timeline.request_fence(awaited);
  const Epoch later = s.timeline.fence_this_free();
  s.run(1);
  CHECK(s.timeline.reached(awaited) && !s.timeline.reached(later));
}

TEST(small_frees_may_go_unfenced_after_many_that_nobody_waited_for) {
  OneStream s;
  s.timeline.allow_captures();
  for (uint32_t count = 0; count < policy::eager_frees; ++count) {
    CHECK(!s.timeline.may_skip_fence());
    s.timeline.fence_this_free();
  }
  CHECK(s.timeline.may_skip_fence());
  s.request();
  CHECK(!s.timeline.may_skip_fence());
}

TEST(a_stream_that_lags_has_a_bounded_number_of_events) {
  OneStream s;
  Epoch last = 0;
  for (size_t count = 0; count < 3 * policy::most_fences; ++count)
    last = s.timeline.mark();
  EQUAL(s.device.events(), policy::most_fences);
  s.run(policy::most_fences - 1);
  EQUAL(s.timeline.completed(), policy::most_fences - 1);
  s.run(1);
  EQUAL(s.timeline.completed(), last);
}

TEST(another_stream_is_made_to_wait_only_for_a_pending_fence) {
  OneStream s;
  s.timeline.allow_captures();
  const Epoch epoch = s.timeline.now();
  CHECK(!s.timeline.order(stream_b, epoch, false) && s.device.records == 0);
  CHECK(s.timeline.order(stream_b, epoch, true));
  s.device.complete(stream_a);
  CHECK(s.timeline.order(stream_b, epoch, false));
  CHECK(s.device.waiters == std::vector{stream_b});
}

TEST(a_closed_timeline_finishes_with_its_last_fence) {
  OneStream s;
  CHECK(s.timeline.close());
  s.run(0);
  CHECK(s.timeline.is_awaitable() && !s.timeline.is_finished());
  s.run();
  CHECK(s.timeline.is_finished() && s.device.records == 1);
}

TEST(a_point_of_an_earlier_stream_stays_reached_when_the_timeline_is_used_again) {
  OneStream s;
  const WaitPoint earlier{&s.timeline, s.timeline.now()};
  CHECK(s.timeline.close());
  s.run();
  s.timeline.open(stream_info(stream_b));
  const WaitPoint present{&s.timeline, s.timeline.mark()};
  CHECK(earlier.reached() && earlier.latest().reached());
  CHECK(!present.reached() && present.latest().epoch == s.timeline.now());
}

TEST(an_abandoned_timeline_finishes_only_with_a_later_wait_for_the_whole_device) {
  OneStream s;
  const Epoch before = s.timeline.prepare_for_drain();
  s.timeline.abandon();
  s.request();
  s.run();
  s.timeline.note_device_drained(before);
  CHECK(!s.timeline.is_finished() && !s.timeline.is_awaitable() && s.device.records == 0);
  s.timeline.note_device_drained(s.timeline.prepare_for_drain());
  CHECK(s.timeline.is_finished());
}

TEST(on_a_lost_device_every_epoch_is_reached) {
  OneStream s;
  const Epoch epoch = s.request();
  s.device.refuses_records = true;
  s.device.lose();
  s.timeline.advance();
  CHECK(s.timeline.reached(epoch) && s.timeline.close());
}

TEST(a_timeline_destroys_its_events) {
  ScriptedDevice device;
  {
    Timeline timeline(device);
    timeline.open(stream_info(stream_a));
    timeline.mark();
    timeline.mark();
  }
  EQUAL(device.events(), 0);
}

} // namespace
} // namespace gov::unit
