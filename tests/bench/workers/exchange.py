"""Lets PyTorch's own allocator and gov take turns in one process."""

import ctypes
from pathlib import Path

import torch

import gov


class Exchange:
    """Starts on PyTorch's own allocator, with gov standing by.

    PyTorch refuses to change its allocator once CUDA has started, so this sets its variable. Each
    tensor is still freed by the allocator that it came from.
    """

    def __init__(self) -> None:
        library = ctypes.CDLL(str(Path(torch.__file__).with_name("lib") / "libc10_cuda.so"))
        variable = "_ZN3c104cuda20CUDACachingAllocator9allocatorE"
        self._current = ctypes.c_void_p.in_dll(library, variable)
        self._own = self._current.value
        gov.torch.install([])
        self._gov = self._current.value
        self.use_gov(False)

    def use_gov(self, on: bool) -> None:
        self._current.value = self._gov if on else self._own
