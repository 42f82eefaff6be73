"""gov as PyTorch's allocator."""

import importlib
import os
import threading
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from . import _torch_backend, _torch_hooks
from ._errors import LibraryError
from ._library import library
from ._provider import Provider
from ._torch_build import BuildError

__all__ = ["install"]

_LOST = (
    "PyTorch's memory statistics, snapshots and profiling, torch.OutOfMemoryError, the memory "
    "fraction, cudnn.benchmark, memory pools, mode='reduce-overhead', sending tensors to other "
    "processes and gov's pinned memory"
)

_lock = threading.Lock()
_has_backend: bool | None = None  # None until gov is PyTorch's allocator
_rebuild_plainly: Callable[..., object]


def install(devices: Iterable[int] | None = None) -> None:
    """Serves PyTorch's memory on every GPU from that GPU's process-wide provider.

    Call it before PyTorch's first use of a GPU. The first call for each PyTorch compiles the back
    end. It starts CUDA on `devices`, and no others, so that a bad setting is reported at once. The
    default is the GPU of LOCAL_RANK, or else GPU 0. With `devices=()` it starts nothing.
    """
    torch = importlib.import_module("torch")
    chosen = _chosen_gpus(torch, devices)
    with _lock:
        if _has_backend is None:
            _plug_in(torch)
        for ordinal in chosen:
            Provider.get_global(f"cuda:{ordinal}")
            if not _has_backend:
                _torch_hooks.learn_streams(torch, ordinal)


def _chosen_gpus(torch: Any, devices: Iterable[int] | None) -> list[int]:
    chosen = None if devices is None else list(devices)
    # Even to count the GPUs can start the driver, after which a fork cannot use them.
    if torch.version.cuda and chosen == []:
        return []
    if not (torch.version.cuda and (count := torch.cuda.device_count())):
        raise RuntimeError("gov.torch.install() needs a CUDA build of PyTorch, and a GPU")
    if chosen is None:
        return [int(os.environ.get("LOCAL_RANK", 0)) % count]
    if unknown := [ordinal for ordinal in chosen if ordinal not in range(count)]:
        raise ValueError(f"there is no GPU {unknown[0]!r}: PyTorch sees {count}")
    return chosen


def _plug_in(torch: Any) -> None:
    global _has_backend, _rebuild_plainly
    if torch.cuda.is_initialized():
        raise RuntimeError(
            "PyTorch has started CUDA with its own allocator; call gov.torch.install() earlier"
        )
    library()
    try:
        backend = _torch_backend.load(torch)
    except (BuildError, LibraryError, OSError) as error:
        _torch_hooks.plug_in(torch)
        _has_backend = False
        warnings.warn(
            f"gov's back end for PyTorch is not available: {error}. gov serves PyTorch through its "
            f"plug-in hooks instead, without {_LOST}.",
            RuntimeWarning,
            stacklevel=3,
        )
        return
    _torch_backend.plug_in(torch, backend)
    _has_backend = True
    reductions: Any = importlib.import_module("torch.multiprocessing.reductions")
    _rebuild_plainly = reductions.rebuild_cuda_tensor
    reductions.rebuild_cuda_tensor = rebuild_cuda_tensor


def rebuild_cuda_tensor(*arguments: object, **options: object) -> object:
    """What a tensor from a process on gov is unpickled with. Only gov can open its memory."""
    install(devices=())
    if not _has_backend:
        raise RuntimeError("a tensor from a process on gov needs gov's back end in this one too")
    return _rebuild_plainly(*arguments, **options)
