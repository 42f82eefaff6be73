// One change to which of the arena's addresses have pages, under its growth mutex.
//
// Blocks are claimed under the lanes' locks, and the slow driver calls then run with none held.
// Whatever is still claimed at the end goes back as it was.
#pragma once

#include "memory/arena.hpp"
#include "memory/pager.hpp"

namespace gov {

class Arena::Remap : Immovable {
public:
  explicit Remap(Arena &arena)
      : arena_(arena), pager_(arena.source_, arena.account_, arena.access_, arena.pages_in_hand_) {}
  // With no lane locked.
  ~Remap();

  // These three hold the idle lane's lock.
  // Claims whole idle pages outside `spared` until it has `wanted` bytes. Returns how many it got.
  uint64_t claim_idle_pages(uint64_t wanted, Range spared);
  // Claims a part of a hole, and returns it.
  Block *claim_gap(Block *hole, Range gap);
  // Makes the gaps idle memory, once they are filled.
  void publish();

  [[nodiscard]] bool try_charge(uint64_t bytes) { return pager_.try_charge(bytes); }

  // These three hold no lane's lock.
  void lift_pages();
  // False if the device has no memory.
  [[nodiscard]] bool fill_gaps(uint64_t page_size);
  void release_lifted() { pager_.release_all(); }

private:
  Space &space_of(const Block *block) { return *arena_.spaces_[block->size_class]; }
  void make_hole(Block *block);

  Arena &arena_;
  Pager pager_;
  Fifo<Block> pages_;
  Fifo<Block> gaps_;
  size_t page_count_ = 0;
};

} // namespace gov
