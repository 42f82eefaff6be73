"""Works out on which systems compiled files run, from what they ask of the system's libraries."""

import os
import platform
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

# A manylinux tag promises that a wheel needs no other libraries than these and its own.
_EVERYWHERE = re.compile(r"(lib(c|m|dl|pthread|rt|gcc_s|stdc\+\+|z|gov)|ld-linux[\w-]*)\.so\.\d+")
# It names only a release of glibc, but also stands for the newest symbols that the systems of
# that release have in the other libraries. gov's oldest compiler comes with the first.
_NEWEST_SYMBOLS = {
    35: {"GLIBCXX": (3, 4, 30), "CXXABI": (1, 3, 13), "GCC": (12, 0, 0), "ZLIB": (1, 2, 9)},
    39: {"GLIBCXX": (3, 4, 33), "CXXABI": (1, 3, 15), "GCC": (14, 0, 0), "ZLIB": (1, 2, 12)},
}


def tag(files: Iterable[Path]) -> str:
    query = ["readelf", "--wide", "--dynamic", "--version-info", *map(str, files)]
    listing = subprocess.check_output(query, text=True, env={**os.environ, "LC_ALL": "C"})
    libraries = re.findall(r"\(NEEDED\).*\[(.*)\]", listing)
    versions = re.findall(r"Name: (\S+) +Flags", listing)
    return f"{system_for(libraries, versions)}_{platform.machine()}"


def system_for(libraries: list[str], versions: list[str]) -> str:
    """The oldest manylinux that has all of these, or else `linux`, which promises nothing."""
    needs = [re.fullmatch(r"(\w+)_([\d.]+)", name) for name in versions if name[:4] != "GOV_"]
    if not all(needs) or not all(map(_EVERYWHERE.fullmatch, libraries)):
        return "linux"
    numbers = [(need[1], tuple(map(int, need[2].split(".")))) for need in needs if need]
    glibc = max((number[1] for family, number in numbers if family == "GLIBC"), default=0)
    others = [(family, number) for family, number in numbers if family != "GLIBC"]
    for release, newest in _NEWEST_SYMBOLS.items():
        if glibc and all(number <= newest.get(family, ()) for family, number in others):
            return f"manylinux_2_{max(release, glibc)}"
    return "linux"
