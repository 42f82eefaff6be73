"""Asks how much of the GPU is free, as a server does before it sizes its cache.

Other programs may share the GPU, so only bounds can be checked.
"""

import torch
from results import MIB, print_digest

weights = torch.ones(128 * MIB, device="cuda")
answers = [
    torch.cuda.mem_get_info(),
    torch.cuda.mem_get_info("cuda:0"),
    torch.accelerator.get_memory_info(),
]
for free, total in answers:
    assert 0 < free <= total - weights.nbytes, answers
    assert total == answers[0][1], answers
    assert abs(total / torch.cuda.get_device_properties(0).total_memory - 1) < 0.02, answers

cache = torch.ones(min(answers[0][0] // 2, 512 * MIB), dtype=torch.uint8, device="cuda")
assert cache[-1].item() == 1
print_digest(answers[0][1])
