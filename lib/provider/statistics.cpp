// Reading a provider: its counters, and which buffer an address is in.
#include "provider/provider.hpp"

namespace gov {
namespace {

// Takes no lock: an id that is the same before and after shows that the rest belongs to it.
std::optional<gov_buffer> live_buffer_at(const Block *block, uint64_t address, gov_device device) {
  if (!block)
    return std::nullopt;
  const uint64_t id = block->id;
  const gov_buffer buffer{block->start, block->bytes, id, device};
  if (id == 0 || block->id != id || address - buffer.address >= std::max<uint64_t>(buffer.bytes, 1))
    return std::nullopt;
  return buffer;
}

} // namespace

gov_stats Provider::count() {
  gov_stats stats{};
  lanes_.each_locked([&](Lane &lane) {
    stats.live_bytes += lane.ledger.live_bytes();
    stats.live_buffers += lane.ledger.live_buffers();
    stats.allocations += lane.ledger.allocations();
    stats.frees += lane.ledger.frees();
    const uint64_t pending = lane.pending_bytes();
    (lane.timeline.is_awaitable() ? stats.pending_bytes : stats.graph_bytes) += pending;
    stats.idle_bytes += lane.free_bytes() - pending;
  });
  const Backlog backlog = queue_.survey();
  const Backlog shrunk = regions_.backlog();
  stats.pending_bytes += backlog.pending_bytes + shrunk.pending_bytes;
  stats.graph_bytes += backlog.graph_bytes + shrunk.graph_bytes;
  if (wakefulness_ == Wakefulness::asleep)
    stats.idle_bytes = 0;
  stats.trace_rows_dropped = trace_.dropped();
  stats.releases_queued = backlog.queued;
  stats.releases_completed = backlog.completed;
  stats.releases_failed = backlog.failed;
  stats.committed_bytes = account_.used();
  stats.peak_committed_bytes = std::max(account_.peak(), stats.committed_bytes);
  stats.quarantined_bytes = account_.quarantined();
  stats.limit_bytes = budget_.limit();
  stats.peak_live_bytes = std::max(lanes_.peak_live_bytes(), stats.live_bytes);
  stats.failed_over_budget = failed_over_budget_;
  stats.failed_out_of_memory = failed_out_of_memory_;
  stats.failed_other = failed_other_;
  stats.waited_ns = waited_ns_;
  stats.pages_moved = arena_.pages_moved();
  return stats;
}

gov_stats Provider::stats() {
  if (!process::in_host_function())
    advance_all();
  return count();
}

Tally Provider::tally(gov_tag tag) {
  Tally sum;
  lanes_.each_locked([&](const Lane &lane) {
    const Tally part = lane.ledger.under(tag);
    sum.bytes += part.bytes;
    sum.buffers += part.buffers;
  });
  return sum;
}

std::optional<gov_buffer> Provider::find(uint64_t address) {
  if (injected_.is_installed())
    return live_buffer_at(injected_.find(address), address, id_);
  if (!arena_.covers(address))
    return live_buffer_at(regions_.find(address).block, address, id_);
  std::optional<gov_buffer> buffer;
  const auto look = [&] { buffer = live_buffer_at(arena_.find(address), address, id_); };
  look();
  // A miss may only mean that another thread was changing the neighbourhood.
  if (!buffer)
    lanes_.with_all_locked(look);
  return buffer;
}

} // namespace gov
