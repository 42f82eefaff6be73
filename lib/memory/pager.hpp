// One change to the arena's physical pages: some are taken away from under idle blocks, and some
// are mapped into holes. It runs under the arena's growth mutex, with no other lock.
//
// Pages in hand and `credit_` are charged to the budget, so a page can be exchanged for ones of
// another size with no moment at which somebody else could take its room.
#pragma once

#include "budget/account.hpp"
#include "memory/space.hpp"

#include <vector>

namespace gov {

class Pager : Immovable {
public:
  // `in_hand` is empty scratch space, kept by the caller so that a warm move allocates nothing.
  Pager(PageSource &source, Account &account, Access access, std::vector<Page> &in_hand)
      : source_(source), account_(account), access_(access), in_hand_(in_hand), credit_(account) {}
  // Releases the pages in hand, and refunds what was not used.
  ~Pager();

  [[nodiscard]] bool try_charge(uint64_t bytes) { return credit_.try_charge(bytes); }

  // Makes room for lift(), which then fails only if the device does.
  void reserve(size_t pages) { in_hand_.reserve(in_hand_.size() + pages); }

  // Unmaps the page at `address` and keeps it in hand. If that fails, the page is quarantined.
  void lift(const Space &space, uint64_t address);

  // Maps all of `gap`: pages in hand first, then new ones of at most `page_size`. False if the
  // device has no memory. After false or a throw, call clear().
  [[nodiscard]] bool fill(const Space &space, Range gap, uint64_t page_size);

  // Releases every page in `range`. False if one stays mapped, and the range must not be used.
  bool clear(const Space &space, Range range) noexcept;

  // Releases the pages in hand. One that the device refuses is quarantined, and that is thrown.
  void release_all();

  [[nodiscard]] uint64_t pages_moved() const { return pages_moved_; }
  [[nodiscard]] uint64_t pages_made() const { return pages_made_; }

private:
  std::optional<Page> next_page(uint64_t room, uint64_t page_size);
  void release(Page page);

  PageSource &source_;
  Account &account_;
  Access access_;
  std::vector<Page> &in_hand_; // by rising size
  Credit credit_;
  uint64_t pages_moved_ = 0;
  uint64_t pages_made_ = 0;
};

} // namespace gov
