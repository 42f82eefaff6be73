"""Feeds the GPU from a DataLoader's pinned batches, with copies that do not block."""

import torch
from results import MIB, print_digest
from torch.utils.data import DataLoader, TensorDataset

BUSY_CYCLES = 200_000_000  # about a tenth of a second

torch.manual_seed(0)
data = torch.randint(1000, (500, 3000))
total = torch.zeros(3000, dtype=torch.int64, device="cuda")
loader = DataLoader(TensorDataset(data), batch_size=48, num_workers=2, pin_memory=True)
for _ in range(2):
    for (batch,) in loader:
        assert batch.is_pinned()
        total += batch.to("cuda", non_blocking=True).sum(dim=0)
back = total.to("cpu", non_blocking=True)
torch.cuda.synchronize()
assert back.is_pinned() and back[5:].is_pinned() and not data.is_pinned()
assert torch.equal(back, 2 * data.sum(dim=0))

# A source that is dropped while its copy waits must not be handed out again. The second round has
# cached memory, so nothing in it waits for the GPU.
for stream in [torch.cuda.current_stream()] * 2 + [torch.cuda.Stream()] * 2:
    with torch.cuda.stream(stream):
        source = torch.ones(MIB + 5, pin_memory=True)
        torch.cuda._sleep(BUSY_CYCLES)
        copy = source[5:].to("cuda", non_blocking=True)
        del source
        later = [torch.zeros(MIB + 5, pin_memory=True) for _ in range(4)]
        assert copy.eq(1).all()
        del later

assert torch.cuda.host_memory_stats()["allocated_bytes.peak"] >= 20 * MIB
print_digest(back, copy[-8:])
