"""gov as CuPy's allocator.

CuPy's own C hook has no stream and no errors, so the allocator is a callable that
native/cupy_hooks.cpp makes. It calls this module only when the stream or the device has changed,
and when an allocation fails.
"""

import contextlib
import ctypes
import gc
import importlib
import struct
import threading
import weakref
from functools import cache, wraps
from typing import Any

from . import _abi, _native
from ._call import _exception, checked, tag_of
from ._errors import OutOfMemoryError
from ._provider import Provider
from ._stream import Stream

__all__ = ["free_parked", "install"]

_LEGACY_STREAM = 1  # so is 0
_PER_THREAD_STREAM = 2
_TAG = "cupy"

_announced: dict[int, int] = {}  # the GPU of each foreign handle on which CuPy is capturing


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


def _on_failure(nbytes: int, ordinal: int, attempt: int, error: int, shortfall: int) -> None:
    """Raises what the two structs at those addresses say, or returns to have another attempt."""
    failure = _exception(_abi.Error.from_address(error), _abi.Shortfall.from_address(shortfall))
    if not isinstance(failure, OutOfMemoryError):
        raise failure
    if attempt == 0 and gc.collect():  # arrays in dead cycles may hold what is missing
        return
    stats = _provider(ordinal).stats()
    raise _refusal(str(failure), nbytes, stats.committed_bytes, stats.limit_bytes) from failure


def _is_foreign(cuda: Any, stream: Any) -> bool:
    """Whether the handle can be destroyed while CuPy's object for it lives."""
    # Stream.from_external gives a plain Stream. It holds the object that it was made from, which
    # need not own the handle either, and it does not know its device.
    return stream.ptr > _PER_THREAD_STREAM and (
        isinstance(stream, getattr(cuda, "ExternalStream", ()))
        or getattr(stream, "_foreign_stream_ref", None) is not None
        or getattr(stream, "device_id", None) == -1
    )


class _Route(bytearray):
    """The bytes of a `Route` of native/cupy_hooks.cpp. It keeps what they point to alive."""

    def __init__(self, cuda: Any, current: Any, ordinal: int) -> None:
        self._current = current
        stream = ctypes.c_void_p()
        if current.ptr <= _LEGACY_STREAM:
            checked(_native.native().gov_cupy_legacy_stream, ordinal, ctypes.byref(stream))
        elif not _is_foreign(cuda, current):
            self._import = Stream.from_native(_provider(ordinal), current.ptr, owner=current)
            stream = self._import._as_parameter_ or stream
        fields = id(current), stream.value or 0, current.ptr, ordinal, tag_of(_TAG)
        super().__init__(struct.pack("PPQiI", *fields))


class _Routes(threading.local):
    """Each thread has its own routes, since handle 2 is another stream on each."""

    def __init__(self, cuda: Any) -> None:
        self._cuda = cuda
        # A route keeps CuPy's stream alive, so only its arrays and `latest` keep the route.
        self._known: weakref.WeakValueDictionary[tuple[int, int], _Route]
        self._known = weakref.WeakValueDictionary()
        self.latest: _Route | None = None

    def find(self, current: Any, ordinal: int) -> _Route:
        route = self._known.get((id(current), ordinal))
        if route is None:
            route = self._known[id(current), ordinal] = _Route(self._cuda, current, ordinal)
        self.latest = route
        return route


def _announce_captures(cuda: Any, kind: Any) -> None:
    """Wraps a class of streams, so that gov hears of captures on other libraries' handles.

    gov does not look for a capture on one of PyTorch's streams unless it has been announced.
    """
    native, begin, end = _native.native(), kind.begin_capture, kind.end_capture

    @wraps(begin)
    def begin_capture(stream: Any, *arguments: object, **options: object) -> object:
        if not _is_foreign(cuda, stream) or stream.ptr in _announced:
            return begin(stream, *arguments, **options)
        ordinal = cuda.runtime.getDevice()
        checked(native.gov_cupy_begin_capture, ordinal)
        try:
            result = begin(stream, *arguments, **options)
        except BaseException:
            checked(native.gov_cupy_end_capture, ordinal)
            raise
        _announced[stream.ptr] = ordinal
        return result

    @wraps(end)
    def end_capture(stream: Any, *arguments: object, **options: object) -> object:
        try:
            return end(stream, *arguments, **options)
        finally:
            if (ordinal := _announced.pop(stream.ptr, None)) is not None:
                checked(native.gov_cupy_end_capture, ordinal)

    kind.begin_capture, kind.end_capture = begin_capture, end_capture


@cache
def _wrap_once(kind: Any) -> None:
    # A compiled class cannot be changed. Captures on CuPy's own streams need no announcement.
    with contextlib.suppress(AttributeError, TypeError):
        _announce_captures(importlib.import_module("cupy").cuda, kind)


def install() -> None:
    """Serves CuPy's memory from now on from each GPU's process-wide provider. It starts no GPU."""
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)
    make_allocator = prototype(_native.function("gov_cupy_make_allocator"))
    cuda = importlib.import_module("cupy").cuda
    routes = _Routes(cuda)
    parts = (  # in the order of `Part` in native/cupy_hooks.cpp
        cuda.runtime.getDevice,
        cuda.get_current_stream,
        cuda.UnownedMemory,
        cuda.MemoryPointer,
        routes,
        "latest",
        routes.find,
        _on_failure,
        None,
        0,
    )
    cuda.set_allocator(make_allocator(parts))
    for name in ("Stream", "ExternalStream"):
        _wrap_once(getattr(cuda, name, None))


def free_parked() -> int:
    """Completes the frees of dropped arrays, those of other libraries' streams included.

    It returns the bytes that were pending and no longer are. It may wait for the whole GPU, so do
    not call it during a capture.
    """
    return int(_native.native().gov_cupy_free_parked())
