// How far one stream, or one captured graph, has got.
//
// A stream's work is divided into epochs. Freeing a block only stamps it with the current epoch;
// one event, a fence, is recorded for the whole epoch when somebody wants that memory. A graph has
// a single epoch, which ends when the graph is gone.
//
// The driver can crash if an event is recorded on a stream while another thread begins a capture on
// it. So once a stream is exposed, that is, once a caller could capture it, only calls that concern
// it record its fences: a free is fenced as it is made, and others can only ask and poll.
//
// Timelines are reopened for later streams and epochs keep rising, so a stale stamp simply reads as
// reached. Thread-safe. The mutex is held over driver calls, and no other lock is taken under it.
#pragma once

#include "device/device.hpp"
#include "os/lock.hpp"

#include <algorithm>
#include <array>

namespace gov {

using Epoch = uint64_t;

// A stream as fences need to know it.
struct StreamInfo {
  StreamHandle handle{};
  bool capturable = true;
  ImportedStream import;
  uint64_t thread = 0; // whose stream a per-thread handle means

  // False for another thread's per-thread stream.
  [[nodiscard]] bool is_reachable() const { return !import.per_thread || thread == this_thread(); }
  // Where this thread can record an event behind the stream's work.
  [[nodiscard]] StreamHandle covering_handle() const {
    return is_reachable() ? handle : import.superset;
  }
  static uint64_t this_thread();
};

class Timeline : Immovable {
public:
  explicit Timeline(Device &device) : device_(device) {}
  ~Timeline();

  // Both need is_finished(), and only one thread may open at a time.
  void open(const StreamInfo &stream);
  void open_graph(StreamHandle capturing);

  // Records the last fence, after which the handle is not touched again. False if it cannot be
  // recorded now, as during a capture.
  bool close() noexcept;
  // Gives up the handle with no last fence. What waits on it waits for a drain of the device.
  void strand();
  // After a wait for the whole device that began at `began_ns`.
  void note_drain(uint64_t began_ns);

  [[nodiscard]] Epoch now() const { return epoch_; }
  [[nodiscard]] Epoch completed() const { return completed_; }
  [[nodiscard]] Epoch requested() const { return wanted_; }
  [[nodiscard]] bool reached(Epoch epoch) const { return completed_ >= epoch; }
  [[nodiscard]] bool is_open() const { return state_ == State::open; }
  [[nodiscard]] bool is_graph() const { return state_ == State::graph; }
  [[nodiscard]] bool is_finished() const { return !is_open() && reached(now()); }
  // Whether time alone ends its epochs.
  [[nodiscard]] bool is_awaitable() const {
    const State state = state_;
    return state == State::open || state == State::closed;
  }
  bool is_capturing();
  StreamHandle handle();

  // The epoch that covers all work so far of the stream that had epoch `earlier`.
  [[nodiscard]] Epoch latest_since(Epoch earlier) const {
    const Epoch current = epoch_;
    return earlier >= first_epoch_ ? current : earlier;
  }

  // Whether an epoch belongs to the stream that has the timeline now, and not to an earlier one.
  [[nodiscard]] bool is_current(Epoch epoch) const { return epoch >= first_epoch_; }
  [[nodiscard]] bool is_stranded() const { return state_ == State::stranded; }

  // The latest epoch that a wait can expect to end. An exposed stream's later epochs have no fence,
  // and get none until the host makes a call on that stream.
  [[nodiscard]] Epoch awaitable_epoch() const {
    return is_open() && may_be_captured() ? std::max<Epoch>({completed_, fenced_, entrusted_})
                                          : now();
  }

  // Counts bytes that are freed behind this stream for others to use. True if so many have gone
  // without a fence that it is time for one.
  bool note_handover(uint64_t bytes) { return (handed_over_ += bytes) >= handover_step; }

  [[nodiscard]] bool may_be_captured() const { return exposed_; }
  void expose();

  // Asks for a fence behind `epoch`, for a later call to record.
  void request_fence(Epoch epoch) { raise_to(wanted_, epoch); }
  // As request_fence(), for a caller that concerns the stream but cannot record: any later call
  // may.
  void allow_any_thread_to_fence(Epoch epoch) {
    request_fence(epoch);
    raise_to(entrusted_, epoch);
  }
  // Records a wanted fence, in a call that concerns the stream. It can be left for a later one.
  void fence() noexcept;
  // For any call: records a wanted fence if that is safe, and polls.
  void advance() noexcept;

  // Records a fence that stays where it is, on a stream that is not capturing. Gives its epoch.
  Epoch mark();
  // Fences a free on the stream, which is not capturing. Gives the stamp for the block.
  Epoch fence_this_free() noexcept;
  // Whether an exposed stream is so busy, and so left alone, that small frees may go unfenced.
  [[nodiscard]] bool may_skip_fence() const {
    return eager_frees_ == 0 &&
           wanted_.load(std::memory_order_relaxed) < epoch_.load(std::memory_order_relaxed);
  }
  void fence_eagerly() { eager_frees_ = eager_run; }

  // Makes `waiter`, which is not capturing, wait for `epoch`. False if no fence can cover it now.
  // `concerned` says that the call concerns this stream too.
  bool order(StreamHandle waiter, Epoch epoch, bool concerned);

private:
  enum class State : uint8_t { open, closed, graph, stranded };
  struct Fence {
    Epoch epoch = 0;
    std::optional<EventHandle> event; // made on first use, and kept
  };
  // With this many in flight, the newest is recorded again instead of adding one.
  static constexpr size_t most_fences = 64;
  static constexpr uint32_t eager_run = 1024;
  // A late fence also covers the work that was queued after a free. Without early ones, a pipeline
  // would grow by all that it has in flight each time that it ran out of idle memory.
  static constexpr uint64_t handover_step = 128 * KiB;

  Fence &fence_at(size_t position) { return fences_[(oldest_ + position) % most_fences]; }
  Epoch recorded() { return count_ == 0 ? completed() : fence_at(count_ - 1).epoch; }
  void begin(State state);
  bool record(bool last);
  void append_fence(bool last);
  void poll();

  std::atomic<Epoch> epoch_{0};
  std::atomic<Epoch> completed_{0};
  std::atomic<Epoch> wanted_{0};
  std::atomic<Epoch> first_epoch_{0};
  std::atomic<Epoch> entrusted_{0};
  Peekable<Epoch> fenced_; // the epoch of the newest fence
  std::atomic<uint64_t> handed_over_{0};
  Peekable<uint32_t> eager_frees_;
  std::atomic<bool> exposed_{false};
  std::atomic<State> state_{State::closed};

  Device &device_;
  std::mutex mutex_;
  StreamInfo stream_;
  std::array<Fence, most_fences> fences_;
  size_t oldest_ = 0;
  size_t count_ = 0;
  uint64_t stranded_at_ns_ = 0;
};

} // namespace gov
