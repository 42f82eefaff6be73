// The tuning of groups: how long a member waits for another, and how often it looks by itself.
// These are constants and pure functions.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace gov::policy {

// A member publishes its live bytes, and reads the others' figures, this often. Nothing that keeps
// the limit depends on it, and an idle process stays quiet.
constexpr uint64_t group_tick_ns = 1'000'000'000;

// A claim asks one member at a time, so that no more is given up than it needs. If there is no
// answer after this long, it asks the next as well. Idle pages are cheap to get again and what
// reclaimers give is not, so those get longer.
constexpr uint64_t next_neighbour_ns(bool asks_reclaimers, uint64_t timeout_ns) {
  return asks_reclaimers ? std::min<uint64_t>(500'000'000, timeout_ns / 8)
                         : std::min<uint64_t>(20'000'000, timeout_ns / 32);
}

// A claim goes on to its next step if a member has not answered after this long. Releasing a whole
// device's pages takes well under the first figure. The second bounds a claim with no time-out.
constexpr uint64_t neighbour_patience_ns(bool asks_reclaimers, uint64_t timeout_ns) {
  return asks_reclaimers ? 5'000'000'000 : std::min<uint64_t>(1'000'000'000, timeout_ns / 3);
}

// A member that has been asked waits this long for its own pending frees. The first figure covers a
// fence on an idle stream. The member answers nobody else meanwhile, which bounds the second.
constexpr uint64_t giving_patience_ns(bool asks_reclaimers, uint64_t timeout_ns) {
  return std::min<uint64_t>(asks_reclaimers ? 1'000'000'000 : 10'000'000, timeout_ns / 4);
}

// Other members can take what was given for a claim. It stops asking after this many gifts.
constexpr unsigned most_gifts = 64;
// While the other members' figures keep changing, a claim asks them all for idle pages this many
// times. A pass costs one exchange with each, and a refusal can end a program.
constexpr unsigned most_passes = 16;
// The other members hold back for a claim with precedence for this long at most, so that a member
// which is stopped meanwhile delays them only once. Releasing a whole device's pages takes less.
constexpr uint64_t precedence_ns = 1'000'000'000;

// Whether a precedence that began at `since_ns` holds. A member whose clock differs from this
// one's, as in another time namespace, gets none.
constexpr bool has_precedence(uint64_t since_ns, uint64_t now_ns) {
  return since_ns != 0 && now_ns - since_ns < precedence_ns;
}

// A claim holds back only in the first part of its time-out, and keeps the rest for its own steps.
constexpr uint64_t holding_back_ns(uint64_t timeout_ns) {
  return std::min(precedence_ns, timeout_ns / 3);
}

// Members that want the last room at once can all step back. Each tries this many times.
constexpr unsigned most_collisions = 8;

// A record that is read while it is being written fails its checksum, and so does a damaged one. It
// counts as damaged after this long, which allows for a writer that lost its core in the kernel.
constexpr uint64_t torn_record_patience_ns = 250'000'000;
// A survey wants two equal readings in a row, and settles for the last of this many.
constexpr unsigned most_survey_readings = 64;

// A member keeps this many connections open, and drops the oldest for a new one.
constexpr size_t most_group_calls = 32;

} // namespace gov::policy
