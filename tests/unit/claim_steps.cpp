// The retry loop: where a claim finds memory, and in which order it looks.
#include "scripted_sources.hpp"

namespace gov::unit {
namespace {

TEST(a_claim_that_fits_disturbs_nobody) {
  FullBudget s;
  s.theirs->refund(10);
  s.other.idle = 100;
  CHECK(s.charge(10));
  CHECK(s.attempts == 1 && s.other.idle == 100 && s.other.polls == 0);
}

TEST(idle_pages_come_first_and_only_the_missing_ones_go) {
  FullBudget s;
  const ScriptedReclaimer cache(*s.theirs, "cache", 0, 100);
  s.theirs->refund(4);
  s.other.idle = s.other.pending = 100;
  CHECK(s.charge(10));
  CHECK(s.other.idle == 94 && s.other.polls == 0 && cache.calls == 0);
}

TEST(pending_frees_that_are_enough_are_waited_for_before_any_reclaimer_is_asked) {
  FullBudget s;
  const ScriptedReclaimer cache(*s.theirs, "cache", 0, 100);
  s.other.pending = 10;
  s.other.frees_complete_at_poll = 5;
  CHECK(s.charge(10));
  CHECK(s.other.polls == 5 && cache.calls == 0);
}

TEST(a_reclaimer_is_asked_only_for_what_pending_frees_do_not_cover) {
  FullBudget s;
  const ScriptedReclaimer cache(*s.theirs, "cache", 0, 100);
  s.other.pending = 6;
  s.other.frees_complete_at_poll = 5;
  Claim claim(*s.ours, long_wait);
  CHECK(s.charge(claim, 10));
  CHECK(cache.calls == 1 && claim.answers().at(0).wanted == 4);
}

TEST(the_later_frees_of_a_busy_stream_do_not_keep_a_claim_from_the_reclaimers) {
  FullBudget s;
  const ScriptedReclaimer cache(*s.theirs, "cache", 0, 100);
  s.other.pending = 100;
  s.other.are_frees_earlier = false;
  Claim claim(*s.ours, long_wait);
  CHECK(s.charge(claim, 10) && claim.waited_ns() == 0);
}

TEST(a_free_that_completes_just_after_an_attempt_is_not_missed) {
  FullBudget s;
  s.other.pending = 10;
  s.other.frees_complete_at_poll = 1;
  CHECK(s.charge(10, no_wait));
}

TEST(reclaimers_are_asked_by_priority_then_by_age_until_there_is_room) {
  FullBudget s;
  const ScriptedReclaimer last(*s.theirs, "last", -1, 100);
  const ScriptedReclaimer older(*s.theirs, "older", 0, 3);
  const ScriptedReclaimer newer(*s.theirs, "newer", 0, 100);
  const ScriptedReclaimer first(*s.theirs, "first", 1, 2);
  Claim claim(*s.ours, long_wait);
  CHECK(s.charge(claim, 10));
  std::string answers;
  for (const Claim::Answer &answer : claim.answers())
    answers += answer.reclaimer + std::to_string(answer.given);
  CHECK(answers == "first2older3newer5" && last.calls == 0);
}

TEST(a_reclaimer_that_gives_a_byte_at_a_time_is_asked_for_as_long_as_that_helps) {
  FullBudget s;
  const ScriptedReclaimer slow(*s.theirs, "slow", 0, [&](uint64_t) {
    s.theirs->refund(1);
    return 1;
  });
  CHECK(s.charge(500) && slow.calls == 500);
}

TEST(small_frees_count_as_progress_before_they_empty_a_page) {
  FullBudget s;
  s.other.live = 200;
  const ScriptedReclaimer small(*s.theirs, "small", 0, [&](uint64_t) {
    s.other.idle = --s.other.live == 0 ? 200 : 0;
    return 1;
  });
  CHECK(s.charge(10) && small.calls == 200);
}

TEST(what_one_reclaimer_gives_earns_the_earlier_ones_another_round) {
  FullBudget s;
  const ScriptedReclaimer second(*s.theirs, "second", 0, 4);
  const ScriptedReclaimer first(*s.theirs, "first", 1, [&](uint64_t wanted) {
    const uint64_t given = second.calls == 0 ? 0 : wanted;
    s.theirs->refund(given);
    return given;
  });
  CHECK(s.charge(10) && first.calls == 2);
}

TEST(a_reclaimer_that_throws_is_noted_and_passed_over) {
  FullBudget s;
  const ScriptedReclaimer broken(*s.theirs, "broken", 1,
                                 [](uint64_t) -> uint64_t { throw std::bad_alloc(); });
  const ScriptedReclaimer cache(*s.theirs, "cache", 0, 100);
  const uint64_t suppressed = suppressed_errors().count;
  CHECK(s.charge(10) && suppressed_errors().count == suppressed + 1);
}

TEST(nothing_is_taken_from_within_a_floor) {
  FullBudget s;
  s.theirs->set_floor(995);
  s.other.idle = 1000;
  const ScriptedReclaimer cache(*s.theirs, "cache", 0, 100);
  CHECK(!s.charge(10));
  CHECK(s.other.idle == 995 && cache.calls == 0);
}

TEST(a_sibling_is_left_alone_when_the_claims_own_limit_is_in_the_way) {
  FullBudget s;
  s.theirs->refund(500);
  s.ours->set_limit(20);
  s.other.idle = 100;
  const ScriptedReclaimer cache(*s.theirs, "cache", 0, 100);
  CHECK(s.charge(15) && !s.charge(15));
  CHECK(s.other.idle == 100 && cache.calls == 0);
}

// A claim for 30 is 10 past its own limit and 30 past the root's.
struct TwoLimits : FullBudget {
  TwoLimits() {
    theirs->refund(20);
    ours->set_limit(40);
    CHECK(ours->try_charge(20));
    own.pending = 20;
  }

  ScriptedHolder own{*ours};
  ScriptedReclaimer cache{*ours, "cache", 0, 0};
};

TEST(frees_that_are_enough_for_the_nearer_of_two_limits_are_waited_for) {
  TwoLimits s;
  s.own.frees_complete_at_poll = 5;
  s.other.idle = 100;
  CHECK(s.charge(30));
  CHECK(s.other.idle == 90 && s.cache.calls == 0);
}

TEST(frees_that_are_too_few_for_the_nearer_of_two_limits_are_not_waited_for) {
  TwoLimits s;
  s.own.pending = 9;
  s.other.idle = 100;
  Claim claim(*s.ours, long_wait);
  CHECK(!s.charge(claim, 30));
  CHECK(claim.waited_ns() == 0 && s.other.idle == 100 && s.cache.calls == 1);
}

TEST(a_full_device_takes_idle_pages_from_providers_of_any_tree) {
  FullBudget s;
  ReclaimSources on_device;
  const Listing listing(on_device, {*s.theirs, &s.other});
  s.other.idle = 100;
  const Ref<Budget> apart = Budget::create("apart", 0, nullptr, 0);
  Claim claim(*apart, long_wait, nullptr, &on_device);
  CHECK(s.run(claim, [&] {
    return s.other.idle == 90 ? std::nullopt : std::optional(Shortage{Shortage::Of::device, 10});
  }));
}

TEST(a_claim_that_waits_for_holders_keeps_what_comes_back_from_later_claims) {
  FullBudget s;
  Claim first(*s.ours, {.timeout_ns = long_wait.timeout_ns, .waits = true});
  s.before_attempt = [&] {
    if (s.attempts != 2)
      return;
    s.theirs->refund(10);
    Claim later(*s.theirs, no_wait);
    CHECK(!later.run([&] { return later.check_turn(1); }));
    CHECK(later.shortage().of == Shortage::Of::turn);
    CHECK(!Claim(*s.theirs, no_wait.in_capture_if(true)).check_turn(1));
  };
  CHECK(s.charge(first, 10) && s.attempts == 2);
}

TEST(a_claim_that_waits_for_holders_asks_the_reclaimers_again) {
  FullBudget s;
  bool was_asked = false;
  const ScriptedReclaimer late(*s.theirs, "late", 0, [&](uint64_t wanted) {
    const uint64_t given = std::exchange(was_asked, true) ? wanted : 0;
    s.theirs->refund(given);
    return given;
  });
  Claim claim(*s.ours, {.timeout_ns = long_wait.timeout_ns, .waits = true});
  CHECK(s.charge(claim, 10) && claim.waited_ns() >= policy::reclaim_interval_ns);
}

TEST(a_lowered_limit_takes_the_idle_pages_that_it_no_longer_allows) {
  FullBudget s;
  s.other.idle = 300;
  s.root->set_limit(900);
  shed_overdrafts(*s.root);
  CHECK(s.other.idle == 200 && !s.theirs->is_disturbed());
}

} // namespace
} // namespace gov::unit
