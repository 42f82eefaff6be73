// Providers and reclaimers that give a claim what the test has scripted, and a full budget to claim
// from. Everything runs on the test's thread: a script stands for what other threads would do.
#pragma once

#include "budget/claim.hpp"
#include "budget/reclaimer.hpp"
#include "unit.hpp"

#include <functional>

namespace gov::unit {

inline constexpr Terms no_wait{.timeout_ns = 0};
// For a claim that is meant to run out of time.
inline constexpr Terms short_wait{.timeout_ns = 2'000'000};
// For a claim that must end by other means.
inline constexpr Terms long_wait{.timeout_ns = 20'000'000'000};

// A provider. The test has already charged all of its bytes to the budget.
struct ScriptedHolder final : PageHolder {
  explicit ScriptedHolder(Budget &charged) : budget(charged) {}

  uint64_t shed(uint64_t bytes) noexcept override {
    bytes = std::min(bytes, idle);
    idle -= bytes;
    budget.refund(bytes);
    return bytes;
  }
  PendingFrees pending_frees(uint64_t) noexcept override {
    const PendingFrees sum{pending, are_frees_earlier ? pending : 0, 0, unfenced};
    if (++polls == frees_complete_at_poll)
      idle += std::exchange(pending, 0);
    return sum;
  }
  uint64_t live_bytes() noexcept override { return live; }
  [[nodiscard]] uint64_t progress() const noexcept override { return returns; }

  Budget &budget;
  uint64_t idle = 0;
  uint64_t live = 0;
  uint64_t pending = 0;
  bool are_frees_earlier = true;
  std::optional<StreamHandle> unfenced;
  uint64_t polls = 0;
  uint64_t frees_complete_at_poll = 0; // 0 is never
  uint64_t returns = 0;
  Listing listing{budget.sources(), {budget, this}};
};

class ScriptedReclaimer {
public:
  // `script` is given the bytes that are wanted, and returns what it says that it gave.
  ScriptedReclaimer(Budget &budget, const char *name, int32_t priority,
                    std::function<uint64_t(uint64_t)> script)
      : script_(std::move(script)), reclaimer_(budget, name, priority, call, this) {}

  // One that really gives, until it has given `bytes`.
  ScriptedReclaimer(Budget &budget, const char *name, int32_t priority, uint64_t bytes)
      : ScriptedReclaimer(budget, name, priority, [&budget, bytes](uint64_t wanted) mutable {
          const uint64_t given = std::min(bytes, wanted);
          bytes -= given;
          budget.refund(given);
          return given;
        }) {}

  uint64_t calls = 0;

private:
  static uint64_t call(void *context, uint64_t wanted) {
    auto &self = *static_cast<ScriptedReclaimer *>(context);
    ++self.calls;
    return self.script_(wanted);
  }

  std::function<uint64_t(uint64_t)> script_;
  Reclaimer reclaimer_;
};

// A root of 1,000 bytes, which another provider has used up.
struct FullBudget {
  FullBudget() { CHECK(theirs->try_charge(1000)); }

  // Runs the loop, and fails the test if it does not end.
  template <class Attempt>
  bool run(Claim &claim, Attempt attempt) {
    attempts = 0;
    return claim.run([&]() -> std::optional<Shortage> {
      CHECK(++attempts < 100'000);
      if (before_attempt)
        before_attempt();
      return attempt();
    });
  }
  bool charge(Claim &claim, uint64_t bytes) {
    return run(claim, [&] { return claim.charge(bytes, [&] { return ours->try_charge(bytes); }); });
  }
  bool charge(uint64_t bytes, const Terms &terms = long_wait) {
    Claim claim(*ours, terms);
    return charge(claim, bytes);
  }

  Ref<Budget> root = Budget::create("root", 0, nullptr, 1000);
  Ref<Budget> ours = Budget::create("ours", 0, root.get(), 0);
  Ref<Budget> theirs = Budget::create("theirs", 0, root.get(), 0);
  ScriptedHolder other{*theirs};
  std::function<void()> before_attempt;
  uint64_t attempts = 0;
};

} // namespace gov::unit
