"""Pins a little more than a power of two, and writes what that cost to figures.json."""

import json
import resource
from pathlib import Path

import torch

SIZE = 260 << 20


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


torch.ones(8, dtype=torch.uint8, pin_memory=True).cuda()
before = resident_bytes()
pinned = torch.ones(SIZE, dtype=torch.uint8, pin_memory=True)
figures = {
    "asked": SIZE,
    "resident": resident_bytes() - before,
    "counted": torch.cuda.host_memory_stats()["allocated_bytes.current"],
}
assert pinned.is_pinned()
assert pinned.to("cuda", non_blocking=True)[-1].item() == 1
Path("figures.json").write_text(json.dumps(figures))
