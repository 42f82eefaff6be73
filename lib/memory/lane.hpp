// A lane is the memory side of one stream or one graph: the buffers that were allocated there, and
// the blocks that were freed there, which it may reuse at once. The idle lane has what no work can
// touch, and the buffers that were allocated with no stream.
//
// Lock order: the arena's growth mutex, one lane (or all, in roster order), the idle lane.
#pragma once

#include "base/lists.hpp"
#include "memory/ledger.hpp"
#include "memory/quick_list.hpp"
#include "memory/space.hpp"
#include "order/pending_frees.hpp"
#include "os/clock.hpp"

namespace gov {

// Every timeline is a lane's, so a hold leads back to its lane.
struct LaneTimeline : Timeline {
  LaneTimeline(Device &device, Lane &owner) : Timeline(device), lane(owner) {}
  Lane &lane;
};

inline Lane &lane_of(const WaitPoint &hold) {
  return static_cast<LaneTimeline *>(hold.timeline)->lane;
}

// Whether the work that a hold waits for may be going into a graph. A hold on an earlier stream of
// the same lane has nothing to do with the present one's capture.
inline bool may_be_captured(const WaitPoint &hold) {
  const Timeline &timeline = *hold.timeline;
  return timeline.may_be_captured() && (timeline.is_open() || timeline.is_stranded()) &&
         timeline.is_current(hold.epoch);
}

struct alignas(cache_line) Lane : Immovable {
  Lane(Device &device, BlockPool &pool, LiveTotal &total)
      : spares(pool), ledger(total), timeline(device, *this) {}

  [[nodiscard]] uint64_t free_bytes() const {
    return free[small_blocks].bytes() + free[large_blocks].bytes() + stash.bytes();
  }

  // Under the lock. An upper bound while the newest free is pending, and 0 after that.
  uint64_t pending_bytes() {
    if (timeline.reached(newest_stamp))
      freed_bytes = 0;
    return std::min(freed_bytes, free_bytes());
  }

  // Under the lock, for `bytes` that are freed with a stamp.
  void note_free(uint64_t bytes, Epoch stamp) {
    if (stamp > newest_stamp) [[unlikely]] {
      if (timeline.reached(newest_stamp))
        pending_since_ns = now_ns();
      newest_stamp = stamp;
    }
    freed_bytes += bytes;
  }

  // Takes the lock, and adds the frees that are pending here.
  void add_pending(PendingFrees &sum, uint64_t earlier_than_ns);

  // Under the lock, for `bytes` that are taken from one of its free blocks.
  void note_reuse(const Block &block, uint64_t bytes) {
    if (!timeline.reached(block.stamp))
      freed_bytes = excess(freed_bytes, bytes);
  }

  // Under the lock.
  template <class Visit>
  void each_free(Visit visit) const {
    for (const FreeIndex &index : free)
      index.each_from_largest([&](Span *span) { return visit(*as_block(span)), true; });
    stash.each(visit);
  }

  // Records a fence behind its frees, in a call that concerns its stream.
  void fence_frees() {
    timeline.request_fence(newest_stamp);
    timeline.fence();
  }

  SpinLock lock;
  Peekable<Epoch> newest_stamp;
  uint64_t freed_bytes = 0; // freed since the lane last had nothing pending, less what was reused
  uint64_t pending_since_ns = 0; // when it last went from nothing pending to something
  Spares spares;
  Ledger ledger;
  LaneTimeline timeline;
  QuickList stash;
  std::array<FreeBlocks, size_classes> free;
  Peekable<bool> has_handovers; // small blocks that other lanes allocated have been freed here
  // All frees made before `settled_ns` have completed. That time becomes `checked_ns` once the
  // timeline reaches `checked_stamp`.
  uint64_t settled_ns = 0;
  uint64_t checked_ns = 0;
  Epoch checked_stamp = 0;
  WaitPoint origin; // of a graph: the stream that it was captured from
  // Of a stream: its handle while that may be capturing, and the latest capture that gov has met.
  std::mutex capture_mutex; // before any other lock
  std::optional<StreamInfo> capturable;
  uint64_t capture_id = 0;
  WaitPoint graph;
  // For callers that cannot ask the driver: the graph that the latest look found it capturing.
  std::atomic<Lane *> capturing{nullptr};
  std::atomic<bool> wants_probe{false};

  alignas(cache_line) Lane *older = nullptr;
};

// A provider's lanes. They live as long as it does, and are reused once finished and empty.
class Lanes : Immovable {
public:
  explicit Lanes(Device &device) : device_(device), idle_(device, pool_, total_) {}

  Lane &open(const StreamInfo &stream);
  // Ends the use of a stream's handle. If its last fence cannot be recorded now, the lane is
  // stranded; or with `may_retry` it stays open, and this gives false.
  bool close(Lane &lane, bool may_retry) noexcept;
  // The lane of the capture that a lane's stream is in, opened on first sight, or null. If the
  // stream's handle cannot be asked, it is the latest graph that the stream may still be capturing.
  Lane *graph_of(Lane &origin);

  // Before a lane is given a buffer with this tag, and with no lane's lock held.
  void prepare(Lane &lane, gov_tag tag);

  [[nodiscard]] bool is_device_lost() const { return device_.is_lost(); }
  Lane &idle() { return idle_; }
  BlockPool &pool() { return pool_; }
  [[nodiscard]] uint64_t peak_live_bytes() const { return total_.peak; }

  // What the peak would be with one more buffer.
  [[nodiscard]] uint64_t peak_live_bytes_with(uint64_t bytes) const {
    const auto live = static_cast<uint64_t>(std::max<int64_t>(total_.reported, 0));
    return std::max(peak_live_bytes(), live + bytes);
  }

  // Records the fences that are wanted, and polls them.
  void advance();

  // Every lane but the idle one.
  [[nodiscard]] auto begin() const { return roster_.begin(); }
  [[nodiscard]] auto end() const { return roster_.end(); }

  // Every lane, each under its lock.
  template <class Visit>
  void each_locked(Visit visit) {
    for (Lane &lane : roster_) {
      const std::scoped_lock lock(lane.lock);
      visit(lane);
    }
    const std::scoped_lock lock(idle_.lock);
    visit(idle_);
  }

  // Runs `action`, which must not throw, while no block can change.
  template <class Action>
  void with_all_locked(Action action) {
    const std::scoped_lock no_new_lanes(mutex_);
    for (Lane &lane : roster_)
      lane.lock.lock();
    idle_.lock.lock();
    action();
    idle_.lock.unlock();
    for (Lane &lane : roster_)
      lane.lock.unlock();
  }

private:
  Lane &vacant();

  Device &device_;
  BlockPool pool_;
  LiveTotal total_;
  std::atomic<Lane *> first_prepared_{nullptr};
  Lane idle_;
  std::mutex mutex_; // for opening
  AppendOnlyList<Lane> roster_;
};

// Locks a lane and the idle lane, which may be the same.
class LaneAndIdle : Immovable {
public:
  LaneAndIdle(Lane &lane, Lane &idle) : first_(lane.lock), second_(idle.lock, std::defer_lock) {
    if (&lane != &idle)
      second_.lock();
  }

private:
  std::scoped_lock<SpinLock> first_;
  std::unique_lock<SpinLock> second_;
};

} // namespace gov
