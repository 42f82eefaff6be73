#include "order/timeline.hpp"

#include "os/clock.hpp"
#include "os/process.hpp"

namespace gov {

uint64_t StreamInfo::this_thread() {
  // Unlike a pthread_t, never given to a later thread.
  static std::atomic<uint64_t> threads{0};
  thread_local const uint64_t number = ++threads;
  return number;
}

Timeline::~Timeline() {
  for (const Fence &fence : fences_)
    if (fence.event)
      device_.destroy_event(*fence.event);
}

// latest_since() relies on first_epoch_ changing before epoch_.
void Timeline::begin(State state) {
  count_ = 0;
  exposed_ = false;
  first_epoch_ = epoch_ + 1;
  ++epoch_;
  state_ = state;
}

void Timeline::open(const StreamInfo &stream) {
  const std::scoped_lock lock(mutex_);
  stream_ = stream;
  begin(State::open);
}

void Timeline::expose() {
  // The mutex waits out a fence that another thread is recording.
  const std::scoped_lock lock(mutex_);
  fence_eagerly();
  exposed_ = true;
}

void Timeline::open_graph(StreamHandle capturing) {
  const HostFunction finish = [](void *self) {
    auto &timeline = *static_cast<Timeline *>(self);
    timeline.completed_ = timeline.now();
  };
  const std::scoped_lock lock(mutex_);
  begin(State::graph);
  AtScopeEnd undo([&] { finish(this); });
  device_.after_graph(capturing, finish, this);
  undo.dismiss();
}

bool Timeline::close() noexcept {
  const std::scoped_lock lock(mutex_);
  bool fenced = false;
  succeeds([&] { fenced = record(true); });
  if (!fenced && !device_.is_lost())
    return false;
  state_ = State::closed;
  request_fence(now());
  return true;
}

void Timeline::strand() {
  const std::scoped_lock lock(mutex_);
  state_ = State::stranded;
  stranded_at_ns_ = now_ns();
}

void Timeline::note_drain(uint64_t began_ns) {
  const std::scoped_lock lock(mutex_);
  if (state_ != State::stranded || stranded_at_ns_ >= began_ns)
    return;
  count_ = 0;
  state_ = State::closed;
  completed_ = now();
}

StreamHandle Timeline::handle() {
  const std::scoped_lock lock(mutex_);
  return stream_.handle;
}

bool Timeline::is_capturing() {
  const std::scoped_lock lock(mutex_);
  if (!is_open() || !may_be_captured())
    return false;
  return device_.capture_state(stream_.covering_handle()) != Capture::none;
}

void Timeline::append_fence(bool last) {
  if (count_ == most_fences)
    poll();
  if (count_ == most_fences)
    --count_;
  Fence &fence = fence_at(count_);
  if (!fence.event)
    fence.event = device_.create_event();
  // The epoch ends first, so that a free of work queued after the event gets a later stamp.
  fence.epoch = last ? now() : epoch_++;
  device_.record(*fence.event, stream_.covering_handle());
  ++count_;
  fenced_ = fence.epoch;
  handed_over_.store(0, std::memory_order_relaxed);
}

// An event recorded inside a capture is no fence, and is dropped unread. Even a stream that is
// never captured is checked, since the legacy stream takes part in others' captures.
bool Timeline::record(bool last) {
  const auto capturing = [&] {
    return device_.capture_state(stream_.covering_handle()) != Capture::none;
  };
  if (capturing())
    return false;
  append_fence(last);
  AtScopeEnd drop([&] {
    --count_;
    fenced_ = recorded();
  });
  if (capturing())
    return false;
  drop.dismiss();
  return true;
}

Epoch Timeline::mark() {
  const std::scoped_lock lock(mutex_);
  const Epoch epoch = now();
  request_fence(epoch);
  append_fence(false);
  return epoch;
}

Epoch Timeline::fence_this_free() noexcept {
  const std::scoped_lock lock(mutex_);
  const Epoch stamp = now();
  if (const uint32_t left = eager_frees_; left != 0)
    eager_frees_ = left - 1;
  // A fence that nobody has asked for is moved, so a stream that is left alone never has to poll.
  if (count_ != 0 && wanted_ <= (count_ == 1 ? completed() : fence_at(count_ - 2).epoch))
    --count_;
  if (!succeeds([&] { append_fence(false); }))
    allow_any_thread_to_fence(stamp);
  return stamp;
}

void Timeline::poll() {
  while (count_ != 0) {
    const Fence &fence = fence_at(0);
    const EventState state = device_.query(fence.event.value_or(EventHandle{}));
    if (state == EventState::pending)
      return;
    // A whole capture can pass between the two checks of record(); a later fence covers for that.
    if (state == EventState::complete)
      completed_ = fence.epoch;
    // Starting over when empty keeps a quiet stream to one event.
    oldest_ = --count_ == 0 ? 0 : (oldest_ + 1) % most_fences;
  }
}

void Timeline::fence() noexcept {
  const std::scoped_lock lock(mutex_);
  if (is_open() && wanted_ > recorded())
    succeeds([&] { record(false); });
}

void Timeline::advance() noexcept {
  if (reached(wanted_) || is_graph() || process::in_host_function())
    return;
  const std::scoped_lock lock(mutex_);
  if (is_open() && (may_be_captured() ? entrusted_ : wanted_) > recorded())
    succeeds([&] { record(false); });
  succeeds([&] { poll(); });
  // A lost device runs nothing more. A graph's end is still the driver's to announce.
  if (device_.is_lost() && !is_graph())
    completed_ = now();
}

bool Timeline::order(StreamHandle waiter, Epoch epoch, bool concerned) {
  const std::scoped_lock lock(mutex_);
  if (reached(epoch))
    return true;
  if (epoch > recorded() && !(is_open() && (concerned || !may_be_captured()) && record(false)))
    return false;
  for (size_t position = 0; position < count_; ++position) {
    if (const Fence &fence = fence_at(position); fence.epoch >= epoch && fence.event) {
      // Besides sparing the wait, this weeds out an event that a capture has swallowed.
      const EventState state = device_.query(*fence.event);
      if (state == EventState::pending)
        device_.wait(waiter, *fence.event);
      return state != EventState::captured;
    }
  }
  return false;
}

} // namespace gov
