#include "provider/capture_probe.hpp"

namespace gov {
namespace {

// The question can be held up inside the driver by a call that waits for the whole device, and so
// for the host function that asks. Such a call breaks any capture, so the answer no longer matters.
constexpr uint64_t patience_ns = 1'000'000'000;

} // namespace

void CaptureProbe::refresh(const WaitList &holds) {
  bool has_question = false;
  holds.each([&](const WaitPoint &hold) {
    if (may_be_captured(hold))
      has_question = lane_of(hold).wants_probe = true;
  });
  if (!has_question)
    return;
  if (const std::scoped_lock lock(start_mutex_); !thread_.is_started())
    thread_.start([](void *self) { return static_cast<CaptureProbe *>(self)->look(); }, this);
  const uint64_t question = ++asked_;
  thread_.wake();
  for (Deadline deadline(patience_ns); answered_ < question && answered_ >= given_up_;)
    if (!deadline.pause())
      raise_to(given_up_, question);
}

Worker::Next CaptureProbe::look() {
  const uint64_t question = asked_;
  for (Lane &lane : lanes_) {
    if (lane.wants_probe.exchange(false) &&
        !succeeds([&] { lane.capturing = lanes_.graph_of(lane); }) && !lanes_.is_device_lost()) {
      lane.wants_probe = true;
      return Worker::Next::poll;
    }
  }
  answered_ = question;
  return Worker::Next::sleep;
}

} // namespace gov
