"""PyTorch and CuPy work on each other's arrays, and on one stream, in one process."""

import cupy
import torch
from results import MIB, print_digest

tensor = torch.arange(MIB, device="cuda")
as_array = cupy.from_dlpack(tensor)
assert as_array.data.ptr == tensor.data_ptr()
as_tensor = torch.from_dlpack(as_array + as_array)
del as_array

side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side), cupy.cuda.Stream.from_external(side):
    total = as_tensor
    for _ in range(50):
        array = cupy.from_dlpack(total + 1)
        total = torch.from_dlpack(array + cupy.from_dlpack(tensor))
side.synchronize()
assert torch.equal(total, tensor * 52 + 50)

# PyTorch's statistics count its own tensors only.
before = torch.cuda.memory_allocated()
large = cupy.zeros(64 * MIB, dtype=cupy.uint8)
assert torch.cuda.memory_allocated() == before
print_digest(total, large[-8:].get())
