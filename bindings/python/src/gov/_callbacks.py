"""Routes gov's callbacks to Python functions. They arrive through native/callbacks.cpp.

A callback's context is a number that is never used twice, and not an object's address. So a call
that arrives after its function has been forgotten finds nothing, and does nothing.
"""

import atexit
import contextlib
import ctypes
import itertools
from collections.abc import Callable, Iterator
from ctypes import POINTER, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from functools import cache
from typing import Any

from . import _abi, _native
from ._call import this_thread
from ._errors import Error, Status


class Event(IntEnum):
    """As `Event` in native/callbacks.cpp."""

    RECLAIM = 0
    UNMAP = 1
    ALLOCATE = 2
    DEALLOCATE = 3
    DEVICE = 4
    END = 5


# Each function is given three numbers, which begin with the C callback's arguments.
Handlers = dict[Event, Callable[[int, int, int], int | None]]

_handlers: dict[int, Handlers] = {}
_contexts = itertools.count(1)


def _describe(raised: BaseException, error: _abi.Error) -> None:
    error.status = Status.OUT_OF_MEMORY if isinstance(raised, MemoryError) else Status.CALLBACK
    if isinstance(raised, Error) and raised.status:
        error.status, error.native_code = raised.status, raised.native_code
    words = f"{type(raised).__name__}: {raised}".encode(errors="replace")
    error.message = words[: _abi.Error.message.size - 1].decode(errors="ignore").encode()


@ctypes.CFUNCTYPE(  # type: ignore[untyped-decorator]
    None, c_void_p, c_uint32, c_uint64, c_uint64, c_uint64, POINTER(c_uint64), POINTER(_abi.Error)
)
def _dispatch(
    context: int, event: Event, first: int, second: int, third: int, result: Any, error: Any
) -> None:
    """ctypes gives whatever this raises to sys.unraisablehook."""
    if event == Event.END:
        return forget(context)
    handler, to_caller = _handlers.get(context, {}).get(event), this_thread.raised
    # Once a claim has been interrupted, it should come back to its caller with no more delay.
    is_interrupted = bool(to_caller and not isinstance(to_caller[-1], Exception))
    if not handler or (is_interrupted and event in (Event.RECLAIM, Event.ALLOCATE)):
        return None
    try:
        result[0] = handler(first, second, third) or 0
        if error:
            error[0].status = 0
    except BaseException as raised:
        if error:
            _describe(raised, error[0])
        is_interrupt = not isinstance(raised, Exception)
        if to_caller is not None and (is_interrupt or event == Event.ALLOCATE):
            to_caller.append(raised)
        elif event != Event.ALLOCATE:  # whose failure any caller gets as a status
            raise
    return None


@cache
def _open() -> None:
    _native.native().gov_python_open_callbacks(_dispatch)


# Registered at import, so that it runs after the exit handlers of the code that uses gov.
@atexit.register
def _close() -> None:
    if _open.cache_info().currsize:
        _native.native().gov_python_close_callbacks()


def entry(event: Event) -> int:
    """The C function to give to gov for this event."""
    _open()
    return _native.function(f"gov_python_on_{event.name.lower()}")


@contextlib.contextmanager
def registered(handlers: Handlers) -> Iterator[int]:
    """Gives a context. Unless gov refuses it in the block, it lasts until END or `forget`."""
    context = next(_contexts)
    _handlers[context] = handlers
    try:
        yield context
    except Error:
        forget(context)
        raise


def forget(context: int) -> None:
    _handlers.pop(context, None)


def require_callable(function: object, what: str) -> None:
    if not callable(function):
        raise TypeError(f"{what} must be callable, not {function!r}")
