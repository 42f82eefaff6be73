"""Computes on a stream of a green context, which has only some of the GPU's multiprocessors."""

import torch
from results import print_digest

shared = torch.arange(1024.0, device="cuda")
torch.cuda.synchronize()
green = torch.cuda.GreenContext.create(8, 0)
stream = green.Stream()
with torch.cuda.stream(stream):
    doubled = shared * 2 + torch.ones(1024).pin_memory().to("cuda", non_blocking=True)
    shared.record_stream(stream)
    del shared
stream.synchronize()
assert doubled[-1] == 2047
print_digest(doubled)
