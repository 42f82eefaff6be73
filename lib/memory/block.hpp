// The record of one range of device memory. At any time it is in one of these states:
//
//   live    `id` is set; under the lock of `owner`
//   free    in `index`, a lane's or the idle one; under that lane's lock
//   a hole  in `index`, its space's index of unmapped ranges; under the idle lane's lock
//   held    in no index; it belongs to the thread or the queue that took it
//   spare   describes nothing
#pragma once

#include "order/wait_list.hpp"
#include "range/free_index.hpp"

namespace gov {

struct Lane;

// Small blocks keep to pages of their own, or they would pin the pages of large ones.
// A spliced block is never free: its memory is that of large ones, its pieces.
enum SizeClass : uint8_t { small_blocks, large_blocks, spliced_blocks };
inline constexpr size_t size_classes = 2;
inline constexpr uint64_t smallest_large_block = MiB;

// Reads as the id of the live buffer, or as 0. The last id stays behind a mark, for the next to
// follow.
class BlockId {
public:
  static constexpr uint64_t bound = uint64_t{1} << 63;

  operator uint64_t() const {
    const uint64_t word = word_;
    return word < bound ? word : 0;
  }
  [[nodiscard]] uint64_t last() const { return word_ % bound; }
  void open(uint64_t id) { word_ = id; }
  void close(uint64_t last) { word_ = last | bound; }

private:
  Peekable<uint64_t> word_;
};

struct Block : Span {
  // A block from outside the arena is in no bin, so `back` has room for one number: the alignment
  // that an injected allocator was asked for, or a region's read-only bytes.
  [[nodiscard]] uint64_t detail() const { return as_address(back); }
  void set_detail(uint64_t detail) { back = as_pointer<Span>(detail); }

  Peekable<FreeIndex *> index;
  uint64_t stamp = 0; // free: the lane's epoch at the free. Queued: its ticket
  BlockId id;
  Peekable<Lane *> owner;
  Peekable<uint64_t> bytes; // live: as asked for. Queued: the time of the free
  WaitList holds;           // live: its recorded uses. Queued: what it waits for

  uint16_t tag = 0;
  SizeClass size_class = small_blocks;
  Peekable<bool> is_region;
  bool is_piece = false; // it is held by the spliced block that `back` names
};

inline Block *as_block(Span *span) { return static_cast<Block *>(span); }

} // namespace gov
