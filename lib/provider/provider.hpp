// What a gov_provider is. Its methods are in a file for each job:
//
//   lifetime.cpp    references, closing, the worker's job      allocate.cpp   admission
//   deallocate.cpp  what a free waits behind                   ladder.cpp     what a miss tries
//   reclaim.cpp     waiting and trimming                       sleep.cpp      sleep and wake
//   statistics.cpp  counters and look-up                       refusal.cpp    saying no
//   settings.cpp    the settings string                        report.cpp     JSON
//   warm_path.hpp   a stream's own frees
#pragma once

#include "memory/arena.hpp"
#include "memory/injected.hpp"
#include "os/clock.hpp"
#include "os/worker.hpp"
#include "provider/capture_probe.hpp"
#include "provider/failure_callback.hpp"
#include "provider/regions.hpp"
#include "provider/release_queue.hpp"
#include "provider/requests.hpp"
#include "provider/stream.hpp"
#include "provider/trace_log.hpp"

#include <gov/buffer.h>
#include <gov/stats.h>
#include <gov/tag.h>

struct gov_provider {};

namespace gov {

class Provider final : public gov_provider, PageHolder, Immovable {
public:
  static Provider &create(const ProviderOptions &options);

  void retain() { ++references_; }
  void release();
  void close(bool abandon, uint64_t timeout_ns);
  void inject(const Injected::Allocator &allocator);
  void set_failure_callback(gov_failure_callback function, void *context);

  [[nodiscard]] Device &device() const { return device_; }
  [[nodiscard]] Budget &budget() const { return budget_; }
  [[nodiscard]] bool is_pinned() const { return pinned_; }
  // Whether kernels are sure to reach its memory at the buffers' own addresses.
  [[nodiscard]] bool has_one_address() const { return commits_on_demand() && pages_.joins_pages(); }
  [[nodiscard]] bool commits_on_demand() const { return !injected_.is_installed(); }
  [[nodiscard]] Stream &compute_stream() const { return *compute_; }
  [[nodiscard]] Stream &copy_stream() const { return *copy_; }

  // False means "take the general path", which also names whatever is wrong with the arguments.
  inline bool try_allocate(uint64_t bytes, uint64_t align, Stream &stream, gov_tag tag,
                           gov_buffer &out);
  inline bool try_deallocate(const gov_buffer &buffer, Stream &stream);

  gov_buffer allocate(const Request &request);
  User user(Stream &stream);
  void record_use(const gov_buffer &buffer, User user);
  void record_use(const gov_buffer &buffer, Stream &stream) { record_use(buffer, user(stream)); }
  [[nodiscard]] bool owns(const gov_buffer &buffer) { return lanes_.pool().locate(buffer.id); }
  void require_live(const gov_buffer &buffer) { lock_live(buffer); }
  void deallocate(const gov_buffer &buffer, Stream *stream);
  void deallocate_sync(const gov_buffer &buffer);
  [[nodiscard]] bool is_isolating() const { return injected_.is_isolating(); }
  void await_releases() noexcept; // of the frees so far, where waiting is allowed

  void wait_idle(uint64_t timeout_ns);
  uint64_t trim(uint64_t keep);
  void grant_access(gov_device peer);

  [[nodiscard]] bool is_asleep() const { return wakefulness_ != Wakefulness::awake; }
  void require_open() const;
  void require_awake() const {
    if (is_asleep()) [[unlikely]]
      fail_asleep();
  }
  uint64_t sleep(const SleepRequest &request);
  void wake(const Terms &terms);

  void configure(std::string_view settings);
  std::string settings();
  std::string report();
  // Empty if there has been no refusal.
  std::string last_refusal();

  gov_stats stats();
  Tally tally(gov_tag tag);
  std::optional<gov_buffer> find(uint64_t address);
  bool covers(uint64_t address) { return arena_.covers(address) || regions_.find(address).covered; }
  // At the start of a live buffer.
  uint64_t read_only_bytes(const gov_buffer &buffer) {
    const Block *block = lanes_.pool().locate(buffer.id);
    return block && block->is_region ? block->detail() : 0;
  }
  [[nodiscard]] bool can_have_regions() const { return has_one_address() && pages_.granule() != 0; }
  bool is_capturing();

  // For Stream.
  Lane &open_lane(const StreamInfo &stream, bool guards_frees);
  bool close_lane(Lane &lane, bool may_retry) noexcept { return lanes_.close(lane, may_retry); }
  void note_synchronized(Lane &lane);

  // Hands something that was released, with its reference on the provider, to the worker.
  void finish_later(DeferredTask &chore);

private:
  class Admission;
  class SlowPath;
  class Report;
  class SavedContents;
  friend class Region;
  friend class Regions;
  enum class Wakefulness : uint8_t { awake, changing, asleep };
  struct LockedBlock {
    Block &block;
    Lane &lane;
    std::unique_lock<SpinLock> lock;
  };

  Provider(Device &device, const ProviderOptions &options);
  ~Provider();

  [[nodiscard]] bool is_warm_for(const Stream &stream) const {
    return process::is_ordinary() && &stream.provider() == this && !stream.is_per_thread() &&
           !budget_.is_disturbed() && !device_.is_lost() && stream.capture_state() == Capture::none;
  }
  [[nodiscard]] bool describes(const Block &block, const gov_buffer &buffer) const {
    return block.id == buffer.id && buffer.id != 0 && block.start == buffer.address &&
           block.bytes == buffer.bytes && same_device(buffer.device, id_);
  }
  // A late fence also covers work that was queued after the free. Near the limit, where somebody
  // may have to wait on it, a large block gets its own.
  [[nodiscard]] bool deserves_fence(uint64_t bytes) const {
    return bytes >= smallest_large_block && budget_.is_tight_for(bytes);
  }
  // The one free on an exposed stream that gets no fence. The stash bounds what that can strand.
  [[nodiscard]] bool may_skip_fence(const Lane &lane, uint64_t bytes) const {
    return bytes <= QuickList::largest_block && !lane.stash.is_full() &&
           lane.timeline.may_skip_fence() && !budget_.is_tight_for(bytes);
  }
  gov_buffer open_buffer(Block &block, Lane &lane, uint64_t bytes, gov_tag tag) const {
    lane.ledger.open(block, lane, bytes, tag);
    return {block.start, bytes, block.id.last(), id_};
  }

  void require_same_device(const Stream &stream) const;
  gov_buffer allocate_in(Lane &lane, const Request &request);

  // Throws UNKNOWN_BUFFER unless the buffer is live here.
  LockedBlock lock_live(const gov_buffer &buffer);
  // The same, but a region may have had any size.
  LockedBlock lock_used(gov_buffer buffer);
  Lane *lane_for_free(Stream &stream, Lane &lane);
  void free_behind(const gov_buffer &buffer, const Lane &allocator, Lane *reuser, WaitList &holds,
                   bool fence);
  void add_guards(WaitList &holds);
  // Records the fences behind a free that must be recorded now, or with `all` every one.
  // `handed_over` is its size if other streams are to get the memory.
  static void fence_holds(const WaitList &holds, bool all, uint64_t handed_over = 0);
  void count_failure(gov_status status);
  // After the device has refused some of `needed` bytes.
  Shortage device_shortage(uint64_t needed) {
    return {Shortage::Of::device, std::max(excess(needed, pages_.free_bytes()), pages_.granule())};
  }
  Claim make_claim(const Terms &terms) { return {budget_, terms, this, &on_device_}; }
  // Runs a claim, and counts its failure.
  template <class Action>
  auto counting_failure(Action action) {
    try {
      return action();
    } catch (...) {
      count_failure(current_error().status);
      throw;
    }
  }
  [[noreturn]] void refuse(const Request &request, const Claim &claim, const Shortage &shortage);
  void note_refusal(const Request &request, const Claim &claim, const Shortage &shortage,
                    const gov_error &error) noexcept;

  uint64_t shed(uint64_t bytes) noexcept override;
  PendingFrees pending_frees(uint64_t earlier_than_ns) noexcept override;
  uint64_t live_bytes() noexcept override;
  [[nodiscard]] uint64_t progress() const noexcept override {
    return arena_.progress() + queue_.retired() + regions_.retired();
  }
  // Waits for the frees made so far, or with `all_work` for whatever is queued.
  void drain(uint64_t timeout_ns, bool all_work);

  // Polls the release queue. The arena's completed blocks become idle.
  void advance_queue();
  // Asks for fences behind every free, and polls them.
  void advance_all();
  // As advance_all(), in a call that concerns every stream.
  void fence_all();
  gov_stats count();
  [[nodiscard]] bool is_drained();
  Worker::Next work();
  void release_to_allocator();
  bool finish_chores();
  void tidy(Lane &lane);
  Lane *graph_of(Lane &lane);
  void hold_for_captures(WaitList &holds);
  void enforce_limit();
  void update_warm();
  // False if it is not in that state, and so is in the one that is wanted.
  bool begin_change(Wakefulness from);
  void end_change(Wakefulness to) noexcept;
  std::optional<Shortage> try_wake(Claim &claim, Request &request);

  // Read by every call, and seldom written.
  Device &device_;
  const gov_device id_;
  const bool pinned_;
  PageSource &pages_;
  std::atomic<bool> warm_{false}; // nothing stands in the way of the warm path
  std::atomic<bool> served_{false};
  std::atomic<bool> closing_{false}; // a close is checking that nothing is live
  std::atomic<bool> closed_{false};
  std::atomic<Wakefulness> wakefulness_{Wakefulness::awake};
  ReclaimSources &on_device_; // the providers whose pages come from the same memory
  Budget &budget_;

  Account account_;
  HoldPool holds_;
  Lanes lanes_;
  Arena arena_;
  Injected injected_;
  ReleaseQueue queue_;
  Regions regions_;
  TraceLog trace_;
  FailureCallback failure_callback_;
  Worker worker_;
  CaptureProbe capture_probe_;

  SpinLock guards_lock_;
  WaitList guards_; // the streams that a free with no stream waits behind
  std::unique_ptr<Stream> compute_;
  std::unique_ptr<Stream> copy_;
  std::shared_ptr<SavedContents> slumber_; // whoever made wakefulness_ `changing` has it
  std::optional<Listing> in_tree_;
  std::optional<Listing> among_neighbours_;

  alignas(cache_line) std::atomic<uint64_t> references_{1};
  std::atomic<uint32_t> admitted_{0}; // allocations in flight; see Admission
  std::mutex mutex_;         // for the rest of this group, and for changing the flags above
  bool orphaned_ = false;    // the count has been 0
  bool handed_over_ = false; // the worker is to delete the provider
  Fifo<DeferredTask> chores_;
  std::atomic<uint32_t> unfinished_count_{0};
  bool loss_reported_ = false; // the worker's own

  std::mutex settings_mutex_; // for this group
  std::string refusal_path_;
  std::string last_refusal_;

  std::atomic<uint64_t> failed_over_budget_{0};
  std::atomic<uint64_t> failed_out_of_memory_{0};
  std::atomic<uint64_t> failed_other_{0};
  std::atomic<uint64_t> waited_ns_{0};
};

} // namespace gov
