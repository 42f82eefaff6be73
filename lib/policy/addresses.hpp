// The tuning of how much address space the arena reserves. These are constants and pure functions.
//
// On most machines addresses cost nothing, and one large reservation places blocks best. But some
// drivers have only 16 to 64 GiB of them, and `ulimit -v` makes gov share a few with its host.
#pragma once

#include "base/bytes.hpp"

#include <algorithm>
#include <bit>

namespace gov::policy {

// The most addresses that a provider reserves at once. Moving pages leaves holes, so it is more
// than the device has memory. The second bound keeps every block within the free index's sizes.
constexpr uint64_t largest_reservation(uint64_t device_bytes) {
  return 2 * std::min(std::bit_ceil(device_bytes), uint64_t{1} << 42);
}

// The host device claims at least this capacity. Untouched pages cost nothing, so a small machine
// can still replay a large GPU's workload.
constexpr uint64_t least_host_device_bytes = 128 * GiB;

// Addresses count as plentiful if this many could be reserved.
constexpr uint64_t plentiful_addresses(uint64_t device_bytes) {
  return 4 * largest_reservation(device_bytes);
}

// With plenty of addresses, a reservation is this many times the limit. Splices get the most,
// because hundreds of them map the same pages.
constexpr uint64_t small_blocks_per_limit = 2;
constexpr uint64_t large_blocks_per_limit = 4;
constexpr uint64_t splices_per_limit = 64;

constexpr uint64_t generous_reservation(uint64_t per_limit, uint64_t limit, uint64_t device_bytes) {
  const uint64_t most = largest_reservation(device_bytes) / large_blocks_per_limit *
                        std::min(per_limit, large_blocks_per_limit);
  return limit == 0 || limit >= most ? most : std::min(most, std::bit_ceil(limit) * per_limit);
}

// With few addresses, reservations start small and grow by a quarter of what there already is. That
// wastes little, and a few dozen of them still reach the size of any device.
constexpr uint64_t modest_reservation(uint64_t reserved, uint64_t limit) {
  return std::max(reserved / 4, limit == 0 ? 512 * MiB : std::min(limit / 8, 512 * MiB));
}

// What must still be free after a modest reservation of `size`, for the host's own heap and
// threads.
constexpr uint64_t addresses_left_to_host(uint64_t size) { return std::min(size, 256 * MiB); }

} // namespace gov::policy
