"""Loads the back end, and covers the few things that PyTorch does without asking its allocator.

The caller lets one thread in at a time.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from . import _native, _torch_build
from ._torch_captures import report_failed_captures


def load(torch: Any) -> ctypes.CDLL:
    """Raises BuildError or OSError if there is no back end to be had."""
    _native.native()
    backend = ctypes.CDLL(str(_torch_build.build(torch)))
    for name in ("gov_torch_install", "gov_torch_within_limit", "gov_torch_end_capture"):
        getattr(backend, name).restype = ctypes.c_char_p
    return backend


def plug_in(torch: Any, backend: ctypes.CDLL) -> None:
    """Makes the back end PyTorch's allocator. It starts no GPU."""
    _check(backend.gov_torch_install())
    report_failed_captures(torch, backend)
    # torch.cuda.mem_get_info goes straight to this function of the runtime's.
    runtime = torch._C._cudart
    runtime.cudaMemGetInfo = _within_limit(backend, runtime.cudaMemGetInfo)


def _check(message: bytes | None) -> None:
    if message is not None:
        raise RuntimeError(message.decode(errors="replace"))


def _within_limit(
    backend: ctypes.CDLL, ask: Callable[[int], tuple[int, int]]
) -> Callable[[int], tuple[int, int]]:
    @functools.wraps(ask)
    def wrapper(device: int) -> tuple[int, int]:
        figures = (ctypes.c_size_t * 2)(*ask(device))
        _check(backend.gov_torch_within_limit(device, figures))
        return figures[0], figures[1]

    return wrapper
