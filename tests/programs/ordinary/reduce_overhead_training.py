"""Trains a model with a branch and changing batch sizes under mode="reduce-overhead".

Each new path starts from a checkpoint of the pool in which saved activations are live.
"""

import copy

import torch
from results import make_repeatable, print_digest
from torch import nn
from torch._inductor.cudagraph_trees import get_manager


class Branching(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(64, 2048)
        self.left, self.right = nn.Linear(2048, 32), nn.Linear(2048, 32)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        hidden = self.first(batch).tanh()
        if batch[0, 0] > 0:
            return self.left(hidden)
        return self.right(hidden)


def step(model: nn.Module, optimizer: torch.optim.Optimizer, batch: torch.Tensor) -> float:
    torch.compiler.cudagraph_mark_step_begin()
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.item()


def train(model: nn.Module) -> torch.Tensor:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    return torch.tensor([step(model, optimizer, batch) for batch in batches])


make_repeatable()
batches = []
for rows, sign in [(16, 1), (16, -1), (200, -1), (200, 1)] * 2:
    for _ in range(4):
        batches.append(torch.randn(rows, 64, device="cuda"))
        batches[-1][0, 0] = sign

eager = Branching().cuda()
compiled = torch.compile(copy.deepcopy(eager), mode="reduce-overhead", dynamic=True)
losses = train(compiled)
restored = get_manager(0, create_if_none_exists=False).debug_checkpointing_counter
assert restored > 0, "no checkpoint was restored"
torch.testing.assert_close(losses, train(eager), rtol=1e-3, atol=1e-5)
print_digest(restored, losses, *compiled.parameters())
