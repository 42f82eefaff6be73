// The figures that PyTorch reports for one provider. Whoever owns them locks them.
#pragma once

#include "common.hpp"

namespace gov_torch {

// Turns gov's totals into PyTorch's statistics of reserved memory, whose sums can be reset. gov's
// pages stand for PyTorch's segments.
class ReservedCounters {
public:
  [[nodiscard]] Stat bytes(const gov_stats &now) const {
    const uint64_t created = now.created_bytes - start_.created_bytes;
    const uint64_t gone = created + start_.committed_bytes;
    return figures(now.committed_bytes, now.peak_committed_bytes, created,
                   gone - std::min(gone, now.committed_bytes));
  }

  // gov keeps no peak of its pages, so this one is the most that any reading has seen.
  Stat pages(const gov_stats &now) {
    const uint64_t pages = now.pages_created - now.pages_released;
    most_pages_ = std::max(most_pages_, pages);
    return figures(pages, most_pages_, now.pages_created - start_.pages_created,
                   now.pages_released - start_.pages_released);
  }

  void reset_accumulated(const gov_stats &now) { start_ = now; }
  void reset_peak() { most_pages_ = 0; }

private:
  static Stat figures(uint64_t current, uint64_t peak, uint64_t allocated, uint64_t freed) {
    return {static_cast<int64_t>(current), static_cast<int64_t>(peak),
            static_cast<int64_t>(allocated), static_cast<int64_t>(freed)};
  }

  gov_stats start_{};
  uint64_t most_pages_ = 0;
};

// The statistics of one GPU.
class Counters {
public:
  using Stats = caching::DeviceStats;

  void add(size_t bytes) {
    each_stat(bytes, [](Stat &stat, size_t amount) { stat.increase(amount); });
  }
  void remove(size_t bytes) {
    each_stat(bytes, [](Stat &stat, size_t amount) { stat.decrease(amount); });
  }
  void note_retry() { ++stats_.num_alloc_retries; }
  void note_refusal() { ++stats_.num_ooms; }

  [[nodiscard]] size_t allocated_bytes() const {
    return static_cast<size_t>(stats_.allocated_bytes[all].current);
  }

  // gov has one arena, and all of it counts as reserved for PyTorch's large pool.
  Stats read(const gov_stats &now) {
    Stats stats = stats_;
    stats.active = stats.allocation;
    stats.active_bytes = stats.allocated_bytes;
    stats.reserved_bytes[all] = stats.reserved_bytes[large] = reserved_.bytes(now);
    stats.segment[all] = stats.segment[large] = reserved_.pages(now);
    stats.num_device_alloc = stats.segment[all].allocated;
    stats.num_device_free = stats.segment[all].freed;
    stats.max_split_size = -1; // which means that there is none
    return stats;
  }

  void reset_peaks() {
    each_array(stats_, stats_, [](Stat &stat, const Stat &) { stat.reset_peak(); });
    reserved_.reset_peak();
  }

  void reset_accumulated(const gov_stats &now) {
    each_array(stats_, stats_, [](Stat &stat, const Stat &) { stat.reset_accumulated(); });
    stats_.num_alloc_retries = stats_.num_ooms = 0;
    reserved_.reset_accumulated(now);
  }

  // The two peaks may have come at different times, so their sum is an upper bound.
  static void add_to(Stats &sum, const Stats &other) {
    each_array(sum, other, [](Stat &stat, const Stat &more) {
      stat = {stat.current + more.current, stat.peak + more.peak, stat.allocated + more.allocated,
              stat.freed + more.freed};
    });
    sum.num_ooms += other.num_ooms;
    sum.num_device_alloc += other.num_device_alloc;
    sum.num_device_free += other.num_device_free;
  }

private:
  // The places in a StatArray.
  static constexpr size_t all = 0, small = 1, large = 2;

  void each_stat(size_t bytes, auto change) {
    for (const size_t kind : {all, block_size(bytes) <= largest_small_block ? small : large}) {
      change(stats_.allocation[kind], 1);
      change(stats_.allocated_bytes[kind], block_size(bytes));
      change(stats_.requested_bytes[kind], bytes);
    }
  }

  static void each_array(Stats &stats, const Stats &other, auto visit) {
    for (const auto array :
         {&Stats::allocation, &Stats::segment, &Stats::active, &Stats::allocated_bytes,
          &Stats::reserved_bytes, &Stats::active_bytes, &Stats::requested_bytes})
      for (const size_t kind : {all, small, large})
        visit((stats.*array)[kind], (other.*array)[kind]);
  }

  Stats stats_;
  ReservedCounters reserved_;
};

} // namespace gov_torch
