// The collector moves frees that have completed into the idle cache, where any stream can have
// them. They come from the caches of other streams, and from the release queue.
//
// Thread-safe. It takes its own locks, and polls the driver with no spin lock held.
#pragma once

#include "heap/heap.hpp"
#include "order/release_queue.hpp"

#include <gov/stats.h>

namespace gov {

class Collector : Immovable {
public:
  enum class Effort : uint8_t {
    light,   // each stream keeps a working set of small blocks
    thorough // everything that has completed
  };

  Collector(Heap &heap, Caches &caches, Timelines &timelines, ReleaseQueue &queue)
      : heap_(heap), caches_(caches), timelines_(timelines), queue_(queue) {}

  // Frees a detached block that no work can touch.
  void give_idle(Block *block);

  // Asks for a fence behind a cache's frees, polls, and makes the completed ones idle.
  void collect(Cache &cache, SizeClass size_class, Effort effort);
  // Collects lightly from all caches but one.
  void collect_others(const Cache &own, SizeClass size_class);
  void collect_all();
  // Empties and retires the caches of ended streams and graphs, once their frees have completed.
  void collect_ended();

  // Ends a stream's use of its cache and its timeline. See Timelines::close() for the result.
  bool close(Cache &cache, bool may_retry) noexcept;
  // Call it after the cache's stream has been synchronised.
  void note_synchronized(Cache &cache);

  // A number that rises whenever freed memory comes back.
  [[nodiscard]] uint64_t progress() const { return collected_ + queue_.finished(); }

  // Counts the buffers, and the freed bytes in each state. The other fields are left at 0.
  gov_stats count();

private:
  void put_idle(Block *block);

  Heap &heap_;
  Caches &caches_;
  Timelines &timelines_;
  ReleaseQueue &queue_;
  alignas(cache_line) Peekable<uint64_t> collected_; // under the idle cache's lock
};

} // namespace gov
