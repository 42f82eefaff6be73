"""gov behind PyTorch's CUDAPluggableAllocator, which needs no compiler but lacks many features.

The caller lets one thread in at a time.
"""

from typing import Any

from . import _native
from ._torch_captures import report_failed_captures

# Each setter of PyTorch's allocator, and the function in native/torch_hooks.cpp that it gets.
_HOOKS = {
    "set_record_stream_fn": "gov_torch_record_stream",
    "set_reset_fn": "gov_torch_empty_cache",
    "set_begin_allocate_to_pool": "gov_torch_begin_capture",
    "set_end_allocate_to_pool_fn": "gov_torch_end_capture",
}
_PRIORITIES = (0, -1, -2, -3)
_LARGEST_POOL = 128


def plug_in(torch: Any) -> None:
    """Makes the hooks PyTorch's allocator. It starts no GPU."""
    hooks = {setter: _native.function(name) for setter, name in _HOOKS.items()}
    allocator = torch.cuda.memory.CUDAPluggableAllocator(
        str(_native.path()), "gov_torch_allocate", "gov_torch_free"
    )
    for setter, address in hooks.items():
        getattr(allocator.allocator(), setter)(address)
    torch.cuda.memory.change_current_allocator(allocator)
    report_failed_captures(torch, _native.native())


def learn_streams(torch: Any, ordinal: int) -> None:
    """Tells the hooks which streams of a GPU are never destroyed. It starts CUDA on that GPU."""
    for priority in _PRIORITIES:
        for handle in _pool(torch, ordinal, priority):
            _add_lasting_stream(ordinal, handle)


def _pool(torch: Any, ordinal: int, priority: int) -> set[int]:
    """PyTorch hands out a pool's streams in turn, and never destroys them."""
    streams: dict[int, object] = {}
    for _ in range(_LARGEST_POOL + 1):
        stream = torch.cuda.Stream(ordinal, priority=priority)
        if stream.cuda_stream in streams:
            return set(streams)
        streams[stream.cuda_stream] = stream
    return set()  # streams that never come round are no pool, and may be destroyed


def _add_lasting_stream(ordinal: int, handle: int) -> None:
    if not _native.native().gov_torch_add_lasting_stream(ordinal, handle):
        raise MemoryError("gov.torch could not note a stream")
