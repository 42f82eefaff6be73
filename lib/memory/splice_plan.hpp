// Choosing the free memory for a new splice. Both lanes are locked, and so is the growth mutex.
#pragma once

#include "memory/window.hpp"

#include <span>

namespace gov {

// What is free for one request, in each space.
using Searches = std::array<WindowSearch, size_classes>;

class SplicePlan {
public:
  SplicePlan(const Spaces &spaces, const Searches &searches, bool with_small_pages);

  // How many more bytes of whole pages the request needs.
  [[nodiscard]] uint64_t missing() const { return missing_; }
  // The pages to map side by side, if none are missing.
  [[nodiscard]] std::span<const Range> runs() const { return {runs_.data(), run_count_}; }

private:
  // Neighbouring free blocks. Two stretches can meet only at the edges of pages, so the bytes
  // outside `pages` are of use only at the two ends of a splice.
  struct Stretch {
    Range all;
    Range pages;

    [[nodiscard]] uint64_t head() const { return pages.begin - all.begin; }
    [[nodiscard]] uint64_t tail() const { return all.end - pages.end; }
  };
  static constexpr size_t most_seeds = 64; // of each index
  static constexpr size_t most_stretches = 2 * size_classes * most_seeds;

  void add_stretch(const Space &space, const WindowSearch &search, const Block *seed);
  std::span<const Stretch> choose();
  void lay_out(const Spaces &spaces, uint64_t size);

  std::array<Stretch, most_stretches> stretches_;
  size_t stretch_count_ = 0;
  std::array<Range, most_stretches> runs_;
  size_t run_count_ = 0;
  uint64_t missing_ = 0;
};

} // namespace gov
