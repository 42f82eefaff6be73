"""How calls fail."""

from dataclasses import dataclass
from enum import IntEnum


class Status(IntEnum):
    INVALID_ARGUMENT = 1
    OVER_BUDGET = 2
    OUT_OF_MEMORY = 3
    OUT_OF_HOST_MEMORY = 4
    OUT_OF_ADDRESS_SPACE = 5
    WRONG_DEVICE = 6
    ALREADY_SERVING = 7
    UNKNOWN_BUFFER = 8
    TIMEOUT = 9
    NO_DRIVER = 10
    DRIVER = 11
    UNSUPPORTED = 12
    DEVICE_LOST = 13
    FORKED = 14
    CALLBACK = 15
    INTERNAL = 16
    CLOSED = 17
    BUSY = 18
    WOULD_DEADLOCK = 19
    CAPTURING = 20
    ASLEEP = 21


@dataclass(frozen=True)
class Shortfall:
    """A refusal in numbers. `budget` names the one that refused, and is empty if the device did."""

    requested_bytes: int
    missing_bytes: int
    committed_bytes: int
    limit_bytes: int
    pending_bytes: int
    budget: str


class Error(RuntimeError):
    """A call failed. `status` compares equal to a Status, unless the library is a later one."""

    status: int = Status.INTERNAL
    native_code: int = 0


class OutOfMemoryError(Error, MemoryError):
    """A limit, the device or the address space had no room."""

    shortfall: Shortfall | None = None


class LibraryError(OSError):
    """The library was not found, or is of a version that this package cannot use."""
