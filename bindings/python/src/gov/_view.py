"""Typed views of a buffer, which speak DLPack."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from . import _allocation, _dlpack
from ._call import unsigned


class View:
    """A dense array in a buffer, for any from_dlpack. It keeps the memory alive."""

    def __init__(
        self, allocation: _allocation.Memory, dtype: str, shape: Sequence[int], offset: int
    ) -> None:
        if dtype not in _dlpack.DTYPES:
            raise ValueError(f"dtype is one of {', '.join(_dlpack.DTYPES)}, not {dtype!r}")
        self.dtype, self.shape = dtype, tuple(unsigned(each, "a dimension") for each in shape)
        item = _dlpack.DTYPES[dtype][1] // 8
        if unsigned(offset, "offset") % item or max(self.shape, default=0) >= 2**63:
            raise ValueError(f"offset must be a multiple of {item}, and dimensions below 2**63")
        end = offset + item * math.prod(self.shape)
        with allocation.pinned(end):
            if end > (struct := allocation.struct).bytes:
                raise ValueError(f"the view ends at byte {end}, past {struct.bytes}")
            self._pin = allocation.pin(end)
        self._allocation, self._address = allocation, struct.address + offset
        self._is_read_only = offset < allocation.read_only_bytes

    def __dlpack_device__(self) -> tuple[int, int]:
        provider = self._allocation.provider
        if provider.pinned or provider.device.kind == "host":
            return _dlpack.CPU, 0
        return _dlpack.CUDA, provider.device.ordinal

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        allocation, device = self._allocation, self.__dlpack_device__()
        if copy or (dl_device is not None and tuple(dl_device) != device):
            raise BufferError("a gov buffer is exported where it is, and never copied")
        if allocation.provider.is_asleep:
            raise BufferError("the buffer's provider is asleep; wake it first")
        if device[0] == _dlpack.CUDA:
            allocation.hand_to(stream)
        elif allocation.stream:
            allocation.stream.synchronize()
        versioned = max_version is not None and max_version[0] >= 1
        capsule = _dlpack.export(
            self._pin, self._address, device, self.dtype, self.shape, versioned
        )
        if versioned and self._is_read_only:
            _dlpack.mark_read_only(capsule)
        return capsule
