// The two sides of a capture probe: the host function that asks, and the thread that answers. They
// share only atomic words.
#include "order/timelines.hpp"
#include "os/clock.hpp"

namespace gov {

void CaptureProbe::ask(const WaitList &waits) {
  bool has_question = false;
  for (const WaitPoint &point : waits)
    if (could_be_in_capture(point))
      has_question = point.timeline->capture.is_asked = true;
  if (!has_question)
    return;
  if (const std::scoped_lock lock(start_mutex_); !thread_.is_started())
    thread_.start([](void *self) { return static_cast<CaptureProbe *>(self)->answer(); }, this);
  const uint64_t question = ++asked_;
  thread_.wake();
  // While the thread is still stuck on a question that was given up, nobody waits for it again.
  for (Deadline deadline(policy::capture_probe_patience_ns);
       answered_ < question && answered_ >= given_up_;)
    if (!deadline.pause())
      raise_to(given_up_, question);
}

Worker::Next CaptureProbe::answer() {
  const uint64_t question = asked_;
  for (Timeline &timeline : timelines_) {
    const auto look = [&] { timeline.capture.answer = timelines_.graph_of(timeline); };
    if (timeline.capture.is_asked.exchange(false) &&
        !best_effort("asking a stream for its capture", look) && !timelines_.device().is_lost()) {
      timeline.capture.is_asked = true;
      return Worker::Next::soon;
    }
  }
  answered_ = question;
  return Worker::Next::never;
}

} // namespace gov
