// The arena: blocks placed in reserved addresses, over pages that are mapped on demand.
//
// It reports a miss and leaves it to the provider what to try next. Unless it says otherwise, a
// method takes its own locks, and a block that it returns is held by the caller.
#pragma once

#include "budget/account.hpp"
#include "memory/lane.hpp"
#include "memory/move_policy.hpp"
#include "memory/splice_plan.hpp"
#include "memory/splices.hpp"
#include "os/clock.hpp"

#include <functional>
#include <memory>

namespace gov {

// How hard to look for other lanes' completed frees.
enum class Effort : uint8_t {
  light,   // what is worth having; each stream keeps a working set of small blocks
  thorough // everything
};

enum class Growth : uint8_t {
  fresh,      // new pages only, and only while the footprint stays near the live bytes
  moving,     // idle pages too
  device_full // as moving, after the device has refused a page
};

enum class Resort : uint8_t {
  first, // only where it is the best way
  last   // wherever it can serve
};

struct Grown {
  Block *block = nullptr;
  gov_status refusal = GOV_OK; // GOV_OK with no block: try again, or with more than fresh pages
  uint64_t missing = 0;
  uint64_t room = 0; // what could still have been committed
};

[[noreturn]] void fail_asleep();

class Arena : Immovable {
public:
  // Pinned pages are never spliced, nor larger than a request needs.
  Arena(PageSource &source, Account &account, Lanes &lanes, bool pinned)
      : source_(source), account_(account), lanes_(lanes), idle_(lanes.idle()), pinned_(pinned),
        splices_(source, spaces_, lanes.pool()) {}
  // Nothing is live or pending.
  ~Arena();

  // Reserves addresses, the first time. Every other method but find() needs that.
  void build();
  [[nodiscard]] bool is_built() const { return built_; }
  // The most addresses that one block could have.
  [[nodiscard]] uint64_t capacity() const { return spaces_[large_blocks]->range().size(); }

  // The warm path, under the lane's lock. The shape is below FreeIndex::size_bound.
  Block *take_own(Lane &lane, const Shape &shape) {
    if (shape.size <= QuickList::largest_block) {
      if (Block *block = lane.stash.take(shape.size, shape.align)) {
        lane.note_reuse(*block, shape.size);
        return block;
      }
    }
    return take_indexed(lane, shape);
  }

  Block *take_indexed(Lane &lane, const Shape &shape) {
    Block *block = choose(lane.free[shape.size_class], shape);
    return block ? take_from(lane, block, shape) : nullptr;
  }

  // Frees a held block behind an epoch of the lane, under the lane's lock.
  void give(Lane &lane, Block *block, Epoch stamp) {
    lane.note_free(block->size, stamp);
    if (block->size > QuickList::largest_block) {
      if (block->size_class == small_blocks)
        put_own(lane, block, stamp);
      else
        give_large(lane, block, stamp);
      return;
    }
    if (lane.stash.is_full()) [[unlikely]]
      spill(lane);
    block->stamp = stamp;
    lane.stash.put(block);
  }

  // The same for a block that another lane allocated. That lane is likely to want it back, so it is
  // kept apart from later frees, and takes in no idle memory.
  void hand_over(Lane &lane, Block *block, Epoch stamp);

  // Lets the lane's stashed blocks merge with their neighbours, under the lane's lock.
  [[gnu::noinline]] void spill(Lane &lane);

  // Frees a held block that no work can touch.
  void give_idle(Block *block);

  // From the lane's own frees, idle memory, or both side by side.
  Block *take(Lane &lane, const Shape &shape);

  // From the lane's own frees, across the seams between them.
  Block *take_joined(Lane &lane, const Shape &shape);

  [[nodiscard]] bool may_splice(const Shape &shape) const;
  // From the same, scattered, through a splice that is mapped already. Needs may_splice().
  Block *take_spliced(Lane &lane, const Shape &shape);

  // Takes another stream's pending free, and orders `stream`, the lane's, behind it.
  Block *take_pending(Lane &lane, StreamHandle stream, const Shape &shape);

  // Asks for the fences behind a lane's frees, polls them, and makes the completed ones idle.
  void collect(Lane &lane, SizeClass size_class, Effort effort);
  void collect_all();

  Grown grow(Lane &lane, const Shape &shape, Growth growth);
  // Maps a splice over the lane's frees and idle memory, with new pages for what those lack. A
  // stream need not wait: its work is in order at any address.
  Block *splice(Lane &lane, const Shape &shape, Growth growth, Resort resort);

  // Releases idle pages while more than `keep` is committed. Returns how many bytes.
  uint64_t trim(uint64_t keep);

  // Opens the pages, present and future, to more devices.
  void grant(Access access);

  // For sleep. While it is frozen, no page is added, moved or trimmed.
  void freeze(bool frozen);
  // Takes the memory of each page for which `may_go` gives true, in address order.
  void vacate(const std::function<bool(Range)> &may_go) noexcept;
  // Forgets the vacated pages that are idle, and gives the bytes of the rest.
  uint64_t bytes_to_restore();
  // Calls `filled` for each page once it is mapped. False if the device has no room.
  bool restore(Credit &credit, const std::function<void(Range)> &filled);

  // The bytes of the pages that a trim could release.
  uint64_t releasable_bytes();
  // Calls visit(range, block) in address order, the large ones first, until it gives false. A
  // spliced block comes once for each piece. Every lane is locked.
  template <class Visit>
  void each_block(Visit visit) const {
    for (const SizeClass size_class : {large_blocks, small_blocks}) {
      const Space *space = is_built() ? spaces_[size_class].get() : nullptr;
      for (Block *block = space ? space->find(space->range().begin) : nullptr; block;
           block = as_block(block->above)) {
        const Block &whole = block->is_piece ? *as_block(block->back) : *block;
        if (block->index != &space->holes && !visit(block->range(), whole))
          return;
      }
    }
  }
  // Visits the blocks that hold a held block's memory: itself, or if it is spliced its pieces.
  template <class Visit>
  void each_piece(const Block &block, Visit visit) const {
    if (block.size_class != spliced_blocks)
      return visit(block);
    for (Block *piece = splices_.of(block).pieces.front(); piece; piece = as_block(piece->link))
      visit(std::as_const(*piece));
  }

  // The block that holds an address. Unless every lane is locked, it may be wrong or null.
  [[nodiscard]] Block *find(uint64_t address) const;
  [[nodiscard]] bool covers(uint64_t address) const {
    return space_of(address) != nullptr || splices_.covers(address);
  }

  // Rises whenever a free completes.
  [[nodiscard]] uint64_t progress() const { return progress_; }
  [[nodiscard]] uint64_t pages_moved() const { return pages_moved_; }

private:
  class Remap;
  struct Room {
    uint64_t bytes;
    uint64_t usable; // in whole granules
    gov_status refuser;
  };

  [[nodiscard]] const Space *space_of(uint64_t address) const;
  std::unique_ptr<Space> reserve(SizeClass size_class, uint64_t size);
  WindowSearch search_for(Lane &lane, const Shape &shape, bool with_holes) const {
    return {shape, lane.free[shape.size_class], idle_.free[shape.size_class],
            with_holes ? &spaces_[shape.size_class]->holes : nullptr, source_.granule()};
  }

  Searches searches_for(Lane &lane, const Shape &shape) const;

  // These hold the growth mutex.
  Room room_for(Growth growth);
  uint64_t page_size_for(const Space &space, uint64_t growth, uint64_t request) const;
  bool prefers_splicing(const Shape &shape, uint64_t growth);
  bool prefers_moving(const Shape &shape, uint64_t growth);
  bool is_splice_best(const Shape &shape, uint64_t growth, uint64_t room);
  std::optional<SplicePlan> plan_splice(Lane &lane, const Shape &shape, uint64_t room,
                                        Resort resort);
  Splice *add_splice(const SplicePlan &plan);
  bool add_pages(const Shape &shape, uint64_t bytes, uint64_t room);
  void note_moves(uint64_t pages);
  uint64_t release_idle(uint64_t wanted);
  template <class Visit>
  void each_page(Visit visit);
  // These hold the lane's lock.
  Block *choose(const FreeIndex &index, const Shape &shape) const {
    Block *block = shape.fit_in(index);
    return block && shape.size_class == large_blocks ? choose_large(index, shape, block) : block;
  }
  Block *take_from(Lane &lane, Block *free, const Shape &shape) {
    lane.spares.reserve(2);
    lane.note_reuse(*free, shape.size);
    return spaces_[shape.size_class]->carve(free, shape.at(free->start), lane.spares);
  }
  Block *choose_large(const FreeIndex &index, const Shape &shape, Block *best_fit) const;
  void put_own(Lane &lane, Block *block, Epoch stamp) {
    if (block->size_class == spliced_blocks) [[unlikely]]
      put_pieces(lane, *block, stamp);
    else
      spaces_[block->size_class]->put(lane.free[block->size_class], block, stamp, lane.spares);
  }
  void give_large(Lane &lane, Block *block, Epoch stamp);
  [[nodiscard]] bool may_adopt(const Block &neighbour, const Block &freed) const;
  void adopt_beside(Lane &lane, const Block &block);
  void put_pieces(Lane &lane, const Block &block, Epoch stamp);
  void put_piece(Lane &lane, Block *piece, Epoch stamp);

  // These hold the lane's lock and the idle lane's.
  Block *take_locked(Lane &lane, const Shape &shape);
  Block *take_idle(Lane &lane, const Shape &shape);
  Block *take_across(Lane &lane, Block *first, Range range);
  Block *take_window(Lane &lane, const WindowSearch &search, Range range);
  Block *take_splice(Lane &lane, Splice &splice, const Shape &shape);
  void put_idle(Block *block) { put_own(idle_, block, 0); }

  Spaces spaces_;
  std::atomic<bool> built_{false};
  PageSource &source_;
  Account &account_;
  Lanes &lanes_;
  Lane &idle_;
  bool pinned_;
  Splices splices_;

  alignas(cache_line) std::mutex growth_mutex_; // held over driver calls; never by the warm path
  std::vector<Page> pages_in_hand_;
  Access access_;
  MovePolicy move_policy_;
  bool frozen_ = false;
  Peekable<uint64_t> progress_; // under the idle lane's lock
  std::atomic<uint64_t> pages_moved_{0};
};

} // namespace gov
