"""Buffers, and typed views of them."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from ctypes import byref
from typing import NoReturn

from . import _abi, _dlpack, _provider, _stream
from ._call import call, pointer_of, unsigned
from ._library import library

_LEGACY_STREAM = 1


class Allocation:
    """Frees when the Buffer, its views and the arrays that were made from them are all gone."""

    def __init__(
        self, provider: _provider.Provider, struct: _abi.Buffer, stream: _stream.Stream | None
    ) -> None:
        self.provider, self.struct, self.stream = provider, struct, stream
        self.pointer = byref(struct)
        self.legacy: _stream.Stream | None = None
        self._library = library()
        # References of its own: the collector finalises a cycle's objects in any order, and a
        # recorded use covers no work after its stream's last release.
        self._streams: set[int | None] = set()
        if stream:
            self._hold(stream)

    def _hold(self, stream: _stream.Stream) -> None:
        pointer = pointer_of(stream, _stream.Stream)
        if pointer and pointer.value not in self._streams:
            self._library.gov_stream_retain(pointer)
            self._streams.add(pointer.value)

    def record_use(self, stream: _stream.Stream) -> None:
        user = pointer_of(stream, _stream.Stream)
        call("gov_provider_record_use", self.provider, self.pointer, user)
        self._hold(stream)

    def copy_stream(self) -> object:
        return self.stream or self._library.gov_provider_copy_stream(self.provider)

    def hand_to(self, consumer: int | None) -> None:
        """Orders a DLPack consumer's stream behind the allocating one."""
        if consumer == -1:
            return
        if consumer in (None, 0, _LEGACY_STREAM):
            stream = self.legacy = self.legacy or _stream.Stream.from_native(
                self.provider, _LEGACY_STREAM, capturable=False
            )
            self.record_use(stream)
        elif self.stream and consumer != self.stream.native:
            # Nothing says how long this handle lives, so it is kept for this call alone.
            stream = _stream.Stream.from_native(self.provider, consumer or 0)
        else:
            return
        if self.stream:
            stream.join(self.stream)

    def __del__(self) -> None:
        self._library.gov_provider_deallocate(self.provider, self.pointer, self.stream, None)
        for stream in self._streams:
            self._library.gov_stream_release(stream)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Buffer cannot be copied or pickled")


class View:
    """A dense array in a buffer, for any from_dlpack. It keeps the memory alive."""

    def __init__(
        self, allocation: Allocation, dtype: str, shape: Sequence[int], offset: int
    ) -> None:
        if dtype not in _dlpack.DTYPES:
            raise ValueError(f"dtype is one of {', '.join(_dlpack.DTYPES)}, not {dtype!r}")
        self.dtype, self.shape = dtype, tuple(unsigned(each, "a dimension") for each in shape)
        item = _dlpack.DTYPES[dtype][1] // 8
        if unsigned(offset, "offset") % item or max(self.shape, default=0) >= 2**63:
            raise ValueError(f"offset must be a multiple of {item}, and dimensions below 2**63")
        if (end := offset + item * math.prod(self.shape)) > allocation.struct.bytes:
            raise ValueError(f"the view ends at byte {end}, past {allocation.struct.bytes}")
        self._allocation, self._address = allocation, allocation.struct.address + offset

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
    ) -> object:
        allocation, device = self._allocation, self.__dlpack_device__()
        if copy or (dl_device is not None and tuple(dl_device) != device):
            raise BufferError("a gov buffer is exported where it is, and never copied")
        if device[0] == _dlpack.CUDA:
            allocation.hand_to(stream)
        elif allocation.stream:
            allocation.stream.synchronize()
        versioned = max_version is not None and max_version[0] >= 1
        return _dlpack.export(allocation, self._address, device, self.dtype, self.shape, versioned)


class Buffer:
    """One allocation, from Provider.allocate. To DLPack it is a row of bytes."""

    def __init__(self, allocation: Allocation) -> None:
        self._allocation: Allocation | None = allocation

    def _live(self) -> Allocation:
        if (allocation := self._allocation) is None:
            raise ValueError("the buffer has been freed")
        return allocation

    @property
    def address(self) -> int:
        return int(self._live().struct.address)

    @property
    def nbytes(self) -> int:
        return int(self._live().struct.bytes)

    def record_use(self, stream: _stream.Stream) -> None:
        """Declares that work on `stream`, up to the free, may touch the buffer."""
        self._live().record_use(stream)

    def write(self, data: bytes | bytearray | memoryview, offset: int = 0) -> None:
        """Copies in, behind the allocating stream's work, and waits."""
        live, source = self._live(), bytes(memoryview(data))
        stream, start = live.copy_stream(), unsigned(offset, "offset")
        call("gov_stream_upload", stream, live.pointer, start, source, len(source))
        call("gov_stream_synchronize", stream)

    def read(self, nbytes: int | None = None, offset: int = 0) -> bytes:
        """Copies out, behind the allocating stream's work, and waits."""
        live, start = self._live(), unsigned(offset, "offset")
        size = max(self.nbytes - start, 0) if nbytes is None else unsigned(nbytes, "nbytes")
        if start + size > self.nbytes:
            raise ValueError(f"the range ends at byte {start + size}, past {self.nbytes}")
        stream, target = live.copy_stream(), ctypes.create_string_buffer(size)
        call("gov_stream_download", stream, target, live.pointer, start, size)
        call("gov_stream_synchronize", stream)
        return target.raw

    def view(self, dtype: str, shape: Sequence[int], offset: int = 0) -> View:
        return View(self._live(), dtype, shape, offset)

    def free(self) -> None:
        """Frees in stream order: now, or when the last view and exported array are gone."""
        self._allocation = None

    def __enter__(self) -> Buffer:
        return self

    def __exit__(self, *exception: object) -> None:
        self.free()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Buffer cannot be copied or pickled")

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._bytes().__dlpack_device__()

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        return self._bytes().__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def _bytes(self) -> View:
        return self.view("uint8", [self.nbytes])
