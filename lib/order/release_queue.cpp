// An entry moves from `incoming_` to `waiting_`, and from there to `ready_` or `for_worker_`. The
// first list has its own spin lock, and the others are under the queue's mutex.
#include "order/release_queue.hpp"

#include "os/clock.hpp"
#include "os/process.hpp"

#include <span>

namespace gov {
namespace {

// How many pending bytes an entry counts for. An empty buffer counts for one, because it still
// takes some of an injected allocator's memory. Other empty entries, such as the release of a
// stream that is still capturing, give no memory back, so a claim must not wait for them.
uint64_t bytes_to_hope_for(Releaser::Traits traits, uint64_t bytes) {
  return std::max<uint64_t>(bytes, traits.is_buffer ? 1 : 0);
}

} // namespace

ReleaseQueue::Draft ReleaseQueue::make(Releaser &releaser, void *subject, uint64_t bytes,
                                       const WaitList &waits) {
  Draft draft(spare_.take(), {this});
  draft->releaser = &releaser;
  draft->subject = subject;
  draft->bytes = bytes;
  draft->is_recycled = true;
  draft->waits.add_all(waits);
  return draft;
}

void ReleaseQueue::recycle(Release &release) {
  release.waits.clear();
  spare_.give(&release);
}

Release &ReleaseQueue::push(Release &release) {
  for (const WaitPoint &point : release.waits)
    point.timeline->request_fence(point.epoch);
  release.pushed_ns = now_ns();
  const Releaser::Traits traits = release.releaser->release_traits;
  const std::scoped_lock lock(incoming_lock_);
  if (traits.is_buffer)
    ++buffers_pushed_;
  if (traits.needs_worker)
    ++worker_entries_;
  release.ticket = pushed_++;
  incoming_.push(&release);
  return release;
}

// The worker needs the mutex to find the entry, so it cannot get ahead of the call to wake().
void ReleaseQueue::hand_over(Release &release) {
  const std::scoped_lock lock(mutex_);
  push(release);
  wake();
}

void ReleaseQueue::expedite(Release &release) {
  const std::scoped_lock lock(mutex_);
  release.waits.clear();
  watched_count_ = watched_.size() + 1;
}

void ReleaseQueue::watch(const WaitPoint &point) {
  if (watched_count_ > watched_.size())
    return;
  for (WaitPoint &watched : std::span(watched_).first(watched_count_)) {
    if (watched.timeline == point.timeline) {
      watched.epoch = std::min(watched.epoch, point.epoch);
      return;
    }
  }
  if (watched_count_ < watched_.size())
    watched_[watched_count_] = point;
  ++watched_count_;
}

// Puts new entries on their lists, and the waiting ones too if any of them could now be ready.
void ReleaseQueue::sort() {
  Fifo<Release> unsorted;
  if (watched_count_ > watched_.size() ||
      std::ranges::any_of(std::span(watched_).first(watched_count_), &WaitPoint::reached)) {
    unsorted.append(waiting_);
    watched_count_ = 0;
  }
  {
    const std::scoped_lock lock(incoming_lock_);
    unsorted.append(incoming_);
  }
  while (Release *release = unsorted.pop()) {
    release->waits.remove_reached();
    for (const WaitPoint &point : release->waits)
      watch(point);
    Fifo<Release> &ready = release->releaser->release_traits.needs_worker ? for_worker_ : ready_;
    (release->waits.empty() ? ready : waiting_).push(release);
  }
}

void ReleaseQueue::count_finished(Releaser::Traits traits, Releaser::Outcome outcome) {
  if (traits.is_buffer)
    ++(outcome == Releaser::Outcome::done ? buffers_released_ : buffers_failed_);
  if (traits.needs_worker)
    --worker_entries_;
  ++finished_;
}

void ReleaseQueue::poll() {
  if (empty())
    return;
  timelines_.advance();
  const std::scoped_lock lock(mutex_);
  sort();
  while (Release *release = ready_.pop()) {
    const Releaser::Outcome outcome = release->releaser->carry_out(*release);
    GOV_CHECK(outcome != Releaser::Outcome::try_again && release->is_recycled);
    count_finished(release->releaser->release_traits, outcome);
    recycle(*release);
  }
}

bool ReleaseQueue::work() {
  if (worker_entries_ == 0)
    return false;
  timelines_.advance();
  MutexLock lock(mutex_);
  for_worker_.append(retries_);
  for (sort(); !for_worker_.empty() && !process::is_over();) {
    Release &release = *for_worker_.pop();
    const Releaser::Traits traits = release.releaser->release_traits;
    const bool is_recycled = release.is_recycled;
    running_ = {release.ticket, release.bytes, release.pushed_ns, traits};
    lock.unlock();
    const Releaser::Outcome outcome = release.releaser->carry_out(release);
    lock.lock();
    running_ = {};
    if (outcome == Releaser::Outcome::try_again) {
      retries_.push(&release);
      continue;
    }
    count_finished(traits, outcome);
    if (is_recycled)
      recycle(release);
  }
  return worker_entries_ != 0;
}

Backlog ReleaseQueue::survey() {
  const std::scoped_lock lock(mutex_);
  Backlog backlog{running_.bytes, 0, running_.ticket, buffers_pushed_, buffers_released_,
                  buffers_failed_};
  sort();
  each_sorted([&](const Release &release) {
    if (release.waits.all([](const WaitPoint &point) { return point.timeline->is_awaitable(); })) {
      backlog.pending_bytes += release.bytes;
      backlog.oldest_pending = std::min(backlog.oldest_pending, release.ticket);
    } else {
      backlog.graph_bytes += release.bytes;
    }
  });
  return backlog;
}

// A claim that is made on the worker must not wait for what only the worker can release.
void ReleaseQueue::add_pending(PendingFrees &sum, uint64_t earlier_than_ns) {
  const bool is_worker = worker_.is_this_thread();
  const std::scoped_lock lock(mutex_);
  sort();
  if (!is_worker && running_.ticket != UINT64_MAX)
    sum.add(bytes_to_hope_for(running_.traits, running_.bytes),
            running_.pushed_ns <= earlier_than_ns);
  each_sorted([&](const Release &release) {
    const Releaser::Traits traits = release.releaser->release_traits;
    if (!is_worker || !traits.needs_worker)
      sum.add(release.waits, bytes_to_hope_for(traits, release.bytes),
              release.pushed_ns <= earlier_than_ns);
  });
}

void ReleaseQueue::validate(const std::function<void(const Release &)> &visit) {
  const auto is_watched = [&](const WaitPoint &point) {
    return watched_count_ > watched_.size() ||
           std::ranges::any_of(std::span(watched_).first(watched_count_), [&](const WaitPoint &at) {
             return at.timeline == point.timeline && at.epoch <= point.epoch;
           });
  };
  uint64_t length = running_.ticket == UINT64_MAX ? 0 : 1;
  const std::scoped_lock lock(incoming_lock_);
  for (const Fifo<Release> *list : {&incoming_, &waiting_, &ready_, &for_worker_, &retries_}) {
    for (const Release &release : *list) {
      GOV_REQUIRE(release.ticket < pushed_ && ++length <= pushed_);
      GOV_REQUIRE(list == &incoming_ || list == &waiting_ || release.waits.empty());
      release.waits.validate();
      for (const WaitPoint &point : release.waits) {
        GOV_REQUIRE(point.timeline->requested() >= point.epoch);
        GOV_REQUIRE(list != &waiting_ || is_watched(point));
      }
      visit(release);
    }
  }
  GOV_REQUIRE(length == pushed_ - finished_);
}

} // namespace gov
