"""gov as CuPy's allocator. It is in Python, because CuPy's C hook has no stream and no errors."""

import ctypes
import gc
import importlib
import threading
import weakref
from functools import cache
from typing import Any, NoReturn

from . import _native
from ._buffer import Buffer
from ._call import checked, tag_of
from ._errors import OutOfMemoryError
from ._library import library
from ._provider import Provider
from ._stream import Stream

__all__ = ["free_parked", "install"]

_LEGACY_STREAM = 1  # so is 0, which a trace has for no stream
_PER_THREAD_STREAM = 2
_TAG = "cupy"
_ALIGNMENT = 512  # as CuPy's own pool gives; a texture over linear memory needs it


@cache
def _provider(ordinal: int) -> Provider:
    return Provider.get_global(f"cuda:{ordinal}")


@cache
def _refusal_type(cupys: Any) -> Any:
    """A subclass, because CuPy's own writes its message anew when it is pickled or copied."""

    def reduce(self: Any) -> tuple[object, ...]:
        return _refusal, (str(self), *self._figures), vars(self)

    return type(cupys.__name__, (cupys,), {"__reduce__": reduce})


def _refusal(message: str, *figures: int) -> MemoryError:
    """CuPy's own exception, which its callers catch, with gov's words."""
    cupys = importlib.import_module("cupy").cuda.memory.OutOfMemoryError
    refusal: MemoryError = _refusal_type(cupys)(*figures)
    refusal.args = (message,)
    vars(refusal)["_figures"] = figures
    return refusal


class _ForeignBuffer:
    """Memory on another library's stream, which may be destroyed as soon as the allocation returns.

    The native hooks import such a handle for that one call, and park the free.
    """

    address = 0

    def __init__(self, nbytes: int, ordinal: int, handle: int) -> None:
        native, made = _native.native(), ctypes.c_uint64()
        # Looked up now, since the module's names may be gone at exit.
        self._free, self._place = native.gov_cupy_free, (ordinal, handle)
        checked(native.gov_cupy_allocate, nbytes, ordinal, handle, tag_of(_TAG), ctypes.byref(made))
        self.address = made.value

    def __del__(self) -> None:
        if self.address:
            self._free(self.address, *self._place)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an array's memory cannot be copied or pickled")


class _Allocator(threading.local):
    """Each thread has its own imports, since handle 2 is another stream on each."""

    def __init__(self, cuda: Any) -> None:
        self._cuda = cuda
        # An import keeps CuPy's stream alive, so only its buffers and `_latest` keep the import.
        self._imports: weakref.WeakValueDictionary[tuple[int, int], Stream]
        self._imports = weakref.WeakValueDictionary()
        self._latest: Stream | None = None

    def _is_foreign(self, stream: Any) -> bool:
        """Whether the handle can be destroyed while CuPy's object for it lives."""
        # Stream.from_external gives a plain Stream. It holds the object that it was made from,
        # which need not own the handle either, and it does not know its device.
        return stream.ptr > _PER_THREAD_STREAM and (
            isinstance(stream, self._cuda.ExternalStream)
            or getattr(stream, "_foreign_stream_ref", None) is not None
            or getattr(stream, "device_id", None) == -1
        )

    def _import(self, current: Any, ordinal: int) -> Stream:
        handle = current.ptr or _LEGACY_STREAM
        stream = self._imports.get((ordinal, handle))
        if stream is None:
            stream = self._imports[ordinal, handle] = Stream.from_native(
                _provider(ordinal), handle, owner=current, capturable=handle != _LEGACY_STREAM
            )
        self._latest = stream
        return stream

    def _allocate_once(self, nbytes: int, ordinal: int) -> Buffer | _ForeignBuffer:
        current = self._cuda.get_current_stream()
        if self._is_foreign(current):
            return _ForeignBuffer(nbytes, ordinal, current.ptr)
        stream = self._import(current, ordinal)
        return _provider(ordinal).allocate(nbytes, stream, align=_ALIGNMENT, tag=_TAG)

    def _allocate(self, nbytes: int, ordinal: int) -> Buffer | _ForeignBuffer:
        try:
            return self._allocate_once(nbytes, ordinal)
        except OutOfMemoryError:
            if not gc.collect():  # arrays in dead cycles may hold what is missing
                raise
        return self._allocate_once(nbytes, ordinal)

    def __call__(self, nbytes: int) -> object:
        cuda = self._cuda
        ordinal = cuda.runtime.getDevice()
        try:
            buffer = self._allocate(nbytes, ordinal) if nbytes else None
        except OutOfMemoryError as error:
            stats = _provider(ordinal).stats()
            raise _refusal(str(error), nbytes, stats.committed_bytes, stats.limit_bytes) from error
        address = buffer.address if buffer else 0
        return cuda.MemoryPointer(cuda.UnownedMemory(address, nbytes, buffer, ordinal), 0)


def install() -> None:
    """Serves CuPy's memory from now on from each GPU's process-wide provider. It starts no GPU."""
    library()
    cuda = importlib.import_module("cupy").cuda
    cuda.set_allocator(_Allocator(cuda))


def free_parked() -> int:
    """Frees the dropped arrays of other libraries' streams, and returns their bytes.

    If there are any it waits for their whole GPU, so do not call it during a capture.
    """
    return int(_native.native().gov_cupy_free_parked())
