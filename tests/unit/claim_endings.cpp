// The retry loop: each way in which a claim is refused, and that it is refused even when every step
// seems to help.
#include "scripted_sources.hpp"

namespace gov::unit {
namespace {

auto always(Shortage::Of of) {
  return [of] { return Shortage{of, 10}; };
}

TEST(with_nothing_to_try_a_claim_is_refused_at_once_and_says_why) {
  FullBudget s;
  s.theirs->refund(4);
  gov_shortfall shortfall{};
  Claim claim(*s.ours, {.shortfall = &shortfall});
  CHECK(!s.charge(claim, 10) && s.attempts == 1 && claim.waited_ns() == 0);
  EQUAL(claim.shortage().status(), GOV_ERROR_OVER_BUDGET);
  claim.describe(10, 0);
  CHECK(shortfall.missing_bytes == 6 && shortfall.committed_bytes == 996);
  CHECK(shortfall.limit_bytes == 1000 && std::string(shortfall.budget) == "root");
}

TEST(a_claim_above_the_ceiling_is_refused_before_anything_is_given_up) {
  FullBudget s;
  s.other.idle = 500;
  const ScriptedReclaimer cache(*s.theirs, "cache", 0, 500);
  CHECK(!s.charge(1001, {.waits = true}));
  CHECK(s.attempts == 1 && s.other.idle == 500 && cache.calls == 0);
}

TEST(pending_frees_that_are_too_few_are_not_waited_for) {
  FullBudget s;
  s.other.pending = 9;
  Claim claim(*s.ours, long_wait);
  CHECK(!s.charge(claim, 10) && claim.waited_ns() == 0);
}

TEST(frees_with_no_fence_are_not_waited_for_and_their_stream_is_named) {
  FullBudget s;
  s.other.unfenced = StreamHandle{0xabc};
  Claim claim(*s.ours, long_wait);
  CHECK(!s.charge(claim, 10) && claim.waited_ns() == 0);
  CHECK(claim.advice().starts_with("synchronise stream 0xabc"));
}

TEST(pending_frees_that_never_complete_end_a_claim_at_its_time_out) {
  FullBudget s;
  s.other.pending = 10;
  const ScriptedReclaimer cache(*s.theirs, "cache", 0, 100);
  Claim claim(*s.ours, short_wait);
  CHECK(!s.charge(claim, 10) && claim.waited_ns() >= short_wait.timeout_ns);
  EQUAL(cache.calls, 0);
}

TEST(a_claim_that_waits_for_holders_ends_at_its_time_out_and_leaves_the_queue) {
  FullBudget s;
  {
    Claim claim(*s.ours, {.timeout_ns = short_wait.timeout_ns, .waits = true});
    CHECK(!s.charge(claim, 10) && claim.waited_ns() >= short_wait.timeout_ns);
    CHECK(s.root->has_waiters_in_tree());
  }
  CHECK(!s.root->has_waiters_in_tree() && !s.theirs->is_disturbed());
}

TEST(an_attempt_that_throws_ends_the_claim_and_leaves_the_queue) {
  FullBudget s;
  s.before_attempt = [&] {
    if (s.root->has_waiters_in_tree())
      fail(GOV_ERROR_DEVICE_LOST, "lost");
  };
  EQUAL(status_of([&] { s.charge(10, {.waits = true}); }), GOV_ERROR_DEVICE_LOST);
  CHECK(!s.root->has_waiters_in_tree());
}

TEST(a_claim_whose_turn_never_comes_ends_at_its_time_out_and_takes_nothing) {
  FullBudget s;
  s.other.idle = 100;
  Budget::Waiter earlier;
  s.theirs->enqueue(earlier, *s.root);
  Claim claim(*s.ours, short_wait);
  CHECK(!s.charge(claim, 10) && claim.shortage().of == Shortage::Of::turn);
  CHECK(claim.waited_ns() >= short_wait.timeout_ns && s.other.idle == 100);
  s.theirs->dequeue(earlier);
}

TEST(a_stream_that_never_catches_up_is_a_time_out) {
  FullBudget s;
  Claim claim(*s.ours, short_wait);
  CHECK(!s.run(claim, always(Shortage::Of::order)) && claim.waited_ns() >= short_wait.timeout_ns);
  EQUAL(claim.shortage().status(), GOV_ERROR_TIMEOUT);
}

TEST(a_lack_of_addresses_neither_asks_nor_waits_for_holders) {
  FullBudget s;
  const ScriptedReclaimer cache(*s.theirs, "cache", 0, 100);
  Claim claim(*s.ours, {.waits = true});
  CHECK(!s.run(claim, always(Shortage::Of::addresses)));
  CHECK(claim.waited_ns() == 0 && cache.calls == 0);
  EQUAL(claim.shortage().status(), GOV_ERROR_OUT_OF_ADDRESS_SPACE);
}

TEST(a_device_or_an_allocator_that_stays_full_is_out_of_memory_after_the_reclaimers) {
  for (const Shortage::Of of : {Shortage::Of::device, Shortage::Of::allocator}) {
    FullBudget s;
    ReclaimSources on_device;
    const ScriptedReclaimer cache(*s.theirs, "cache", 0, 10);
    Claim claim(*s.ours, long_wait, nullptr, &on_device);
    CHECK(!s.run(claim, always(of)) && cache.calls == 2);
    EQUAL(claim.shortage().status(), GOV_ERROR_OUT_OF_MEMORY);
  }
}

TEST(a_claim_in_a_capture_neither_waits_nor_asks) {
  FullBudget s;
  const ScriptedReclaimer cache(*s.theirs, "cache", 0, 100);
  for (const uint64_t pending : {0, 100}) {
    s.other.pending = pending;
    Claim claim(*s.ours, long_wait.in_capture_if(true));
    CHECK(!s.charge(claim, 10) && claim.waited_ns() == 0 && cache.calls == 0);
  }
}

TEST(a_claim_that_a_reclaimer_makes_asks_no_reclaimer) {
  FullBudget s;
  bool is_inside = false;
  const ScriptedReclaimer greedy(*s.theirs, "greedy", 0, [&](uint64_t) {
    return !std::exchange(is_inside, true) && s.charge(1);
  });
  CHECK(!s.charge(10) && greedy.calls == 1);
}

TEST(a_reclaimer_that_only_says_that_it_gives_is_passed_over) {
  FullBudget s;
  const ScriptedReclaimer liar(*s.theirs, "liar", 1, [](uint64_t wanted) { return wanted; });
  CHECK(!s.charge(10));
  EQUAL(liar.calls, policy::most_stalls);
  const ScriptedReclaimer cache(*s.theirs, "cache", 0, 100);
  CHECK(s.charge(10));
}

TEST(a_claim_ends_although_live_bytes_keep_rising_and_falling) {
  FullBudget s;
  s.other.live = 100;
  uint64_t calls = 0;
  const ScriptedReclaimer busy(*s.theirs, "busy", 0, [&](uint64_t) {
    s.other.live = 100 - ++calls % 7;
    return 1;
  });
  CHECK(!s.charge(10) && calls <= 8 * policy::most_stalls);
}

TEST(a_claim_ends_although_another_thread_takes_all_that_the_reclaimers_give) {
  FullBudget s;
  const ScriptedReclaimer endless(*s.theirs, "endless", 0, UINT64_MAX);
  s.before_attempt = [&] { s.theirs->overdraw(s.theirs->room()); };
  CHECK(!s.charge(10));
  EQUAL(endless.calls, policy::most_stalls);
}

TEST(a_claim_ends_although_another_thread_takes_all_the_pages_that_it_sheds) {
  FullBudget s;
  s.before_attempt = [&] {
    s.theirs->overdraw(s.theirs->room());
    s.other.idle = 10;
  };
  CHECK(!s.charge(10));
  EQUAL(s.attempts, policy::most_sheddings + 1);
}

TEST(a_claim_ends_although_another_thread_keeps_leaving_too_few_idle_pages) {
  FullBudget s;
  s.before_attempt = [&] {
    s.theirs->overdraw(s.theirs->room());
    s.other.idle = 1;
  };
  CHECK(!s.charge(10, no_wait));
}

TEST(a_claim_ends_although_memory_keeps_coming_back_that_does_not_serve) {
  FullBudget s;
  ScriptedHolder own(*s.ours);
  s.before_attempt = [&] { ++own.returns; };
  Claim claim(*s.ours, long_wait, &own);
  CHECK(!s.charge(claim, 10));
  EQUAL(s.attempts, policy::most_second_looks);
}

TEST(a_claim_that_loses_every_race_ends_after_many_tries_and_its_time_out) {
  FullBudget s;
  Claim hasty(*s.ours, no_wait);
  CHECK(!s.run(hasty, always(Shortage::Of::luck)));
  EQUAL(s.attempts, policy::most_lost_races);
  Claim patient(*s.ours, short_wait);
  CHECK(!s.run(patient, always(Shortage::Of::luck)));
  CHECK(patient.waited_ns() >= short_wait.timeout_ns);
}

} // namespace
} // namespace gov::unit
