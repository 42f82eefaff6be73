"""Reads and resets the statistics through torch.accelerator, which names no kind of device."""

import torch
from results import MIB, print_digest

accelerator = torch.accelerator
device = accelerator.current_accelerator()

kept = torch.ones(16 * MIB, device=device)
torch.ones(8 * MIB, device=device)
figures = accelerator.memory_allocated(), accelerator.max_memory_allocated()
assert figures == (64 * MIB, 96 * MIB), figures
assert accelerator.memory_reserved() == torch.cuda.memory_reserved() >= 64 * MIB
assert accelerator.max_memory_reserved() >= 96 * MIB
assert accelerator.memory_stats()["allocation.all.allocated"] == 2

accelerator.reset_peak_memory_stats()
assert accelerator.max_memory_allocated() == torch.cuda.max_memory_allocated() == 64 * MIB
accelerator.reset_accumulated_memory_stats()
assert accelerator.memory_stats()["allocation.all.allocated"] == 0

del kept
accelerator.empty_cache()
assert accelerator.memory_allocated() == accelerator.memory_reserved() == 0
print_digest(figures, list(accelerator.memory_stats()))
