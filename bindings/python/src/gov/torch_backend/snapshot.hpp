// Describes one GPU's memory as PyTorch's snapshots do: as segments that are tiled by blocks. gov
// has no segments, so each stands for a run of neighbouring blocks with the same stream and pool.
// These functions work on copies, and take no lock of their own.
#pragma once

#include "blocks.hpp"

namespace gov_torch {

class SegmentList {
public:
  explicit SegmentList(DeviceIndex device) : device_(device) {}

  // Blocks are added in order of address.
  void add_live(const BlockFacts &block) {
    const size_t size = block_size(block.buffer.bytes);
    caching::SegmentInfo &segment = extend(block.buffer.address, size, block.handle, block.pool);
    segment.requested_size += block.buffer.bytes;
    segment.active_size = segment.allocated_size += size;
    segment.blocks.push_back({size, block.buffer.bytes, 0, true, true, block.context});
  }

  void add_free(size_t address, size_t size, PoolId pool) {
    auto *stream = static_cast<cudaStream_t>(segments.empty() ? nullptr : segments.back().stream);
    extend(address, size, stream, pool).blocks.push_back({size, 0, 0, false, false, nullptr});
  }

  std::vector<caching::SegmentInfo> segments;
  size_t bytes = 0;

private:
  caching::SegmentInfo &extend(size_t address, size_t size, cudaStream_t stream, PoolId pool) {
    const auto goes_on = [&](const caching::SegmentInfo &last) {
      return last.address + last.total_size == address && last.stream == stream &&
             last.owner_private_pool_id == pool;
    };
    if (segments.empty() || !goes_on(segments.back())) {
      caching::SegmentInfo &added = segments.emplace_back();
      added.device = device_;
      added.address = address;
      added.stream = stream;
      added.is_expandable = true;
      added.owner_private_pool_id = pool;
    }
    caching::SegmentInfo &segment = segments.back();
    segment.total_size += size;
    segment.is_large = segment.is_large || size > largest_small_block;
    bytes += size;
    return segment;
  }

  DeviceIndex device_;
};

// The addresses that the events' blocks have had, as the ends of merged ranges by their starts.
inline std::map<size_t, size_t> ranges_of(const std::vector<Event> &events) {
  std::vector<std::pair<size_t, size_t>> all;
  for (const Event &event : events)
    if (event.action_ != Event::OOM)
      all.emplace_back(event.addr_, event.addr_ + block_size(event.size_));
  std::ranges::sort(all);
  std::map<size_t, size_t> merged;
  for (const auto &[begin, end] : all) {
    if (merged.empty() || merged.rbegin()->second < begin)
      merged[begin] = end;
    merged.rbegin()->second = std::max(merged.rbegin()->second, end);
  }
  return merged;
}

// PyTorch's viewer needs a segment under every block of the history, so what is free now of those
// addresses is listed too. The rest of the committed memory has no address that the back end knows.
// It is listed at addresses from 0, where no real block can be.
inline std::vector<caching::SegmentInfo> segments_of(Gpu &gpu, const std::vector<BlockFacts> &live,
                                                     const std::vector<Event> &events,
                                                     PoolId only) {
  SegmentList list(gpu.index);
  auto next = live.begin();
  size_t listed_to = 0;
  const auto add_live_before = [&](size_t address) {
    for (; next != live.end() && next->buffer.address < address; ++next) {
      list.add_live(*next);
      listed_to = next->buffer.address + block_size(next->buffer.bytes);
    }
  };
  for (const auto &[begin, end] : only == no_pool ? ranges_of(events) : ranges_of({})) {
    for (size_t at = begin; at < end; at = std::max(at, listed_to)) {
      add_live_before(at + 1);
      if (listed_to > at)
        continue;
      listed_to = next == live.end() ? end : std::min<size_t>(end, next->buffer.address);
      list.add_free(at, listed_to - at, no_pool);
    }
  }
  add_live_before(SIZE_MAX);

  SegmentList rest(gpu.index);
  const size_t committed = stats_of(gpu.provider).committed_bytes;
  const auto add_rest = [&](size_t bytes, PoolId pool) {
    bytes = std::min(bytes, committed - std::min(committed, list.bytes + rest.bytes));
    if (bytes != 0 && (only == no_pool || only == pool))
      rest.add_free(rest.bytes, bytes, pool);
  };
  for (const Destination &each : gpu.pools.list(false))
    add_rest(gov_pool_free_bytes(each.pool.get()), each.id);
  add_rest(SIZE_MAX, no_pool);
  rest.segments.insert(rest.segments.end(), list.segments.begin(), list.segments.end());
  return std::move(rest.segments);
}

// Adds a GPU to a snapshot that has whatever the stock allocator holds.
inline void add_to_snapshot(caching::SnapshotInfo &snapshot, Gpu &gpu, Blocks &blocks, PoolId only,
                            bool has_traces) {
  const std::vector<Event> events =
      has_traces ? blocks.history.events(gpu.index) : std::vector<Event>{};
  for (caching::SegmentInfo &segment :
       segments_of(gpu, blocks.ledger.list(gpu.index, only), events, only))
    snapshot.segments.push_back(std::move(segment));
  if (!has_traces)
    return;
  std::vector<Event> &trace = snapshot.device_traces.at(static_cast<size_t>(gpu.index));
  std::vector<Event> both;
  std::merge(events.begin(), events.end(), trace.begin(), trace.end(), std::back_inserter(both),
             [](const Event &a, const Event &b) { return a.time_.t_ < b.time_.t_; });
  trace = std::move(both);
}

} // namespace gov_torch
