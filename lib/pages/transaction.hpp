// One change to a set of pages: some are lifted from their addresses, and gaps are then filled with
// those or with new ones. Whatever is left over at the end is released and refunded.
//
// A lifted page stays charged, and so does the credit for new pages. A page can therefore be
// exchanged for ones of another size with no moment at which somebody else could take its room.
//
// One thread runs a transaction, holding the set's mutex and no spin lock.
#pragma once

#include "pages/page_set.hpp"

namespace gov {

class PageTransaction : Immovable {
public:
  // `lifted` is empty scratch space. The caller keeps it, so that a warm move allocates nothing.
  PageTransaction(PageSet &pages, std::vector<Page *> &lifted)
      : pages_(pages), lifted_(lifted), credit_(pages.account) {}
  ~PageTransaction();

  [[nodiscard]] bool try_charge(uint64_t bytes) { return credit_.try_charge(bytes); }

  // Makes room for `count` calls of lift(), which then fails only if the driver does.
  void reserve(size_t count) { lifted_.reserve(lifted_.size() + count); }
  // Unmaps a page from its only address. If that fails, the page is quarantined and this throws.
  void lift(Page &page);

  // The next page for a gap of `room` bytes: a lifted one if any fits, or else a new one of at most
  // `page_size`. Returns null if the device has no memory. The caller maps it or discards it.
  Page *next_page(uint64_t room, uint64_t page_size);

  // Releases the lifted pages. One that the driver refuses is quarantined, and that is thrown.
  void release_lifted();

  [[nodiscard]] uint64_t pages_moved() const { return pages_moved_; }
  [[nodiscard]] uint64_t pages_created() const { return pages_created_; }

private:
  Page &take_lifted(std::vector<Page *>::iterator position);

  PageSet &pages_;
  std::vector<Page *> &lifted_; // by rising size
  Credit credit_;
  uint64_t pages_moved_ = 0;
  uint64_t pages_created_ = 0;
};

} // namespace gov
