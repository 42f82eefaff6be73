// A splice is a second mapping that puts pages from different parts of the arena side by side. It
// lets scattered free memory serve one large buffer.
//
// A page keeps its first address, called its home, and the blocks there still say who may use its
// bytes. A buffer in a splice detaches those blocks, its pieces, until it is freed. The mapping
// stays after that, and serves again with no driver call whenever the same places are free.
//
// The arena's mutex guards a splice, except for the fields that belong to the user of its block.
// Records of splices are reused and never deleted, so `block` can be read through a stale pointer.
#pragma once

#include "heap/block.hpp"

namespace gov {

struct Splice {
  [[nodiscard]] bool is_available() const { return is_whole && !in_use; }
  // Whether no work can touch its addresses.
  [[nodiscard]] bool is_settled() const {
    return !in_use && (!last_use.timeline || last_use.reached());
  }

  Block *block = nullptr;     // the record for its buffer; it never changes
  Block *addresses = nullptr; // where its pages are mapped
  std::vector<Range> runs;    // of whole pages at home, in the order in which they are mapped
  size_t page_count = 0;
  bool is_whole = false;  // it has not lost any page
  uint64_t last_turn = 0; // which says how recently it was used

  // These belong to whoever has the block, while it is in use.
  Fifo<Block> pieces;
  // Every use has the last byte of the first run, so the last one was ordered behind all the
  // others.
  WaitPoint last_use;
  std::atomic<bool> in_use{false};
};

// Visits the blocks that have a block's memory: its pieces if it is spliced, or else itself.
template <class Visit>
void each_piece(const Block &block, Visit visit) {
  if (block.size_class != spliced_blocks)
    return visit(block);
  for (const Block &piece : static_cast<Splice *>(block.splice)->pieces)
    visit(piece);
}

// The block that stands for the buffer which has this block's addresses.
inline const Block *buffer_block(const Block *block) {
  const Splice *splice = block->splice;
  return splice ? splice->block : block;
}

} // namespace gov
