"""Has a forked child read a tensor that its parent pinned, as a DataLoader's workers may."""

import os

import torch
from results import MIB, print_digest

data = torch.arange(MIB).pin_memory()
values = data.numpy()
if (child := os.fork()) == 0:
    os._exit(0 if values[-1] == MIB - 1 else 1)
is_readable = os.waitpid(child, 0)[1] == 0
print("the child can read it:", is_readable)

assert torch.equal(data.to("cuda", non_blocking=True), torch.arange(MIB, device="cuda"))
print_digest(is_readable)
