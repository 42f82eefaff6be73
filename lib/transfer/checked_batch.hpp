// A checked batch has passed every check. Its adjacent copies are merged, and all are sorted by the
// way that they can go. It belongs to one thread. Its storage is recycled, so a warm batch
// allocates nothing.
#pragma once

#include "transfer/side.hpp"

namespace gov {

class CheckedBatch : Immovable {
public:
  CheckedBatch(Stream &stream, const gov_batch &batch);

  // Records the stream's use of gov's buffers. It is called after the copies are queued, so that
  // the device need not wait for it.
  void record_uses(Stream &stream) const;

  [[nodiscard]] bool empty() const { return lists_->targets.empty(); }
  [[nodiscard]] std::vector<Copy> &for_kernels() const { return lists_->for_kernels; }
  [[nodiscard]] std::vector<Copy> &for_driver() const { return lists_->for_driver; }
  [[nodiscard]] std::vector<Copy> &pageable() const { return lists_->pageable; }

private:
  struct Extent {
    Range range;
    uint64_t entry; // ranges first, then tensors
  };
  struct Lists {
    std::vector<Copy> for_kernels, for_driver, pageable;
    std::vector<Extent> targets, sources;
    std::vector<registry::Found> used;
    Lists *link = nullptr;
  };
  struct Recycle {
    void operator()(Lists *lists) const;
  };
  struct EntryName;

  void add(uint64_t entry, Copy copy, Side &to, Side &from);
  void require_no_overlap() const;

  const gov_batch &batch_;
  std::unique_ptr<Lists, Recycle> lists_;
  std::vector<Copy> *latest_ = nullptr; // where the last entry went
};

} // namespace gov
