"""Every tensor starts at a multiple of 512 bytes, and no two overlap."""

import torch
from results import MIB, print_digest

sizes = [1, 3, 255, 256, 257, 511, 513, 4097, MIB - 1, MIB + 1, 21 * MIB + 7] * 3
tensors = []
for stream in torch.cuda.current_stream(), torch.cuda.Stream():
    with torch.cuda.stream(stream):
        for size in sizes:
            torch.empty(size + 100, dtype=torch.uint8, device="cuda")
            tensors.append(torch.full((size,), len(tensors), dtype=torch.uint8, device="cuda"))
torch.cuda.synchronize()

assert {tensor.data_ptr() % 512 for tensor in tensors} == {0}
assert all(tensor.eq(number).all() for number, tensor in enumerate(tensors))
assert torch.empty(0, device="cuda").data_ptr() == 0
print_digest(*(tensor[-1] for tensor in tensors))
