"""A rank of torchrun that trains with DistributedDataParallel. Gloo lets two share one GPU."""

import torch
import torch.distributed as distributed
from results import make_repeatable, print_digest
from torch import nn

make_repeatable()
distributed.init_process_group("gloo")
rank = distributed.get_rank()
layers = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 8)).cuda()
model = nn.parallel.DistributedDataParallel(layers)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

torch.manual_seed(rank + 1)
batch, losses = torch.randn(64, 256, device="cuda"), []
for _ in range(5):
    optimizer.zero_grad()
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
assert losses[-1] < losses[0], losses

weights = nn.utils.parameters_to_vector(model.parameters()).detach()
summed = weights.clone()
distributed.all_reduce(summed)
assert torch.equal(summed, 2 * weights), "the ranks have drifted apart"
assert torch.cuda.max_memory_allocated() >= 2 * weights.nbytes
print_digest(rank, losses, weights)
distributed.barrier()
distributed.destroy_process_group()
