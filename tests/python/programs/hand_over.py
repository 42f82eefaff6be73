"""Trains GPT-2 a little; then PyTorch and CuPy each take and free 70% of GOV_CONFIG's limit."""

import cupy
import models
import torch

import gov

gov.torch.install()
gov.cupy.install()
pool = gov.Provider.get_global()
limit = pool.stats().limit_bytes
share = limit * 7 // 10

training = models.Training("cuda", batch=4, steps=4)
training.run_pass()
del training

tensor = torch.full((share,), 1, dtype=torch.uint8, device="cuda")
assert tensor[-1].item() == 1
try:
    cupy.empty(share, dtype=cupy.uint8)
except cupy.cuda.memory.OutOfMemoryError as error:
    print(f"While PyTorch has its share: {error}")
else:
    raise AssertionError("the two do not share one limit")
del tensor

array = cupy.zeros(share, dtype=cupy.uint8)
assert array[-1:].get().tolist() == [0]
del array

stats = pool.stats()
assert share <= stats.peak_committed_bytes <= limit, stats
assert stats.trace_rows_dropped == 0, stats
