// Splices: second mappings that put pages from different parts of the arena side by side, so that
// scattered free memory can serve one large block.
//
// A page keeps its first address, its home, and the blocks there say who may use its bytes. A block
// in a splice holds those, its pieces, until it is freed. The mapping stays after that, and serves
// again with no driver call whenever the same places are free.
//
// Under the arena's growth mutex, unless it says otherwise.
#pragma once

#include "base/lists.hpp"
#include "memory/space.hpp"

#include <span>
#include <vector>

namespace gov {

struct Splice {
  enum class State : uint8_t { unmapped, mapped, asleep };
  struct Alias {
    Range home;
    uint64_t address;
    State state = State::unmapped;

    [[nodiscard]] Range range() const { return {address, address + home.size()}; }
  };

  [[nodiscard]] bool is_available() const { return is_whole && !in_use; }

  Range place;
  std::vector<Range> runs; // of whole pages at home, in the order in which they are mapped
  std::vector<Alias> aliases;
  bool is_whole = false; // it has all of its pages
  uint64_t last_turn = 0;

  // These belong to whoever has the block, while `in_use`.
  Block *block = nullptr;
  Fifo<Block> pieces;
  // Each use has the last byte of the first run, so it was ordered behind all earlier ones.
  WaitPoint last_use;
  std::atomic<bool> in_use{false};
};

class Splices : Immovable {
public:
  Splices(PageSource &source, const Spaces &homes, BlockPool &pool)
      : source_(source), homes_(homes), pool_(pool) {}

  // These four need no lock. What find() gives may be wrong, but is always some block's record.
  [[nodiscard]] bool exist() const { return is_built_; }
  [[nodiscard]] bool covers(uint64_t address) const {
    return is_built_ && range_.contains(address);
  }
  [[nodiscard]] Block *find(uint64_t address) const { return entry_at(address).block; }
  [[nodiscard]] Splice &of(const Block &in_use) const { return *entry_at(in_use.start).splice; }

  [[nodiscard]] const auto &all() const { return splices_; }
  void note_use(Splice &splice) { splice.last_turn = ++turns_; }

  // A short splice saves little, and a workload that takes hundreds of them is slow to settle.
  [[nodiscard]] bool has_enough_like(uint64_t size) const;
  // If `runs` have pages of small blocks: how many splices have such pages too, begin where `runs`
  // do, and would have been large enough.
  [[nodiscard]] unsigned count_over_same_small_pages(std::span<const Range> runs,
                                                     uint64_t size) const;

  // Maps a new one, and drops old ones to make room. Null if there is none.
  Splice *add(std::span<const Range> runs, Access access);

  // Before a page that no work can touch leaves its home: for good, or to sleep.
  void forget(Range page) { unmap_page(page, Splice::State::unmapped); }
  void put_to_sleep(Range page) { unmap_page(page, Splice::State::asleep); }
  void wake(Access access);
  void grant(Access access);

  // Unmaps those that have lost a page, as far as no work can touch them.
  void drop_broken() noexcept;
  // The same for all that are not in use, which a wake would otherwise map again.
  void drop_spare() noexcept;
  // Nothing is live or pending.
  void clear() noexcept;

private:
  struct Entry {
    std::atomic<Block *> block;
    Splice *splice;
  };

  [[nodiscard]] Entry &entry_at(uint64_t address) const {
    return (*table_)[(address - range_.begin) / source_.granule()];
  }
  bool build(uint64_t size);
  std::optional<Range> make_room(uint64_t size);
  void enter(Range place, Splice *splice);
  void map(Splice::Alias &alias, Access access);
  void unmap_page(Range page, Splice::State next);
  bool try_drop(size_t position) noexcept;

  PageSource &source_;
  const Spaces &homes_;
  BlockPool &pool_;
  std::atomic<bool> is_built_{false};
  Range range_;
  std::unique_ptr<SparseArray<Entry>> table_;    // by granule
  std::vector<std::unique_ptr<Splice>> splices_; // by address
  uint64_t turns_ = 0;
};

} // namespace gov
