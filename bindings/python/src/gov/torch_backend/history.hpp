// The events that torch.cuda.memory._record_memory_history keeps, and the functions that PyTorch
// has attached to hear of each. Thread-safe. No lock is held while a stack is gathered, because
// that takes Python's.
#pragma once

#include "common.hpp"

#include <c10/util/ApproximateClock.h>

#include <deque>
#include <map>

namespace gov_torch {

using Event = caching::TraceEntry;

class History {
public:
  struct Settings {
    bool is_on = false;
    caching::CreateContextFn gather = nullptr;
    size_t most_events = 1; // for each GPU
    caching::RecordContext when = caching::RecordContext::NEVER;
    uint32_t skipped = 0; // a bit for each action
  };

  // What a thread is doing, in the words that its events are to carry.
  struct Labels {
    std::vector<std::string> compiled;
    std::string user;
  };
  static Labels &labels() {
    thread_local Labels labels;
    return labels;
  }

  void configure(const Settings &settings, bool clears) {
    const std::scoped_lock lock(mutex_);
    settings_ = settings;
    is_wanted_ = settings.is_on || !trackers_.empty();
    if (clears || !settings.is_on)
      events_.clear();
  }

  void attach(caching::AllocatorTraceTracker tracker) {
    const std::scoped_lock lock(mutex_);
    trackers_.push_back(std::move(tracker));
    is_wanted_ = true;
  }

  // Whether anybody wants events. The warm path asks only this.
  [[nodiscard]] bool is_wanted() const { return is_wanted_; }
  bool is_on() { return settings().is_on; }

  // The calling thread's stack, if stacks are kept at this level.
  Context gather(caching::RecordContext level) {
    const Settings now = settings();
    return now.is_on && now.gather && now.when >= level ? now.gather() : nullptr;
  }

  // A free's request and completion go in together. PyTorch's viewer fails on a snapshot that has
  // only the request, since the block is no longer listed.
  void record(Event::Action action, DeviceIndex device, size_t address, size_t bytes,
              cudaStream_t stream, PoolId pool, Context context) {
    const std::scoped_lock lock(mutex_);
    if (settings_.when < caching::RecordContext::ALLOC)
      context = nullptr;
    Event event(action, device, address, bytes, stream, pool, c10::getApproximateTime(),
                std::move(context), labels().compiled.empty() ? "N/A" : labels().compiled.back());
#if GOV_TORCH >= 210
    event.user_metadata_ = labels().user;
#endif
    if (action == Event::FREE_REQUESTED) {
      add(event);
      event.action_ = Event::FREE_COMPLETED;
    }
    add(std::move(event));
  }

  // A GPU's events, oldest first, with their times in microseconds since 1970.
  std::vector<Event> events(DeviceIndex device) {
    const std::scoped_lock lock(mutex_);
    std::vector<Event> events(events_[device].begin(), events_[device].end());
    if (events.empty())
      return events;
    const auto in_ns = clock_.makeConverter();
    for (Event &event : events)
      event.time_.t_ = in_ns(event.time_.approx_t_) / 1000;
    return events;
  }

private:
  // The caller holds the mutex.
  void add(Event event) {
    for (const caching::AllocatorTraceTracker &tracker : trackers_)
      tracker(event);
    if (!settings_.is_on || (settings_.skipped & 1U << event.action_) != 0)
      return;
    std::deque<Event> &events = events_[event.device_];
    events.push_back(std::move(event));
    while (events.size() > std::max<size_t>(settings_.most_events, 1))
      events.pop_front();
  }

  Settings settings() {
    const std::scoped_lock lock(mutex_);
    return settings_;
  }

  std::atomic<bool> is_wanted_{false};
  std::mutex mutex_;
  Settings settings_;
  std::vector<caching::AllocatorTraceTracker> trackers_;
  std::map<DeviceIndex, std::deque<Event>> events_;
  c10::ApproximateClockToUnixTimeConverter clock_;
};

} // namespace gov_torch
