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
    lane.timeline.request_fence(lane.newest_stamp);
    lane.timeline.advance();
  }
  advance_queue();
}

void Provider::fence_all() {
  for (Lane &lane : lanes_) {
    // A stream that is waited for fences its own frees, so that the next wait need not touch it.
    lane.timeline.fence_eagerly();
    lane.fence_frees();
    lane.timeline.advance();
  }
  advance_queue();
}

void Provider::drain(uint64_t timeout_ns, bool all_work) {
  // Only the frees made so far, so that other threads cannot keep it waiting.
  const uint64_t ticket = queue_.next_ticket();
  const uint64_t region_ticket = regions_.next_ticket();
  ScopedHolds frees(holds_);
  for (Lane &lane : lanes_) {
    const Epoch newest = all_work ? lane.timeline.now() : Epoch{lane.newest_stamp};
    lane.timeline.request_fence(newest);
    if (!lane.timeline.reached(newest))
      frees.add(holds_, lane.timeline, newest);
  }

  for (Deadline deadline(timeout_ns);;) {
    fence_all();
    const bool idle = unfinished_count_ == 0 && queue_.survey().oldest_pending >= ticket &&
                      regions_.backlog().oldest_pending >= region_ticket &&
                      frees.all([](const WaitPoint &hold) {
                        return hold.reached() || !hold.timeline->is_awaitable();
                      });
    device_.require_alive();
    if (idle)
      return;
    if (worker_.is_this_thread() && timeout_ns != 0)
      fail(GOV_ERROR_WOULD_DEADLOCK, "this callback runs on the thread that completes frees");
    if (deadline.waited_ns() == 0)
      worker_.wake();
    if (!deadline.pause())
      fail(GOV_ERROR_TIMEOUT,
           "%" PRIu64 " bytes are still pending after %" PRIu64
           " ns; a stream has not reached %s yet",
           count().pending_bytes, timeout_ns, all_work ? "the end of its work" : "its frees");
  }
}

void Provider::wait_idle(uint64_t timeout_ns) {
  trace_.flush();
  drain(timeout_ns, false);
  enforce_limit();
}

// A stream that has ended its work and holds no buffer may be idle for long. Its large frees merge
// with idle memory now, so that the next stream does not place its blocks around them.
void Provider::note_synchronized(Lane &lane) {
  if (lane.free[large_blocks].bytes() == 0)
    return;
  std::unique_lock lock(lane.lock);
  const bool is_empty = lane.ledger.live_buffers() == 0;
  lock.unlock();
  if (is_empty)
    arena_.collect(lane, large_blocks, Effort::thorough);
}

uint64_t Provider::trim(uint64_t keep) {
  if (!arena_.is_built() || account_.used() <= keep)
    return 0;
  advance_queue();
  arena_.collect_all();
  return arena_.trim(keep);
}

// A page that will not go shows up as quarantined.
uint64_t Provider::shed(uint64_t bytes) noexcept {
  uint64_t released = 0;
  succeeds([&] { released = trim(excess(account_.used(), bytes)); });
  return released;
}

PendingFrees Provider::pending_frees(uint64_t earlier_than_ns) noexcept {
  advance_all();
  PendingFrees sum;
  for (Lane &lane : lanes_)
    lane.add_pending(sum, earlier_than_ns);
  // The worker is what releases regions' pages and an injected allocator's blocks, so it must not
  // wait for them.
  if (!worker_.is_this_thread() || !injected_.is_installed())
    queue_.add_pending(sum, earlier_than_ns);
  if (!worker_.is_this_thread())
    regions_.add_pending(sum, earlier_than_ns);
  advance_queue();
  if (arena_.is_built())
    arena_.collect_all();
  return sum;
}

uint64_t Provider::live_bytes() noexcept {
  uint64_t bytes = 0;
  lanes_.each_locked([&](const Lane &lane) { bytes += lane.ledger.live_bytes(); });
  return bytes;
}

// While a budget is overdrawn the warm path is shut, or it would keep reusing the surplus.
void Provider::enforce_limit() {
  if (const uint64_t overdraft = budget_.overdraft(); overdraft != 0)
    shed(overdraft);
}

void Provider::grant_access(gov_device peer) {
  if (same_device(peer, id_))
    return;
  describe_device(peer);
  if (injected_.is_installed())
    fail(GOV_ERROR_UNSUPPORTED, "an injected allocator's memory is its own to share");
  if (peer.kind != id_.kind || peer.ordinal >= 64 ||
      !(pinned_ || device_.is_reachable_from(peer.ordinal)))
    fail(GOV_ERROR_UNSUPPORTED, "%s cannot reach the memory of %s", DeviceName(peer).text,
         DeviceName(id_).text);
  const Access access{uint64_t{1} << peer.ordinal};
  arena_.grant(access);
  regions_.grant(access);
}

} // namespace gov
