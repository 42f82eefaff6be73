"""Sizes itself from mem_get_info, runs out of memory, and writes what it saw to figures.json."""

import json
from pathlib import Path

import torch

MIB = 1 << 20


def allocate(size: int) -> torch.Tensor:
    return torch.ones(size, dtype=torch.uint8, device="cuda")


figures = {"at_first": torch.cuda.mem_get_info()}
weights = allocate(256 * MIB)
figures["cuda"] = torch.cuda.mem_get_info()
figures["accelerator"] = torch.accelerator.get_memory_info()
cache = allocate(min(figures["cuda"][0], 2048 * MIB) - 16 * MIB)
try:
    allocate(100 * MIB)
except torch.OutOfMemoryError as error:
    figures["error"] = str(error)
Path("figures.json").write_text(json.dumps(figures))
