// A buffer's id stays unique when a record's generations run out, which no run is long enough for.
#include "heap/block_records.hpp"
#include "unit.hpp"

#include <set>

namespace {

using namespace gov;

TEST(ids_stay_unique_and_lead_back_after_the_generations_wrap) {
  constexpr uint64_t last_generation = ~uint64_t{0} << 28;
  BlockRecords pool;
  const BlockRecords other;
  const std::array blocks{pool.take(), pool.take()};
  std::set<uint64_t> ids{0};
  for (int wrap = 0; wrap < 3; ++wrap) {
    for (Block *block : blocks) {
      const uint64_t id = BlockRecords::next_id(*block);
      CHECK(ids.insert(id).second);
      CHECK(pool.locate(id) == block);
      CHECK(!other.locate(id));
      block->id.close(id | last_generation);
    }
  }
}

} // namespace
