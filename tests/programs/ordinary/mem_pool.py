"""Sends one thread's tensors to a MemPool, which keeps their memory until it is dropped."""

from concurrent.futures import ThreadPoolExecutor

import torch
from results import MIB, print_digest


def allocate(value: int) -> torch.Tensor:
    return torch.full((8 * MIB,), value, dtype=torch.int32, device="cuda")


def live_in(pool: torch.cuda.MemPool) -> set[int]:
    blocks = [block for segment in pool.snapshot() for block in segment["blocks"]]
    return {block["address"] for block in blocks if block["state"] == "active_allocated"}


outside = allocate(1)
pool = torch.cuda.MemPool()
assert pool.use_count() == 1
with torch.cuda.use_mem_pool(pool), ThreadPoolExecutor(1) as other_thread:
    assert pool.use_count() == 2
    inside = allocate(2)
    elsewhere = other_thread.submit(allocate, 3).result()
    for value in range(20):
        allocate(value)
assert pool.use_count() == 1
afterwards = allocate(4)
assert live_in(pool) == {inside.data_ptr()}, pool.snapshot()
assert all(segment["segment_pool_id"] == pool.id for segment in pool.snapshot())
ends = [each[-1].item() for each in (outside, inside, elsewhere, afterwards)]
assert ends == [1, 2, 3, 4], ends

del inside, outside, elsewhere, afterwards
torch.cuda.empty_cache()
assert live_in(pool) == set()
assert 64 * MIB <= torch.cuda.memory_reserved() < 128 * MIB, torch.cuda.memory_reserved()

del pool
torch.cuda.empty_cache()
assert torch.cuda.memory_reserved() == 0
print_digest(ends)
