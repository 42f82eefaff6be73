// Holds: the points on timelines that a block must not be reused before.
#pragma once

#include "order/timeline.hpp"

#include <deque>

namespace gov {

struct Hold {
  Timeline *timeline = nullptr;
  Epoch epoch = 0;
  Hold *link = nullptr;

  [[nodiscard]] bool reached() const { return timeline->reached(epoch); }
};

// Recycles holds. Its lock is taken last of all.
class HoldPool : Immovable {
public:
  Hold *take() {
    const std::scoped_lock lock(lock_);
    return spare_ ? std::exchange(spare_, spare_->link) : &storage_.emplace_back();
  }

  void give(Hold *hold) {
    const std::scoped_lock lock(lock_);
    hold->link = std::exchange(spare_, hold);
  }

private:
  SpinLock lock_;
  Hold *spare_ = nullptr;
  std::deque<Hold> storage_;
};

// At most one hold for each timeline. Its owner locks it, and clears it.
class Holds {
public:
  [[nodiscard]] bool empty() const { return head_ == nullptr; }

  void add(HoldPool &pool, Timeline &timeline, Epoch epoch) {
    if (Hold *hold = find(timeline)) {
      hold->epoch = std::max(hold->epoch, epoch);
      return;
    }
    Hold *hold = pool.take();
    *hold = {&timeline, epoch, head_};
    head_ = hold;
  }

  // Adds a hold on all work so far of each stream that `uses` names.
  void add_latest(HoldPool &pool, const Holds &uses) {
    uses.each([&](const Hold &use) {
      const Epoch latest = use.timeline->latest_since(use.epoch);
      if (!use.timeline->reached(latest))
        add(pool, *use.timeline, latest);
    });
  }

  template <class Predicate>
  void remove_if(HoldPool &pool, Predicate predicate) {
    for (Hold **at = &head_; *at;) {
      if (predicate(**at))
        pool.give(std::exchange(*at, (*at)->link));
      else
        at = &(*at)->link;
    }
  }

  void clear(HoldPool &pool) {
    remove_if(pool, [](const Hold &) { return true; });
  }

  template <class Visit>
  void each(Visit visit) const {
    for (const Hold *hold = head_; hold; hold = hold->link)
      visit(*hold);
  }

  template <class Predicate>
  [[nodiscard]] bool all(Predicate predicate) const {
    bool result = true;
    each([&](const Hold &hold) { result = result && predicate(hold); });
    return result;
  }

  [[nodiscard]] Hold *find(const Timeline &timeline) const {
    Hold *hold = head_;
    while (hold && hold->timeline != &timeline)
      hold = hold->link;
    return hold;
  }

private:
  Hold *head_ = nullptr;
};

// Holds that go back to the pool unless something takes them.
struct ScopedHolds : Holds, Immovable {
  explicit ScopedHolds(HoldPool &holds) : pool(holds) {}
  ~ScopedHolds() { clear(pool); }

  void add_now(Timeline &timeline) { add(pool, timeline, timeline.now()); }

  HoldPool &pool;
};

} // namespace gov
