"""Takes a capture off its pool for a while, as inference servers do around symmetric memory."""

import torch
from results import MIB, print_digest

source = torch.arange(MIB, device="cuda")
pool, other = torch.cuda.graph_pool_handle(), torch.cuda.MemPool()
device = torch.cuda.current_device()
with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), pool=pool):
    doubled = source * 2
    with torch.cuda.use_mem_pool(other):
        torch._C._cuda_endAllocateToPool(device, pool)
        middle = doubled + 1
    del doubled
    middle.mul_(3)
    torch._C._cuda_beginAllocateCurrentThreadToPool(device, pool)
    output = middle + source
torch._C._cuda_releasePool(device, pool)

for _ in range(3):
    source += 1
    bystanders = [torch.full_like(source, 7) for _ in range(4)]
    graph.replay()
    assert torch.equal(output, source * 7 + 3)
    assert all(each.eq(7).all() for each in bystanders)

del graph  # before the pool that it uses
print_digest(output)
