"""Devices, by the names that the gov command uses."""

import ctypes
import re
from dataclasses import dataclass

from . import _abi
from ._call import call


@dataclass(frozen=True)
class Device:
    kind: str  # "cuda" or "host"
    ordinal: int = 0

    def __str__(self) -> str:
        return "host" if self == Device("host") else f"{self.kind}:{self.ordinal}"


def parse(device: Device | str) -> Device:
    match = re.fullmatch(r"(host)|cuda(?::([0-9]{1,9}))?", str(device))
    if not match:
        raise ValueError(f"a device is 'host', 'cuda' or 'cuda:N', not {device!r}")
    return Device(match[1] or "cuda", int(match[2] or 0))


def struct(device: Device | str) -> _abi.Device:
    parsed = parse(device)
    kind = _abi.DEVICE_HOST if parsed.kind == "host" else _abi.DEVICE_CUDA
    return _abi.Device(kind, parsed.ordinal)


def device_count() -> int:
    """The number of GPUs. With none it raises an Error that says why. It makes no context."""
    count = ctypes.c_uint32()
    call("gov_device_count", _abi.DEVICE_CUDA, ctypes.byref(count))
    return count.value
