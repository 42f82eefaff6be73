// The policy on what work costs: how often to poll and to sweep, and how to queue a copy.
#include "policy/copies.hpp"
#include "policy/fences.hpp"
#include "policy/groups.hpp"
#include "policy/waiting.hpp"
#include "unit.hpp"

namespace gov::policy {
namespace {

TEST(polling_adds_a_sixteenth_to_a_wait_within_bounds) {
  EQUAL(poll_interval_ns(0), 10'000);
  EQUAL(poll_interval_ns(16'000'000), 1'000'000);
  EQUAL(poll_interval_ns(UINT64_MAX), 20'000'000);
}

TEST(sweeps_of_busy_streams_cost_at_most_two_polls_for_each_stream) {
  size_t polls = 0;
  size_t sweep_at = 0;
  for (size_t streams = 1; streams <= 10'000; ++streams) {
    if (streams >= sweep_at) {
      polls += streams;
      sweep_at = next_sweep(streams);
    }
    CHECK(polls <= 2 * streams);
  }
}

TEST(the_kernel_takes_larger_copies_when_it_can_move_whole_words) {
  CHECK(suits_kernel(0x1000, 0x2000, 256 * KiB) && !suits_kernel(0x1000, 0x2000, 256 * KiB + 1));
  CHECK(suits_kernel(0x1001, 0x2005, 256 * KiB));
  CHECK(suits_kernel(0x1000, 0x2002, 16 * KiB) && !suits_kernel(0x1000, 0x2002, 16 * KiB + 1));
}

TEST(a_thread_sleeps_long_on_a_lock_only_if_the_holder_seems_to_have_lost_its_core) {
  EQUAL(lock_nap_ns(true), 50'000);
  EQUAL(lock_nap_ns(false), 20'000'000);
}

TEST(precedence_lasts_a_second_and_takes_at_most_a_third_of_a_time_out) {
  constexpr uint64_t since = 5'000'000'000;
  CHECK(has_precedence(since, since) && has_precedence(since, since + 999'999'999));
  CHECK(!has_precedence(since, since + 1'000'000'000));
  CHECK(!has_precedence(0, 1) && !has_precedence(since, since - 1));
  EQUAL(holding_back_ns(0), 0);
  EQUAL(holding_back_ns(30), 10);
  EQUAL(holding_back_ns(UINT64_MAX), 1'000'000'000);
}

} // namespace
} // namespace gov::policy
