"""Captures a graph for each of eight batch sizes into one pool, and prints the bytes held."""

import torch
from results import MIB, print_digest

torch.manual_seed(0)
source = torch.randn(16, MIB, device="cuda")


def work(rows: int) -> torch.Tensor:
    return (source[:rows].sin() * 2).cos().view(rows, 1024, 1024).amax(dim=2)


work(16)
torch.cuda.empty_cache()
before, pool = torch.cuda.memory_reserved(), torch.cuda.graph_pool_handle()
graphs, outputs, held = {}, {}, []
for rows in range(16, 8, -1):
    graphs[rows] = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graphs[rows], pool=pool):
        outputs[rows] = work(rows)
    held.append(torch.cuda.memory_reserved() - before)
assert source.nbytes <= held[0] <= held[-1] < 2 * held[0], held
print("held", held[-1])

results = []
for rows in [*graphs, *reversed(graphs)]:
    source.add_(0.25)
    torch.cuda.empty_cache()
    bystanders = [torch.full((4 * MIB,), 3.0, device="cuda") for _ in range(8)]
    graphs[rows].replay()
    results.append(outputs[rows].cpu())
    assert torch.equal(results[-1], work(rows).cpu())
    assert all(each.eq(3).all() for each in bystanders)

# The pool outlives the graph that it began with.
del graphs[16], outputs[16]
torch.cuda.empty_cache()
graphs[9].replay()
assert torch.equal(outputs[9], work(9))
print_digest(*results)
