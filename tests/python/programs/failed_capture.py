"""Prints the bytes that empty_cache leaves pending on a foreign stream, after a failed capture."""

import torch

import gov

gov.torch.install()
pool = gov.Provider.get_global()
one = torch.ones(1, device="cuda")
try:
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        one.item()  # a wait, which breaks the capture
except RuntimeError:
    pass
else:
    raise AssertionError("the capture did not fail")

foreign = gov.Stream(pool)
with torch.cuda.stream(torch.cuda.ExternalStream(foreign.native)):
    torch.empty(1 << 20, device="cuda")
assert pool.stats().pending_bytes >= 4 << 20
torch.cuda.empty_cache()
print(pool.stats().pending_bytes)
