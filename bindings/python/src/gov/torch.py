"""gov as PyTorch's allocator."""

import importlib
import os
import threading
from collections.abc import Iterable

from . import _torch_hooks
from ._provider import Provider

__all__ = ["install"]

_lock = threading.Lock()


def install(devices: Iterable[int] | None = None) -> None:
    """Serves PyTorch's memory on every GPU from that GPU's process-wide provider.

    Call it before PyTorch's first use of a GPU. It starts CUDA on `devices`, and no others, to
    learn PyTorch's streams there. The default is the GPU of LOCAL_RANK, or else GPU 0. Other GPUs
    work too, but more slowly off their default stream. Call it again to add some.
    """
    torch = importlib.import_module("torch")
    if not (torch.version.cuda and (count := torch.cuda.device_count())):
        raise RuntimeError("gov.torch.install() needs a CUDA build of PyTorch, and a GPU")
    chosen = [int(os.environ.get("LOCAL_RANK", 0)) % count] if devices is None else list(devices)
    if unknown := [ordinal for ordinal in chosen if ordinal not in range(count)]:
        raise ValueError(f"there is no GPU {unknown[0]!r}: PyTorch sees {count}")
    with _lock:
        _torch_hooks.plug_in(torch)
        for ordinal in chosen:
            Provider.get_global(f"cuda:{ordinal}")  # so that a bad GOV_CONFIG is reported here
            _torch_hooks.learn_streams(torch, ordinal)
