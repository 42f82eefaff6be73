"""Tells gov of the captures that PyTorch fails.

PyTorch tells its allocator of a capture before the driver begins it, and after the driver has ended
it. If the driver fails, no end is reported, and gov would never wait for the GPU again.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any


def report_failed_captures(torch: Any, allocator: ctypes.CDLL) -> None:
    """Wraps two methods of CUDAGraph. `allocator` is the back end, or the library of the hooks."""

    def surplus() -> int:
        return int(allocator.gov_torch_thread_captures() - torch.cuda.is_current_stream_capturing())

    def reporting_failure(method: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(method)
        def wrapper(*arguments: object, **options: object) -> object:
            before = surplus()
            try:
                return method(*arguments, **options)
            except BaseException:
                if surplus() > before:
                    allocator.gov_torch_end_capture(torch.cuda.current_device())
                raise

        return wrapper

    graph = torch.cuda.CUDAGraph
    graph.capture_begin = reporting_failure(graph.capture_begin)
    graph.capture_end = reporting_failure(graph.capture_end)
