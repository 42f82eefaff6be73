"""gov as CuPy's allocator. It is in Python, because CuPy's C hook has no stream and no errors."""

import gc
import importlib
import threading
import weakref
from functools import cache
from typing import Any

from ._buffer import Buffer
from ._errors import OutOfMemoryError
from ._library import library
from ._provider import Provider
from ._stream import Stream

__all__ = ["install"]

_LEGACY_STREAM = 1  # so is 0, which a trace has for no stream


@cache
def _provider(ordinal: int) -> Provider:
    return Provider.get_global(f"cuda:{ordinal}")


class _Allocator(threading.local):
    """Each thread has its own imports, since handle 2 is another stream on each."""

    def __init__(self, cuda: Any) -> None:
        self._cuda = cuda
        # An import keeps CuPy's stream alive, so only its buffers and `_latest` keep the import.
        self._imports: weakref.WeakValueDictionary[tuple[int, int], Stream]
        self._imports = weakref.WeakValueDictionary()
        self._latest: Stream | None = None

    def _current_stream(self, ordinal: int) -> Stream:
        current = self._cuda.get_current_stream()
        handle = current.ptr or _LEGACY_STREAM
        stream = self._imports.get((ordinal, handle))
        if stream is None:
            stream = self._imports[ordinal, handle] = Stream.from_native(
                _provider(ordinal), handle, owner=current, capturable=handle != _LEGACY_STREAM
            )
        # An ExternalStream does not keep its handle alive.
        if not isinstance(current, self._cuda.ExternalStream):
            self._latest = stream
        return stream

    def _allocate(self, nbytes: int, ordinal: int) -> Buffer:
        provider = _provider(ordinal)
        try:
            return provider.allocate(nbytes, self._current_stream(ordinal), tag="cupy")
        except OutOfMemoryError:
            if not gc.collect():  # arrays in dead cycles may hold what is missing
                raise
        return provider.allocate(nbytes, self._current_stream(ordinal), tag="cupy")

    def __call__(self, nbytes: int) -> object:
        cuda = self._cuda
        ordinal = cuda.runtime.getDevice()
        try:
            buffer = self._allocate(nbytes, ordinal) if nbytes else None
        except OutOfMemoryError as error:
            raise self._refusal(nbytes, ordinal, str(error)) from error
        address = buffer.address if buffer else 0
        return cuda.MemoryPointer(cuda.UnownedMemory(address, nbytes, buffer, ordinal), 0)

    def _refusal(self, nbytes: int, ordinal: int, message: str) -> MemoryError:
        """CuPy's own exception, which its callers catch, with gov's words."""
        stats = _provider(ordinal).stats()
        refusal: MemoryError = self._cuda.memory.OutOfMemoryError(
            nbytes, stats.committed_bytes, stats.limit_bytes
        )
        refusal.args = (message,)
        return refusal


def install() -> None:
    """Serves CuPy's memory from now on from each GPU's process-wide provider. It starts no GPU."""
    library()
    cuda = importlib.import_module("cupy").cuda
    cuda.set_allocator(_Allocator(cuda))
