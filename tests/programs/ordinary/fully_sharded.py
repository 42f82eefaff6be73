"""Trains with FSDP2 on one rank, beside an unsharded twin."""

import copy
from pathlib import Path

import torch
import torch.distributed as distributed
from results import make_repeatable, print_digest
from torch import nn
from torch.distributed.fsdp import fully_shard


def train(model: nn.Module) -> torch.Tensor:
    optimizer, losses = torch.optim.AdamW(model.parameters(), lr=1e-3), []
    for batch in batches:
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


make_repeatable()
torch.cuda.set_device(0)
store = Path("store").resolve().as_uri()
distributed.init_process_group("nccl", init_method=store, rank=0, world_size=1)
batches = torch.randn(5, 32, 256, device="cuda")
whole = nn.Sequential(*(nn.Sequential(nn.Linear(256, 256), nn.GELU()) for _ in range(4))).cuda()
sharded = copy.deepcopy(whole)
for part in *sharded, sharded:
    fully_shard(part)

losses = train(sharded)
torch.testing.assert_close(losses, train(whole), rtol=1e-3, atol=1e-6)
print_digest(losses, *(each.to_local() for each in sharded.parameters()))
distributed.destroy_process_group()
