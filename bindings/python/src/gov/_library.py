"""Finds and loads libgov."""

import contextlib
import ctypes
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from . import _abi
from ._errors import LibraryError

NAME = f"libgov.so.{_abi.MAJOR}"


def _candidates() -> Iterator[str]:
    if chosen := os.environ.get("GOV_LIBRARY"):
        yield chosen
        return
    yield NAME
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        query = ["pkg-config", "--variable=libdir", "gov"]
        folder = subprocess.check_output(query, text=True, stderr=subprocess.DEVNULL)
        yield str(Path(folder.strip(), NAME))
    for prefix in (sys.prefix, "~/.local", "/usr/local"):
        yield os.path.expanduser(f"{prefix}/lib/{NAME}")  # noqa: PTH111 - Path's needs a home


def _open() -> ctypes.CDLL:
    failures = []
    for candidate in _candidates():
        try:
            return ctypes.CDLL(candidate)
        except OSError as error:
            failures.append(f"\n  {error}")
    raise LibraryError(
        f"{NAME} could not be loaded. Install gov, or set GOV_LIBRARY to the file's path."
        + "".join(failures)
    )


@cache
def library() -> ctypes.CDLL:
    loaded = _open()
    if not hasattr(loaded, "gov_abi_version"):
        raise LibraryError(f"{loaded._name} is not gov's library")
    major, minor = divmod(loaded.gov_abi_version(), 1 << 16)
    if major != _abi.MAJOR or minor < _abi.MINOR:
        raise LibraryError(
            f"{loaded._name} has ABI {major}.{minor}; this package needs {_abi.MAJOR}.{_abi.MINOR}"
        )
    declare(loaded, _abi.SIGNATURES)
    return loaded


def declare(loaded: ctypes.CDLL, signatures: dict[str, str]) -> None:
    """Tells ctypes the functions' types, which are spelt with the letters of `_abi.TYPES`."""
    for name, signature in signatures.items():
        if not hasattr(loaded, name):
            raise LibraryError(f"{loaded._name} has no {name}, so it is older than this package")
        function = getattr(loaded, name)
        function.restype = _abi.TYPES[signature[0]]
        function.argtypes = [_abi.TYPES[letter] for letter in signature[2:]]


def library_folder() -> Path:
    info = (ctypes.c_char_p * 4)()  # Dl_info, which begins with the file's name
    ctypes.CDLL(None).dladdr(library().gov_abi_version, info)
    return Path(os.fsdecode(info[0] or b"")).parent


def abi_version() -> tuple[int, int]:
    """The loaded library's major and minor version."""
    version: int = library().gov_abi_version()
    return divmod(version, 1 << 16)
