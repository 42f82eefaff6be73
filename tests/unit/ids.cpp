// A buffer's id stays unique when a record's generations run out, which no run is long enough for.
#include "heap/block_records.hpp"

#include <set>

#include <csetjmp>
#include <cstdarg>
extern "C" {
#include <cmocka.h>
}

namespace {

using namespace gov;

void ids_stay_unique_and_lead_back_after_the_generations_wrap(void ** /*state*/) {
  constexpr uint64_t last_generation = ~uint64_t{0} << 28;
  BlockRecords pool;
  const BlockRecords other;
  const std::array blocks{pool.take(), pool.take()};
  std::set<uint64_t> ids{0};
  for (int wrap = 0; wrap < 3; ++wrap) {
    for (Block *block : blocks) {
      const uint64_t id = BlockRecords::next_id(*block);
      assert_true(ids.insert(id).second);
      assert_ptr_equal(pool.locate(id), block);
      assert_null(other.locate(id));
      block->id.close(id | last_generation);
    }
  }
}

} // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(ids_stay_unique_and_lead_back_after_the_generations_wrap)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
