"""Finds libgov and its headers, and loads it unless the process has it already."""

import contextlib
import ctypes
import os
import subprocess
import sys
import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from . import _abi
from ._errors import LibraryError

NAME = f"libgov.so.{_abi.MAJOR}"
_PACKAGE = Path(__file__).resolve().parent


def _shipped_folder() -> Path | None:
    """The folder of the libraries that were installed with this package, if any were."""
    # A prefix has the package as lib/gov-python/gov, and a wheel has the libraries in gov/lib.
    folder = _PACKAGE.parents[1] if _PACKAGE.parent.name == "gov-python" else _PACKAGE / "lib"
    return folder if (folder / NAME).exists() else None


def _candidates() -> Iterator[str]:
    if shipped := _shipped_folder():
        yield str(shipped / NAME)
    yield NAME
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        query = ["pkg-config", "--variable=libdir", "gov"]
        folder = subprocess.check_output(query, text=True, stderr=subprocess.DEVNULL)
        yield str(Path(folder.strip(), NAME))
    for prefix in (sys.prefix, "~/.local", "/usr/local"):
        yield os.path.expanduser(f"{prefix}/lib/{NAME}")  # noqa: PTH111 - Path's needs a home


def _open_first(candidates: Iterable[str]) -> ctypes.CDLL:
    failures = []
    for candidate in candidates:
        try:
            return ctypes.CDLL(candidate)
        except OSError as error:
            failures.append(f"\n  {error}")
    raise LibraryError(
        f"{NAME} could not be loaded. Install gov, or set GOV_LIBRARY to the file's path."
        + "".join(failures)
    )


def _already_loaded() -> ctypes.CDLL | None:
    """The loader knows a library by the name inside it, whatever the path that it came from."""
    try:
        return ctypes.CDLL(NAME, os.RTLD_NOLOAD)
    except OSError:
        return None


def _open() -> ctypes.CDLL:
    present = _already_loaded()
    if not (chosen := os.environ.get("GOV_LIBRARY")):
        return present or _open_first(_candidates())
    loaded = _open_first([str(Path(chosen).absolute()) if "/" in chosen else chosen])
    if present and present._handle != loaded._handle:
        # Libraries that are loaded later, such as the hooks, would otherwise bind to the first.
        ctypes.CDLL(loaded._name, os.RTLD_GLOBAL)
        warnings.warn(
            f"GOV_LIBRARY is {chosen}, but the process has loaded {_file_of(present)} already; "
            "the two share no memory and no limit",
            RuntimeWarning,
            stacklevel=2,
        )
    return loaded


def _file_of(loaded: ctypes.CDLL) -> Path:
    info = (ctypes.c_char_p * 4)()  # Dl_info, which begins with the file's name
    ctypes.CDLL(None).dladdr(loaded.gov_abi_version, info)
    return Path(os.fsdecode(info[0] or b"")).absolute()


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


def library_file() -> Path:
    """The libgov that this process uses. It is loaded now if it was not yet."""
    return _file_of(library())


def library_folder() -> Path:
    """The folder of libgov-python: the one that came with this package, or else libgov's."""
    beside = library_file().parent
    return _shipped_folder() or beside


def _include_candidates() -> Iterator[Path]:
    yield _PACKAGE / "include"  # in a wheel
    if _PACKAGE.parts[-4:-1] == ("bindings", "python", "src"):
        yield _PACKAGE.parents[3] / "include"
    # Under a prefix, the libraries are in lib/ or in a folder such as lib/x86_64-linux-gnu/.
    for prefix in library_folder().resolve().parents[:2]:
        yield prefix / "include"


def include_folder() -> Path:
    """The folder that has gov/gov.h: that of the wheel, the checkout or the installed prefix."""
    tried = ""
    for folder in _include_candidates():
        if (folder / "gov/gov.h").is_file():
            return folder
        tried += f"\n  {folder}"
    raise LibraryError(
        f"gov/gov.h was not found. Install gov with pip or `tools/dev install`. Tried:{tried}"
    )


def abi_version() -> tuple[int, int]:
    """The loaded library's major and minor version."""
    version: int = library().gov_abi_version()
    return divmod(version, 1 << 16)
