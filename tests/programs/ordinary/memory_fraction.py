"""Keeps to a fraction of the GPU, reuses cached memory within it, and then lifts it."""

import torch
from results import GIB, MIB, print_digest


def allocate(size: int) -> torch.Tensor:
    return torch.ones(size, dtype=torch.uint8, device="cuda")


total = torch.cuda.mem_get_info()[1]
assert torch.cuda.get_per_process_memory_fraction() == 1
torch.cuda.set_per_process_memory_fraction(GIB / total)
assert abs(torch.cuda.get_per_process_memory_fraction() * total - GIB) < MIB
assert torch.cuda.mem_get_info()[1] == total

blocks = []
try:
    while len(blocks) < 20:
        blocks.append(allocate(100 * MIB))
except torch.OutOfMemoryError:
    pass
fitted = len(blocks)
assert fitted == 10, fitted

blocks.clear()
whole = allocate(900 * MIB)
assert torch.cuda.max_memory_reserved() <= GIB

torch.cuda.set_per_process_memory_fraction(1.0)
more = allocate(GIB)
assert whole[-1].item() == more[-1].item() == 1
print_digest(fitted, more[-8:])
