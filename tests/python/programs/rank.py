"""One rank of torchrun. NCCL refuses two ranks on one GPU, so there each has a group to itself."""

import json
import sys
from pathlib import Path

import torch
import torch.distributed as dist

import gov

MIB = 1 << 20

gov.torch.install()
dist.init_process_group("gloo")
rank, world, gpus = dist.get_rank(), dist.get_world_size(), torch.cuda.device_count()
torch.cuda.set_device(rank % gpus)
pool = gov.Provider.get_global(f"cuda:{rank % gpus}")

own = torch.ones((rank + 1) * MIB, device="cuda")
live = pool.tag_stats("torch").live_bytes

across = torch.full((MIB,), rank + 1.0, device="cuda")
dist.all_reduce(across)
assert across.eq(world * (world + 1) // 2).all().item()

members = [list(range(world))] if gpus >= world else [[each] for each in range(world)]
groups = [dist.new_group(ranks, backend="nccl") for ranks in members]
group = groups[rank % len(groups)]
size = group.size()
summed = torch.ones(MIB, device="cuda")
gathered, scattered = torch.zeros(size * MIB, device="cuda"), torch.zeros(MIB, device="cuda")
dist.all_reduce(summed, group=group, async_op=True).wait()
dist.all_gather_into_tensor(gathered, summed, group=group)
dist.reduce_scatter_tensor(scattered, gathered, group=group)
assert scattered.eq(size * size).all().item()

model = torch.nn.Linear(256, 256).cuda()
parallel = torch.nn.parallel.DistributedDataParallel(model, process_group=group)
parallel(torch.ones(8, 256, device="cuda")).sum().backward()
assert model.bias.grad.eq(8).all().item()

figures = {"live_mib": live / MIB, "nccl_ranks": size}
Path(sys.argv[1], f"{rank}.json").write_text(json.dumps(figures))
dist.barrier()
dist.destroy_process_group()
