"""What Provider.allocate gives."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any, NoReturn, TypeVar

from . import _allocation, _stream
from ._call import call, unsigned
from ._view import View

_Self = TypeVar("_Self", bound="Buffer")


class Buffer:
    """One allocation, from Provider.allocate. To DLPack it is a row of bytes."""

    def __init__(self, allocation: _allocation.Memory) -> None:
        self._allocation: _allocation.Memory | None = allocation

    def _live(self) -> _allocation.Memory:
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
        with live.pinned(start + len(source)):
            call("gov_stream_upload", stream, live.pointer, start, source, len(source))
            call("gov_stream_synchronize", stream)

    def read(self, nbytes: int | None = None, offset: int = 0) -> bytes:
        """Copies out, behind the allocating stream's work, and waits."""
        live, start = self._live(), unsigned(offset, "offset")
        size = max(self.nbytes - start, 0) if nbytes is None else unsigned(nbytes, "nbytes")
        if start + size > self.nbytes:
            raise ValueError(f"the range ends at byte {start + size}, past {self.nbytes}")
        stream, target = live.copy_stream(), ctypes.create_string_buffer(size)
        with live.pinned(start + size):
            call("gov_stream_download", stream, target, live.pointer, start, size)
            call("gov_stream_synchronize", stream)
        return target.raw

    def view(self, dtype: str, shape: Sequence[int], offset: int = 0) -> View:
        return View(self._live(), dtype, shape, offset)

    def free(self) -> None:
        """Frees in stream order: now, or when the last view and exported array are gone."""
        self._allocation = None

    def __enter__(self: _Self) -> _Self:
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
    ) -> Any:
        return self._bytes().__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def _bytes(self) -> View:
        return self.view("uint8", [self.nbytes])
