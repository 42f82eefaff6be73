"""Catches torch.OutOfMemoryError, hears of it through an observer, and goes on."""

from collections.abc import Callable

import torch
from results import GIB, MIB, print_digest

heard = []


def observe(device: int, size: int, allowed: int, free: int) -> None:
    # Taking a snapshot is what observers are for, so the allocator must not be locked.
    heard.append((device, size, bool(torch.cuda.memory._snapshot()["segments"])))


def runs_out(work: Callable[[], object]) -> bool:
    try:
        work()
    except torch.OutOfMemoryError as error:
        assert str(error).startswith("CUDA out of memory."), error
        return True
    return False


weights = torch.ones(150 * MIB, device="cuda", requires_grad=True)
torch._C._cuda_attach_out_of_memory_observer(observe)
torch.cuda.set_per_process_memory_fraction(GIB / torch.cuda.mem_get_info()[1])

assert runs_out(lambda: torch.empty(2 * GIB, dtype=torch.uint8, device="cuda"))
assert heard == [(0, 2 * GIB, True)], heard
# The gradient is allocated on autograd's own thread.
assert runs_out(lambda: weights[:1].sum().backward())
assert heard[1:] == [(0, 600 * MIB, True)], heard
assert torch.cuda.memory_stats()["num_ooms"] == 2

torch.cuda.set_per_process_memory_fraction(1.0)
assert runs_out(lambda: torch.empty(1 << 50, dtype=torch.uint8, device="cuda"))
weights[:1].sum().backward()
assert weights.grad.sum().item() == 1
print_digest(heard, weights.grad[:8])
