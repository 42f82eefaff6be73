"""Prints the live bytes that empty_cache leaves of a parked free, after a capture has failed."""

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

before, foreign = pool.stats().live_bytes, gov.Stream(pool)
with torch.cuda.stream(torch.cuda.ExternalStream(foreign.native)):
    torch.empty(1 << 20, device="cuda")
assert pool.stats().live_bytes > before
torch.cuda.empty_cache()
print(pool.stats().live_bytes - before)
