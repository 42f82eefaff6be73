"""Goes on after a capture that Python gives up, and after one that CUDA refuses."""

import contextlib

import torch
from results import MIB, print_digest

source = torch.arange(MIB, device="cuda")
expected = source * 2 + 1

with contextlib.suppress(KeyError), torch.cuda.graph(torch.cuda.CUDAGraph()):
    source * 2
    raise KeyError
with torch.cuda.graph(good := torch.cuda.CUDAGraph()):
    output = source * 2 + 1
good.replay()
assert torch.equal(output, expected)

try:
    with torch.cuda.graph(broken := torch.cuda.CUDAGraph()):
        (source * 2)[0].item()  # a wait, which a capture cannot have
except RuntimeError:
    torch.cuda.set_stream(torch.cuda.default_stream())  # the failure skipped this
else:
    raise AssertionError("the capture did not fail")

before = torch.cuda.memory_reserved()
for step in range(40):
    assert torch.full((16 * MIB,), step, device="cuda")[-1].item() == step
assert torch.cuda.memory_reserved() - before <= 512 * MIB, "freed memory is no longer reused"
assert torch.equal(source * 2 + 1, expected)
print_digest(output)
