"""Trains with accelerate in mixed precision, and lets it search for a batch size that fits."""

import torch
from accelerate import Accelerator
from accelerate.utils import find_executable_batch_size
from results import GIB, MIB, make_repeatable, print_digest
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

make_repeatable()
accelerator = Accelerator(mixed_precision="bf16", gradient_accumulation_steps=2)
assert accelerator.device.type == "cuda"
inputs = torch.randn(256, 64)
model = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 1))
model, optimizer, loader = accelerator.prepare(
    model,
    torch.optim.AdamW(model.parameters(), lr=1e-2),
    DataLoader(TensorDataset(inputs, inputs[:, :1]), batch_size=32, pin_memory=True),
)

losses = []
for _ in range(4):
    for batch, targets in loader:
        with accelerator.accumulate(model):
            loss = nn.functional.mse_loss(model(batch), targets)
            accelerator.backward(loss)
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())
assert sum(losses[-8:]) < sum(losses[:8]), losses


@find_executable_batch_size(starting_batch_size=8)
def largest_batch(batch_size: int) -> int:
    return len(torch.ones(batch_size, 300 * MIB, dtype=torch.uint8, device="cuda"))


torch.cuda.set_per_process_memory_fraction(1.1 * GIB / torch.cuda.mem_get_info()[1])
found = largest_batch()
assert found in (2, 3), found  # older releases halve the size, and newer ones take smaller steps
print_digest(losses, found, *model.parameters())
