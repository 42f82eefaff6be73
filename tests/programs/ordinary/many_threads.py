"""Eight threads compute on a stream each. The main one reads statistics and frees their results."""

import random
from concurrent.futures import ThreadPoolExecutor, wait

import torch
from results import MIB, print_digest


def work(number: int) -> list[torch.Tensor]:
    sizes, kept = random.Random(number), []
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        for step in range(200):
            size = sizes.choice([7, 1000, 70_000, MIB]) + sizes.randrange(1000)
            leaf = torch.full((size,), float(number), device="cuda", requires_grad=True)
            (leaf * leaf).sum().backward()
            if step % 10 == 0:
                kept.append(leaf.grad)
    stream.synchronize()
    return kept


torch.cuda.init()
with ThreadPoolExecutor(8) as threads:
    futures = [threads.submit(work, number) for number in range(8)]
    while wait(futures, timeout=0.1).not_done:
        assert torch.cuda.memory_allocated() >= 0
        torch.cuda.empty_cache()

sizes = []
for number, future in enumerate(futures):
    assert all(each.eq(2 * number).all() for each in future.result())
    sizes += [len(each) for each in future.result()]
    future.result().clear()
assert torch.cuda.memory_allocated() == 0
print_digest(sizes)
