// Getting freed memory back: polling, waiting and trimming.
#include "provider/provider.hpp"

namespace gov {

void Provider::advance_queue() {
  if (queue_.empty())
    return;
  lanes_.advance();
  if (commits_on_demand())
    queue_.drain([&](Block *block) { arena_.give_idle(block); });
}

void Provider::advance_all() {
  for (Lane &lane : lanes_) {
    lane.timeline.want(lane.newest_stamp);
    lane.timeline.advance();
  }
  advance_queue();
}

void Provider::fence_all() {
  for (Lane &lane : lanes_) {
    // A stream that is waited for fences its own frees, so that the next wait need not touch it.
    lane.timeline.fence_eagerly();
    lane.timeline.want(lane.newest_stamp);
    lane.timeline.fence();
  }
  advance_all();
}

void Provider::wait_idle(uint64_t timeout_ns) {
  // Only the frees made so far, so that other threads cannot keep it waiting.
  const uint64_t ticket = queue_.next_ticket();
  Holds frees;
  const AtScopeEnd recycle([&] { frees.clear(holds_); });
  for (Lane &lane : lanes_)
    if (const Epoch newest = lane.newest_stamp; !lane.timeline.reached(newest))
      frees.add(holds_, lane.timeline, newest);

  for (Deadline deadline(timeout_ns);;) {
    fence_all();
    const bool idle = unfinished_count_ == 0 && queue_.survey().oldest_pending >= ticket &&
                      frees.all([](const Hold &hold) {
                        return hold.reached() || !hold.timeline->is_awaitable();
                      });
    device_.require_alive();
    if (idle) {
      enforce_limit();
      return;
    }
    if (worker_.is_this_thread() && timeout_ns != 0)
      fail(GOV_ERROR_WOULD_DEADLOCK, "this callback runs on the thread that completes frees");
    if (injected_.is_installed() && deadline.waited_ns() == 0)
      worker_.wake();
    if (!deadline.pause())
      fail(GOV_ERROR_TIMEOUT,
           "%" PRIu64 " bytes are still pending after %" PRIu64
           " ns; a stream has not reached its frees yet",
           count().pending_bytes, timeout_ns);
  }
}

uint64_t Provider::trim(uint64_t keep) {
  if (!arena_.is_built() || budget_.used() <= keep)
    return 0;
  advance_queue();
  arena_.collect_all();
  return arena_.trim(keep);
}

void Provider::set_limit(uint64_t limit) {
  {
    const std::scoped_lock lock(mutex_);
    budget_.set_limit(limit);
    over_limit_ = true;
    update_warm();
  }
  enforce_limit();
}

// Until a lowered limit is reached the warm path is shut, or it would keep reusing the surplus.
void Provider::enforce_limit() {
  if (!over_limit_)
    return;
  // A page that will not go shows up as quarantined.
  if (const uint64_t limit = budget_.limit(); limit != 0)
    succeeds([&] { trim(limit); });
  const std::scoped_lock lock(mutex_);
  over_limit_ = budget_.limit() != 0 && budget_.used() > budget_.limit();
  update_warm();
}

} // namespace gov
