// A stream can be used with any provider of its device. In each that is not its own, it is a guest
// with a cache of its own. Neither side keeps the other alive, and whichever ends first undoes the
// tie.
//
// Thread-safe. Finding a cache takes no lock. One mutex for the process guards making and undoing
// ties.
#pragma once

#include "heap/collector.hpp"

namespace gov {

class GuestCaches : Immovable {
public:
  // The stream's cache among `caches`, opened on first use. The caller keeps that provider alive.
  Cache &in(Caches &caches, Collector &collector, const StreamInfo &stream);
  // Call it before the stream's handle is dropped. Returns false if `may_retry` and a last fence
  // could not be recorded. It must then be called again.
  bool close(bool may_retry) noexcept;
  // Call it before a provider's caches are destroyed.
  static void forget(const Collector &collector) noexcept;

private:
  struct Visit {
    std::atomic<Collector *> host{nullptr}; // null if this record is free for reuse
    Cache *cache = nullptr;
    Visit *older = nullptr;
  };

  Visit *find(const Collector *host) const;

  AppendOnlyList<Visit> visits_;
};

} // namespace gov
