// The policy on how many addresses to reserve.
#include "policy/addresses.hpp"
#include "range/free_index.hpp"
#include "unit.hpp"

namespace gov::policy {
namespace {

TEST(the_largest_reservation_is_more_than_the_device_and_fits_the_free_index) {
  EQUAL(largest_reservation(80 * GiB), 256 * GiB);
  CHECK(largest_reservation(max_bytes) < FreeIndex::size_bound);
}

TEST(addresses_are_plentiful_only_if_every_size_class_could_have_the_most) {
  CHECK(plentiful_addresses(80 * GiB) > 3 * largest_reservation(80 * GiB));
}

TEST(a_generous_reservation_follows_the_limit_up_to_the_largest) {
  constexpr uint64_t device = 80 * GiB;
  EQUAL(generous_reservation(small_blocks_per_limit, 60 * MiB, device), 128 * MiB);
  EQUAL(generous_reservation(large_blocks_per_limit, 60 * MiB, device), 256 * MiB);
  EQUAL(generous_reservation(splices_per_limit, 60 * MiB, device), 4 * GiB);
  for (const uint64_t limit : {uint64_t{0}, device, UINT64_MAX}) {
    EQUAL(generous_reservation(small_blocks_per_limit, limit, device), 128 * GiB);
    EQUAL(generous_reservation(large_blocks_per_limit, limit, device), 256 * GiB);
    EQUAL(generous_reservation(splices_per_limit, limit, device), 256 * GiB);
  }
}

TEST(modest_reservations_start_small_and_a_few_dozen_reach_any_device) {
  EQUAL(modest_reservation(0, 64 * MiB), 8 * MiB);
  EQUAL(modest_reservation(0, 80 * GiB), 512 * MiB);
  EQUAL(modest_reservation(0, 0), 512 * MiB);
  uint64_t reserved = 0;
  for (int count = 0; count < 36; ++count)
    reserved += modest_reservation(reserved, 0);
  CHECK(reserved > 1024 * GiB);
}

TEST(the_host_keeps_as_many_addresses_as_gov_takes_up_to_a_bound) {
  EQUAL(addresses_left_to_host(8 * MiB), 8 * MiB);
  EQUAL(addresses_left_to_host(8 * GiB), 256 * MiB);
}

} // namespace
} // namespace gov::policy
