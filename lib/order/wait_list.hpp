// The points on timelines that a block must not be reused before.
#pragma once

#include "order/timeline.hpp"

#include <deque>

namespace gov {

struct WaitPoint {
  Timeline *timeline = nullptr;
  Epoch epoch = 0;
  WaitPoint *link = nullptr;

  [[nodiscard]] bool reached() const { return timeline->reached(epoch); }
};

// Recycles holds. Its lock is taken last of all.
class HoldPool : Immovable {
public:
  WaitPoint *take() {
    const std::scoped_lock lock(lock_);
    return spare_ ? std::exchange(spare_, spare_->link) : &storage_.emplace_back();
  }

  void give(WaitPoint *hold) {
    const std::scoped_lock lock(lock_);
    hold->link = std::exchange(spare_, hold);
  }

private:
  SpinLock lock_;
  WaitPoint *spare_ = nullptr;
  std::deque<WaitPoint> storage_;
};

// At most one hold for each timeline. Its owner locks it, and clears it.
class WaitList {
public:
  [[nodiscard]] bool empty() const { return head_ == nullptr; }

  void add(HoldPool &pool, Timeline &timeline, Epoch epoch) {
    if (WaitPoint *hold = find(timeline)) {
      hold->epoch = std::max(hold->epoch, epoch);
      return;
    }
    WaitPoint *hold = pool.take();
    *hold = {&timeline, epoch, head_};
    head_ = hold;
  }

  // Adds a hold on all work so far of each stream that `uses` names.
  void add_latest(HoldPool &pool, const WaitList &uses) {
    uses.each([&](const WaitPoint &use) {
      const Epoch latest = use.timeline->latest_since(use.epoch);
      if (!use.timeline->reached(latest))
        add(pool, *use.timeline, latest);
    });
  }

  template <class Predicate>
  void remove_if(HoldPool &pool, Predicate predicate) {
    for (WaitPoint **at = &head_; *at;) {
      if (predicate(**at))
        pool.give(std::exchange(*at, (*at)->link));
      else
        at = &(*at)->link;
    }
  }

  void clear(HoldPool &pool) {
    remove_if(pool, [](const WaitPoint &) { return true; });
  }

  template <class Visit>
  void each(Visit visit) const {
    for (const WaitPoint *hold = head_; hold; hold = hold->link)
      visit(*hold);
  }

  template <class Predicate>
  [[nodiscard]] bool all(Predicate predicate) const {
    bool result = true;
    each([&](const WaitPoint &hold) { result = result && predicate(hold); });
    return result;
  }

  [[nodiscard]] WaitPoint *find(const Timeline &timeline) const {
    WaitPoint *hold = head_;
    while (hold && hold->timeline != &timeline)
      hold = hold->link;
    return hold;
  }

private:
  WaitPoint *head_ = nullptr;
};

// WaitList that go back to the pool unless something takes them.
struct ScopedHolds : WaitList, Immovable {
  explicit ScopedHolds(HoldPool &holds) : pool(holds) {}
  ~ScopedHolds() { clear(pool); }

  void add_now(Timeline &timeline) { add(pool, timeline, timeline.now()); }

  HoldPool &pool;
};

} // namespace gov
