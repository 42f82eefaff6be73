"""Reads torch.cuda's statistics, peaks and summary, and resets them."""

import torch
from results import MIB, print_digest

cuda = torch.cuda
COUNTS = "allocation", "active", "segment"
SIZES = "allocated_bytes", "active_bytes", "requested_bytes", "reserved_bytes"


def allocate(size: int) -> torch.Tensor:
    return torch.ones(size, dtype=torch.uint8, device="cuda")


assert cuda.memory_allocated() == 0
assert not cuda.is_initialized()

large, small = allocate(64 * MIB), allocate(1000)
allocate(32 * MIB)
stats = cuda.memory_stats()
assert cuda.memory_allocated() == 64 * MIB + 1024, stats
assert cuda.max_memory_allocated() == 96 * MIB + 1024, stats
assert cuda.max_memory_reserved() >= cuda.memory_reserved() >= cuda.memory_allocated(), stats
assert cuda.max_memory_reserved() >= cuda.max_memory_allocated(), stats
assert stats["requested_bytes.small_pool.current"] == 1000, stats
assert stats["allocated_bytes.large_pool.freed"] == 32 * MIB, stats
assert stats["allocation.all.allocated"] == 3, stats
assert stats["segment.all.current"] > 0, stats
for name in *COUNTS, *SIZES:
    pools = cuda.memory_stats_as_nested_dict()[name]
    for pool in pools.values():
        assert pool["peak"] >= pool["current"] == pool["allocated"] - pool["freed"], (name, pools)
    parts = pools["small_pool"]["current"] + pools["large_pool"]["current"]
    assert pools["all"]["current"] == parts, (name, pools)

summary = [line for line in cuda.memory_summary().splitlines() if "Allocated memory" in line]
assert "65537 KiB" in summary[0], summary

cuda.reset_peak_memory_stats()
assert cuda.max_memory_allocated() == cuda.memory_allocated() == 64 * MIB + 1024
assert cuda.max_memory_reserved() == cuda.memory_reserved()
allocate(32 * MIB)
assert cuda.max_memory_allocated() == 96 * MIB + 1024

cuda.reset_accumulated_memory_stats()
after = cuda.memory_stats()
assert after["allocation.all.allocated"] == after["allocated_bytes.all.freed"] == 0, after
assert after["allocation.all.current"] == 2, after

del large, small
cuda.empty_cache()
assert cuda.memory_allocated() == cuda.memory_reserved() == 0, cuda.memory_stats()
cuda.reset_peak_memory_stats()
assert cuda.max_memory_reserved() == 0

exact = "allocation.", "allocated_bytes.", "requested_bytes."
print_digest(list(stats), summary, [stats[key] for key in stats if key.startswith(exact)])
