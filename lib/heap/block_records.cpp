// The process's slabs of block records. A mutex of its own guards those that no provider has.
#include "heap/block_records.hpp"

#include <sys/mman.h>

#include <span>

namespace gov {

static_assert(sizeof(Block) <= 112, "a block's bookkeeping should stay within 128 bytes");

std::array<BlockRecords::Slab *, BlockRecords::most_slabs> BlockRecords::directory;

// The process's slabs that no provider has.
struct BlockRecords::Stock {
  Mutex mutex{Rank::slabs};
  Slab *unused = nullptr;
  uint64_t numbers = 0;
  std::span<std::byte> chunk;

  // With very many blocks, finding a record's page costs more than reading it. So once there are
  // enough slabs to fill a huge page, further ones come from huge pages.
  Slab *make_slab() {
    constexpr size_t huge_page = 2 * MiB;
    if (numbers < huge_page / sizeof(Slab))
      return new Slab;
    if (chunk.size() < sizeof(Slab)) {
      chunk = {new (std::align_val_t{huge_page}) std::byte[huge_page], huge_page};
      madvise(chunk.data(), huge_page, MADV_HUGEPAGE);
    }
    return new (std::exchange(chunk, chunk.subspan(sizeof(Slab))).data()) Slab;
  }

  bool number(Slab &slab) {
    if (numbers == most_slabs)
      return false;
    slab.newest_number = numbers++;
    std::atomic_ref(directory[slab.newest_number]).store(&slab, std::memory_order_release);
    return true;
  }
};

BlockRecords::~BlockRecords() {
  if (!slabs_)
    return;
  auto &stock = immortal<Stock>();
  const std::scoped_lock lock(stock.mutex);
  while (Slab *slab = slabs_) {
    slabs_ = slab->link;
    slab->records = nullptr;
    slab->link = std::exchange(stock.unused, slab);
  }
}

void BlockRecords::add_slab() {
  auto &stock = immortal<Stock>();
  const std::scoped_lock lock(stock.mutex);
  Slab *slab = stock.unused;
  if (slab) {
    stock.unused = slab->link;
  } else {
    if (stock.numbers == most_slabs)
      fail(GOV_ERROR_OUT_OF_HOST_MEMORY, "the process has reached gov's limit of 2^28 blocks");
    slab = stock.make_slab();
    stock.number(*slab);
    for (uint64_t place = 0; place < slab_blocks; ++place)
      slab->blocks[place].id.close(slab->newest_number * slab_blocks + place);
  }
  slab->records = this;
  slab->link = std::exchange(slabs_, slab);
  for (Block &block : slab->blocks) {
    block.index = nullptr;
    block.splice = nullptr;
    block.link = std::exchange(spare_, &block);
  }
}

// A busy record can use up its generations within hours. Its slab then gets a further number, which
// gives every record in it a fresh run of ids.
uint64_t BlockRecords::renumber(uint64_t last_id) {
  auto &stock = immortal<Stock>();
  const std::scoped_lock lock(stock.mutex);
  Slab &slab = *slab_of(last_id);
  if (last_id % one_generation / slab_blocks == slab.newest_number)
    stock.number(slab);
  return one_generation + slab.newest_number * slab_blocks + last_id % slab_blocks;
}

Block *BlockRecords::pop() {
  if (!spare_)
    add_slab();
  return as_block(std::exchange(spare_, spare_->link));
}

Block *BlockRecords::take() {
  const std::scoped_lock lock(lock_);
  return pop();
}

void BlockRecords::give(Block *block) {
  const std::scoped_lock lock(lock_);
  push(block);
}

void SpareRecords::restock() {
  const std::scoped_lock lock(records_.lock_);
  while (count_ < policy::record_batch)
    give(records_.pop());
}

void SpareRecords::unstock() {
  const std::scoped_lock lock(records_.lock_);
  while (count_ > policy::most_spare_records - policy::record_batch)
    records_.push(take());
}

} // namespace gov
