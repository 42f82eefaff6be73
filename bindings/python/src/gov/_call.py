"""Checked calls and arguments. ctypes itself would wrap a number and cut a string short."""

import ctypes
import dataclasses
import operator
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn, TypeVar

from . import _abi
from ._errors import Error, OutOfMemoryError, Shortfall, Status
from ._library import library

DEFAULT_TIMEOUT = 5.0

_SHORTAGES = (Status.OVER_BUDGET, Status.OUT_OF_MEMORY, Status.OUT_OF_ADDRESS_SPACE)

Record = TypeVar("Record")


class _ThisThread(threading.local):
    # During a claim, callbacks put the exceptions that are meant for its caller here.
    raised: list[BaseException] | None = None


this_thread = _ThisThread()


def record(kind: type[Record], struct: ctypes.Structure) -> Record:
    """The dataclass `kind`, from the struct's fields of the same names."""
    described: Any = kind
    values = (getattr(struct, field.name) for field in dataclasses.fields(described))
    return kind(*(v.decode(errors="replace") if isinstance(v, bytes) else v for v in values))


def _exception(error: _abi.Error, shortfall: _abi.Shortfall | None) -> Error:
    kind = OutOfMemoryError if error.status in _SHORTAGES else Error
    made = kind(error.message.decode(errors="replace"))
    made.status = Status(error.status) if error.status in set(Status) else error.status
    made.native_code = error.native_code
    if isinstance(made, OutOfMemoryError) and shortfall and shortfall.requested_bytes:
        made.shortfall = record(Shortfall, shortfall)
    return made


def checked(function: Callable[..., int], *arguments: object) -> None:
    """For a C function that returns a status, and whose last argument is an error."""
    error = _abi.Error()
    if function(*arguments, ctypes.byref(error)):
        raise _exception(error, None)


def call(name: str, *arguments: object) -> None:
    checked(getattr(library(), name), *arguments)


def claim(name: str, *arguments: object) -> None:
    """For a function whose last arguments are a shortfall and an error.

    An interrupt in a callback is raised here even if the claim succeeded. So whatever the function
    makes must have its owner before this is called.
    """
    shortfall, error = _abi.Shortfall(), _abi.Error()
    raised: list[BaseException] = []
    outer, this_thread.raised = this_thread.raised, raised
    try:
        failed = getattr(library(), name)(*arguments, ctypes.byref(shortfall), ctypes.byref(error))
        if raised and not isinstance(raised[-1], Exception):
            raise raised[-1]
        if failed and raised:
            raise _exception(error, shortfall) from raised[-1]
        if failed:
            raise _exception(error, shortfall)
    finally:
        this_thread.raised = outer
        raised.clear()  # their tracebacks lead back to this frame, which would make a cycle


def unsigned(value: int, what: str) -> int:
    if not 0 <= operator.index(value) < 2**64:
        raise ValueError(f"{what} must be from 0 to 2**64 - 1, not {value}")
    return operator.index(value)


def returned_number(value: int, function: str, meaning: str) -> int:
    """Checks what a callback has returned."""
    if not hasattr(value, "__index__"):
        raise TypeError(f"{function} must return {meaning}, as an int, not {value!r}")
    return unsigned(value, f"what {function} returns")


def limit_bytes(limit: int | None) -> int:
    if limit == 0:
        raise ValueError("a limit must be above 0; None is no limit")
    return 0 if limit is None else unsigned(limit, "limit")


def nanoseconds(timeout: float | None) -> int:
    if timeout is None:
        return _abi.FOREVER
    if not timeout >= 0:
        raise ValueError(f"timeout must be None, or 0 seconds or more, not {timeout}")
    return int(min(timeout * 1e9, _abi.FOREVER))


def text(value: str, what: str) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {value!r}")
    if "\0" in value:
        raise ValueError(f"{what} must not hold a null character")
    return value.encode(errors="surrogateescape")


def claim_options(wait: bool, timeout: float | None) -> _abi.ClaimOptions:
    return _abi.ClaimOptions(flags=_abi.CLAIM_WAIT * bool(wait), timeout_ns=nanoseconds(timeout))


@cache
def tag_of(name: str | None) -> int:
    tag = ctypes.c_uint32()
    if name is not None:
        call("gov_tag_intern", text(name, "a tag"), ctypes.byref(tag))
    return tag.value


class Handle:
    """Owns one reference, until it is collected. ctypes takes it in place of the pointer."""

    _as_parameter_: ctypes.c_void_p | None = None

    def _own(self, pointer: ctypes.c_void_p, release: str) -> None:
        # Looked up now, since the module's names may be gone at exit.
        self._release = getattr(library(), release)
        self._as_parameter_ = pointer

    def _drop(self) -> None:
        """Releases now. Nothing may use the object afterwards."""
        self._release(self._as_parameter_)
        self._as_parameter_ = None

    def __del__(self) -> None:
        # The pointer stays: an Allocation in the same dead cycle may still free through it.
        if self._as_parameter_:
            self._release(self._as_parameter_)

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")


def pointer_of(handle: Handle | None, kind: type[Handle]) -> ctypes.c_void_p | None:
    if handle is None:
        return None
    if not isinstance(handle, kind):
        public_name = kind.__name__.removesuffix("Handle")
        raise TypeError(f"expected a gov.{public_name}, not {type(handle).__name__}")
    return handle._as_parameter_
