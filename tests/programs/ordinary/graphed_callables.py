"""Trains two modules that make_graphed_callables has captured, beside their eager twins."""

import copy

import torch
from results import make_repeatable, print_digest
from torch import nn


def train(modules: tuple[nn.Module, ...]) -> torch.Tensor:
    model = nn.Sequential(*modules)
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.1), []
    for batch in batches:
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        torch.cuda.empty_cache()
    return torch.tensor(losses)


make_repeatable()
batches = torch.randn(6, 128, 256, device="cuda")
eager = tuple(nn.Sequential(nn.Linear(256, 256), nn.GELU()).cuda() for _ in range(2))
samples = (batches[0].clone(),), (batches[0].clone().requires_grad_(),)
graphed = torch.cuda.make_graphed_callables(copy.deepcopy(eager), samples)

losses = train(graphed)
torch.testing.assert_close(losses, train(eager))
print_digest(losses, *graphed[0].parameters())
