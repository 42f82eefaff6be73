// Counts of live buffers, kept for each lane so that threads on different streams share no line.
#pragma once

#include "memory/block_pool.hpp"

#include <vector>

namespace gov {

// The live bytes of all lanes, as far as they have reported them, and the peak of that.
struct alignas(cache_line) LiveTotal {
  std::atomic<int64_t> reported{0};
  std::atomic<uint64_t> peak{0};
  // Until a second lane has a buffer, the first one's lock guards `reported`. That saves a tenth of
  // a large pair. It is set under that lock.
  std::atomic<bool> is_shared{false};
};

struct Tally {
  uint64_t bytes = 0;
  uint64_t buffers = 0;
};

// Under its lane's lock.
class Ledger {
public:
  explicit Ledger(LiveTotal &total) : total_(total) {}

  // Whether Lanes::prepare has been called for the tag, as open() needs.
  [[nodiscard]] bool knows(gov_tag tag) const { return tag < tag_count_; }

  void learn(gov_tag tag) {
    if (knows(tag))
      return;
    lines_.resize(tag / line_tags + 1);
    tag_count_ = lines_.size() * line_tags;
  }

  // Makes a held block live.
  void open(Block &block, Lane &owner, uint64_t bytes, gov_tag tag) {
    block.owner = &owner;
    block.bytes = bytes;
    block.tag = static_cast<uint16_t>(tag);
    block.id.open(BlockPool::next_id(block));
    ++allocations_;
    count(tag, bytes, 1);
    note_peak();
  }

  // Makes a live block held.
  void close(Block &block) {
    block.id.close(block.id.last());
    ++frees_;
    count(block.tag, 0 - block.bytes, UINT64_MAX);
  }

  // For a live block whose size changes, or is not all its own.
  void adjust(gov_tag tag, uint64_t change) {
    count(tag, change, 0);
    note_peak();
  }

  // Adds what is unreported to the total.
  void report() {
    const int64_t change = std::exchange(unreported_, 0);
    if (total_.is_shared)
      total_.reported += change;
    else if (change != 0) // or this may be a lane that has had no buffer
      total_.reported.store(total_.reported + change, std::memory_order_relaxed);
  }

  [[nodiscard]] uint64_t allocations() const { return allocations_; }
  [[nodiscard]] uint64_t frees() const { return frees_; }
  [[nodiscard]] uint64_t live_buffers() const { return allocations_ - frees_; }
  [[nodiscard]] uint64_t live_bytes() const { return live_bytes_; }
  [[nodiscard]] size_t tag_bound() const { return tag_count_; }
  [[nodiscard]] Tally under(gov_tag tag) const {
    return knows(tag) ? lines_[tag / line_tags].tags[tag % line_tags] : Tally{};
  }

private:
  static constexpr int64_t report_step = 256 * KiB;
  static constexpr size_t line_tags = cache_line / sizeof(Tally);
  struct alignas(cache_line) Line {
    std::array<Tally, line_tags> tags;
  };

  void note_peak() {
    const int64_t total = total_.reported.load(std::memory_order_relaxed) + unreported_;
    if (total > 0)
      raise_to(total_.peak, static_cast<uint64_t>(total));
  }

  // The changes wrap, so that one function serves both ways.
  void count(gov_tag tag, uint64_t bytes, uint64_t buffers) {
    Tally &tally = lines_[tag / line_tags].tags[tag % line_tags];
    tally.bytes += bytes;
    tally.buffers += buffers;
    live_bytes_ += bytes;
    unreported_ += static_cast<int64_t>(bytes);
    if (unreported_ > report_step || unreported_ < -report_step)
      report();
  }

  uint64_t allocations_ = 0;
  uint64_t frees_ = 0;
  uint64_t live_bytes_ = 0;
  int64_t unreported_ = 0;
  size_t tag_count_ = 0;
  std::vector<Line> lines_;
  LiveTotal &total_;
};

} // namespace gov
