"""Trains a model under torch.compile, beside its eager twin."""

import copy

import torch
from results import make_repeatable, print_digest
from torch import nn


def train(model: nn.Module) -> torch.Tensor:
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.1), []
    for batch in batches:
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


make_repeatable()
batches = torch.randn(5, 64, 128, device="cuda")
eager = nn.Sequential(nn.Linear(128, 256), nn.GELU(), nn.Linear(256, 16)).cuda()
compiled = torch.compile(copy.deepcopy(eager), fullgraph=True)
losses = train(compiled)
torch.testing.assert_close(losses, train(eager), rtol=1e-3, atol=1e-5)
print_digest(losses, *compiled.parameters())
