// A window is a place for a request that runs across neighbours of different kinds: a cache's own
// frees, idle blocks and holes. Those never merge, since each is free for different users. The
// caller holds the locks of both caches.
#pragma once

#include "heap/block.hpp"

namespace gov {

struct Window {
  Block *first = nullptr; // holds range.begin
  Range range;
  uint64_t unmapped = 0; // whole granules that it needs mapped
  uint64_t slack = 0;    // what it leaves of its last block
};

// Neighbouring blocks of one index that can serve a request together.
struct Run {
  Block *first = nullptr; // holds range.begin
  Range range;
  Epoch stamp = 0; // the latest among them
};

// Finds one block that fits, or else several with seams between them. Only its own cache is locked.
std::optional<Run> find_run(FreeBlocks &index, const BlockSpec &spec);

struct WindowSearch {
  BlockSpec spec;
  const FreeIndex &own;
  const FreeIndex &idle;
  const FreeIndex *holes; // null to look at mapped memory only
  uint64_t granule;

  // The window that needs the least mapped, and of those the tightest.
  [[nodiscard]] std::optional<Window> best() const;

  // A window in a hole, with a granule left unmapped on either side.
  [[nodiscard]] std::optional<Window> apart() const;

  // The granules of a hole that a window needs.
  [[nodiscard]] Range gap(const Block &hole, Range window) const;

  // Whether `range` starts in `first`, which may be any record, and is all mapped and free.
  [[nodiscard]] bool is_free(const Block *first, Range range) const;

  // A free block together with the free ones on either side of it, unless those are too many to
  // walk.
  [[nodiscard]] std::optional<Range> free_around(const Block *block) const;

private:
  [[nodiscard]] bool is_mapped_and_free(const Block *block) const;
  [[nodiscard]] std::optional<Window> starting_in(Block *first) const;
};

} // namespace gov
