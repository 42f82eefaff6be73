"""What the programs share: a repeatable start, and a digest of their numbers."""

import hashlib
import os
import sys
from typing import Any

MIB, GIB = 1 << 20, 1 << 30


def make_repeatable() -> None:
    """Seeds PyTorch, and has it choose only kernels that give the same bits in every run."""
    import torch

    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    torch.manual_seed(0)


def bits(value: Any) -> bytes:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        assert value.isfinite().all(), "equal results prove nothing unless they are finite"
        value = (value.double() if value.is_floating_point() else value).numpy()
    return value.tobytes() if hasattr(value, "tobytes") else repr(value).encode()


def print_digest(*values: Any) -> None:
    """Takes tensors, arrays and plain values. One write keeps the lines of two ranks apart."""
    digest = hashlib.sha256(b"".join(map(bits, values)))
    sys.stdout.write(f"\ndigest {digest.hexdigest()}\n")
    sys.stdout.flush()
