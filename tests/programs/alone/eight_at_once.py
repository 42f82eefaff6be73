"""Starts eight processes together, each of which asks PyTorch for its statistics."""

import subprocess
import sys

CHILD = """
import torch
tensor = torch.ones(1024, device="cuda")
assert torch.cuda.memory_allocated() == 4096
"""

children = [subprocess.Popen([sys.executable, "-c", CHILD]) for _ in range(8)]
statuses = [child.wait() for child in children]
assert statuses == [0] * 8, statuses
