// A lane's most recent small frees, kept whole by size, so that a stream which keeps asking for the
// same few sizes neither splits nor merges. The blocks are held. Under the lane's lock.
#pragma once

#include "memory/block.hpp"

namespace gov {

class QuickList {
public:
  static constexpr uint64_t largest_block = 32 * KiB;

  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  [[nodiscard]] bool is_full() const { return bytes_ >= most_bytes; }

  // `size` is a multiple of the placement step, from one step up to largest_block.
  Block *take(uint64_t size, uint64_t align) {
    Span *&top = bin(size);
    if (!top || (top->start & (align - 1)) != 0)
      return nullptr;
    bytes_ = bytes_ - size;
    return as_block(std::exchange(top, top->link));
  }

  void put(Block *block) {
    block->link = std::exchange(bin(block->size), block);
    bytes_ = bytes_ + block->size;
  }

  template <class Visit>
  void each(Visit visit) const {
    for (Span *top : bins_)
      for (Span *span = top; span; span = span->link)
        visit(*as_block(span));
  }

  // Takes out the blocks that are stamped `newest` or earlier.
  template <class Receive>
  void drain(Epoch newest, Receive receive) {
    for (size_t index = 0; index < bins_.size() && bytes_ != 0; ++index) {
      for (Span **at = &bins_[index]; *at;) {
        Block *block = as_block(*at);
        if (block->stamp > newest) {
          at = &block->link;
          continue;
        }
        *at = block->link;
        bytes_ = bytes_ - block->size;
        receive(block);
      }
    }
  }

private:
  static constexpr uint64_t most_bytes = MiB;

  Span *&bin(uint64_t size) { return bins_[size / placement_step - 1]; }

  Peekable<uint64_t> bytes_;
  std::array<Span *, largest_block / placement_step> bins_{};
};

} // namespace gov
