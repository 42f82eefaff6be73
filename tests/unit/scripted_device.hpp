// A device whose events complete, and whose captures begin and end, only when the test says so.
// It has no lock, so one thread uses it at a time.
#pragma once

#include "order/timelines.hpp"
#include "unit.hpp"

#include <map>

namespace gov::unit {

inline constexpr StreamHandle stream_a{1};
inline constexpr StreamHandle stream_b{2};

inline StreamInfo stream_info(StreamHandle handle) { return {.handle = handle, .import = {}}; }

class ScriptedDevice final : public Device {
public:
  ScriptedDevice() : Device({GOV_DEVICE_HOST, 0}) {}

  // Lets a stream run past its oldest `count` pending events.
  void complete(StreamHandle stream, size_t count = SIZE_MAX) {
    std::vector<EventHandle> &queue = pending_[stream];
    for (; count != 0 && !queue.empty(); --count) {
      events_[queue.front()] = EventState::complete;
      queue.erase(queue.begin());
    }
  }
  void start_capture(StreamHandle stream) { captures_[stream] = ++last_capture_; }
  void stop_capture(StreamHandle stream) { captures_.erase(stream); }
  void destroy_graphs() {
    for (const auto &[function, argument] : std::exchange(after_graphs_, {}))
      function(argument);
  }
  void lose() { fault_ = 1; }
  [[nodiscard]] size_t events() const { return events_.size(); }

  bool refuses_records = false;
  bool captures_at_next_record = false; // as if another thread began a capture just before it
  uint64_t records = 0;
  uint64_t queries = 0;
  std::vector<StreamHandle> waiters; // the streams that were made to wait for an event

  EventHandle create_event() override {
    return events_.emplace(EventHandle{++last_event_}, EventState::complete).first->first;
  }
  void destroy_event(EventHandle event) noexcept override { events_.erase(event); }
  void record(EventHandle event, StreamHandle stream) override {
    if (refuses_records)
      fail(GOV_ERROR_DRIVER, "the script refuses to record");
    if (std::exchange(captures_at_next_record, false))
      start_capture(stream);
    ++records;
    for (auto &[handle, queue] : pending_)
      std::erase(queue, event);
    const bool is_captured = captures_.contains(stream);
    events_.at(event) = is_captured ? EventState::captured : EventState::pending;
    if (!is_captured)
      pending_[stream].push_back(event);
  }
  EventState query(EventHandle event) override {
    ++queries;
    return events_.at(event);
  }
  void wait(StreamHandle stream, EventHandle) override { waiters.push_back(stream); }
  Capture capture_state(StreamHandle stream) override {
    return captures_.contains(stream) ? Capture::active : Capture::none;
  }
  std::optional<uint64_t> stream_id(StreamHandle /*stream*/) override { return std::nullopt; }
  uint64_t capture_id(StreamHandle stream) override { return captures_.at(stream); }
  void after_graph(StreamHandle, HostFunction function, void *argument) override {
    after_graphs_.emplace_back(function, argument);
  }

  // Timelines need none of the rest. In particular, they never block on the device.
  void require_alive() override { unscripted(); }
  PageSource &pages() override { unscripted(); }
  PageSource &pinned_pages() override { unscripted(); }
  AddressInfo inspect(uint64_t) override { unscripted(); }
  bool is_reachable_from(uint32_t) override { unscripted(); }
  uint64_t allocate_alone(uint64_t, uint64_t) override { unscripted(); }
  void free_alone(uint64_t) override { unscripted(); }
  StreamHandle create_stream() override { unscripted(); }
  ImportedStream import_stream(StreamHandle) override { unscripted(); }
  void drop_stream(StreamHandle, bool) noexcept override { unscripted(); }
  void synchronize(StreamHandle) override { unscripted(); }
  void synchronize_all() override { unscripted(); }
  void synchronize(EventHandle) override { unscripted(); }
  void launch_host(StreamHandle, HostFunction, void *) override { unscripted(); }
  void copy(StreamHandle, CopyKind, uint64_t, uint64_t, uint64_t) override { unscripted(); }
  void fill(StreamHandle, uint64_t, uint8_t, uint64_t) override { unscripted(); }
  bool load_gather() override { unscripted(); }
  bool gather(StreamHandle, std::span<const Copy>) override { unscripted(); }
  bool copy_batch(StreamHandle, std::span<const Copy>) override { unscripted(); }
  void begin_capture(StreamHandle) override { unscripted(); }
  GraphHandle end_capture(StreamHandle) override { unscripted(); }
  void launch(StreamHandle, GraphHandle) override { unscripted(); }
  void destroy_graph(GraphHandle) noexcept override { unscripted(); }
  void run_in_context(HostFunction, void *) override { unscripted(); }

private:
  // It does not throw, since a caller could suppress that.
  [[noreturn]] static void unscripted() {
    check_failed("a call that the device has no script for");
  }

  std::map<EventHandle, EventState> events_;
  std::map<StreamHandle, std::vector<EventHandle>> pending_; // oldest first
  std::map<StreamHandle, uint64_t> captures_;
  std::vector<std::pair<HostFunction, void *>> after_graphs_;
  uint64_t last_event_ = 0;
  uint64_t last_capture_ = 0;
};

// A provider's timelines, with two streams open.
struct TwoStreams {
  ScriptedDevice device;
  Timelines timelines{device};
  Timeline &a = timelines.open(stream_info(stream_a), false);
  Timeline &b = timelines.open(stream_info(stream_b), false);
};

} // namespace gov::unit
