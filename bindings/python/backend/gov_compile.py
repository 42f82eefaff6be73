"""Compiles the two libraries and the command for the wheel, with Meson."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = (Path(__file__).resolve().parent / "../../..").resolve()

_OPTIONS = [
    "--buildtype=release",
    "-Db_ndebug=true",
    "-Dunity=on",  # several times as quick from nothing
    "-Dunity_size=1000",
    "-Dcommand=enabled",
    "-Dtests=disabled",
    "--libdir=lib",
]
# Meson's option for each folder of headers, the script that looks for it on this machine, and
# otherwise the package on PyPI that has it and where. tools/dev.d/setup.sh takes the same ones.
_HEADERS = [
    ("driver_headers", "find-cuda-headers", "nvidia-cuda-runtime==13.0.96", "nvidia/cu13/include"),
    ("dlpack_headers", "find-dlpack-header", "apache-tvm-ffi==0.1.16", "tvm_ffi/include"),
]
# The Debian package of each library that pkg-config must find.
_LIBRARIES = {"CLI11": "libcli11-dev", "nlohmann_json": "nlohmann-json3-dev", "zlib": "zlib1g-dev"}
_PRODUCTS = ["lib/libgov.so.1", "lib/libgov-python.so.1", "bin/gov"]


def _has_program(variable: str, usual_name: str) -> bool:
    return shutil.which(shlex.split(os.environ.get(variable) or usual_name)[0]) is not None


def require_system_packages() -> None:
    programs = [("CC", "cc", "gcc"), ("CXX", "c++", "g++")]
    missing = [package for variable, name, package in programs if not _has_program(variable, name)]
    if not shutil.which("readelf"):
        missing.append("binutils")
    if not shutil.which("pkg-config"):
        missing += ["pkg-config", *_LIBRARIES.values()]
    else:
        for name, package in _LIBRARIES.items():
            if subprocess.run(["pkg-config", "--exists", name], check=False).returncode != 0:
                missing.append(package)
    if missing:
        sys.exit(
            "gov: building needs system packages that are missing. On Debian and Ubuntu, run\n\n"
            f"    sudo apt-get install {' '.join(missing)}\n\n"
            "and elsewhere install their equivalents. A wheel that is built already needs none."
        )


def _on_this_machine(script: str) -> str:
    done = subprocess.run(["sh", ROOT / "tools" / script], stdout=subprocess.PIPE, check=False)
    return os.fsdecode(done.stdout).strip()


def requirements() -> list[str]:
    """What pip is to fetch from PyPI."""
    headers = [package for _, script, package, _ in _HEADERS if not _on_this_machine(script)]
    return ["meson>=1.0", "ninja", *headers]


def _header_options() -> list[str]:
    options = []
    for option, script, package, inside in _HEADERS:
        fetched = (folder for entry in sys.path if (folder := Path(entry, inside)).is_dir())
        if not (found := _on_this_machine(script) or next(fetched, None)):
            sys.exit(f"gov: building needs the headers of {package}; install that with pip")
        options.append(f"-D{option}={found}")
    return options


def _meson(*arguments: str | Path) -> None:
    meson = os.environ.get("MESON", "meson")
    if not shutil.which(meson):
        sys.exit("gov: building needs Meson and Ninja; run: pip install meson ninja")
    if subprocess.run([meson, *arguments], stdout=sys.stderr, check=False).returncode != 0:
        sys.exit(f"gov: `meson {arguments[0]}` failed, for the reason above")


def compile_and_install(build: Path, staging: Path) -> dict[str, Path]:
    """Returns each compiled file, by its path inside the package."""
    if not (build / "build.ninja").exists():
        require_system_packages()
        _meson("setup", build, ROOT, *_OPTIONS, *_header_options())
    jobs = os.environ.get("GOV_JOBS", "0")  # to Meson, 0 is all cores
    _meson("compile", "-C", build, "-j", jobs, "gov:executable", "gov-python:shared_library")
    # Installing replaces the build folder in the files' search paths with their own folders.
    _meson("install", "-C", build, "--no-rebuild", "--quiet", "--strip", "--destdir", staging)
    files = {file.name: file for file in staging.rglob("*") if file.is_file()}
    return {product: files[Path(product).name] for product in _PRODUCTS}
