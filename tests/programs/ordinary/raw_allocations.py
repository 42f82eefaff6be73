"""Takes raw memory with caching_allocator_alloc, as a library that has its own kernels does."""

from types import SimpleNamespace

import torch
from results import MIB, print_digest

sums = []
for stream in torch.cuda.current_stream(), torch.cuda.Stream():
    for size in 512, 32 * MIB:
        address = torch.cuda.caching_allocator_alloc(size, stream=stream)
        assert address % 512 == 0
        assert torch.cuda.memory_allocated() == size
        layout = {"shape": (size // 8,), "typestr": "<i8", "data": (address, False), "version": 2}
        with torch.cuda.stream(stream):
            view = torch.as_tensor(SimpleNamespace(__cuda_array_interface__=layout), device="cuda")
            assert view.data_ptr() == address
            sums.append(view.fill_(8).sum().item())
        assert sums[-1] == size
        del view
        torch.cuda.caching_allocator_delete(address)
        assert torch.cuda.memory_allocated() == 0

assert torch.cuda.caching_allocator_alloc(0) == 0
torch.cuda.caching_allocator_delete(0)
try:
    torch.cuda.caching_allocator_delete(address)
except RuntimeError:
    print_digest(sums)
else:
    raise AssertionError("a second free was accepted")
