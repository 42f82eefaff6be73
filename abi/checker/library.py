"""Reads a shared library's exports, and builds stand-ins for one."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from .programs import CXX, CheckError, run


@dataclass
class Exports:
    soname: str
    versions: dict[str, str]  # of each symbol; empty if it has none


def read_exports(library: Path) -> Exports:
    soname = re.search(r"\(SONAME\).*\[(.*)\]", run("readelf", "--dynamic", library))
    if not soname:
        raise CheckError(f"{library} has no soname")
    listing = run("nm", "--dynamic", "--defined-only", "--with-symbol-versions", library)
    versions = {}
    for line in listing.splitlines():
        _, kind, symbol = line.split()
        name, _, version = symbol.partition("@")
        # The linker defines an absolute symbol for each version.
        if not (kind == "A" and re.fullmatch(r"GOV_[\d.]+", name)):
            versions[name] = version.lstrip("@")
    return Exports(soname[1], versions)


def has_debug_information(library: Path) -> bool:
    return ".debug_info" in run("readelf", "--sections", "--wide", library)


def build_library(source: str, include: Path, exports: Exports, folder: Path) -> Path:
    """It is C++, as gov is, so that the two describe the same type in the same way."""
    names = defaultdict(list)
    for name, version in exports.versions.items():
        names[version].append(f"{name};")
    script, code, library = folder / "gov.map", folder / "gov.cpp", folder / exports.soname
    folder.mkdir(parents=True)
    script.write_text("".join(f"{v} {{ global: {' '.join(names[v])} }};\n" for v in names))
    code.write_text(source)
    link = [f"-Wl,-soname,{exports.soname}", f"-Wl,--version-script={script}", "-ldl"]
    run(*CXX, "-std=c++20", "-g", "-shared", "-fPIC", "-I", include, code, "-o", library, *link)
    return library
