"""The build back end that pip calls. Flit packs the Python package, and this adds what is compiled.

It takes two settings, as in `pip wheel --config-settings build-dir=DIR`:

  build-dir=DIR  Compile in this folder and keep it. One that Meson has set up is used as it is.
  library=none   Pack only the Python package, for a libgov that is installed in some other way.

As a program it takes the build folder and the folder for the wheel, and prints the wheel's path.
"""

import base64
import csv
import hashlib
import io
import os
import sys
import tempfile
import zipfile
from pathlib import Path

import gov_compile
import gov_platform
from flit_core import buildapi

Settings = dict[str, str] | None

_PROJECT = Path(__file__).resolve().parents[1]
# In an interpreter that has the wheel, this reaches processes that PYTHONPATH does not.
_START_UP = b'import os; "GOV_RUN" in os.environ and __import__("_gov_run")\n'
# Only a wheel with the command has this, so that another never hides a gov that is on the PATH.
_ENTRY_POINTS = b"[console_scripts]\ngov = gov.__main__:main\n"

build_editable = buildapi.build_editable


class UnsupportedOperation(Exception):  # noqa: N818 - PEP 517 names it
    pass


def _has_library(settings: Settings) -> bool:
    """A copy of this folder alone has no sources for the library."""
    choice = (settings or {}).get("library")
    if choice not in (None, "none"):
        sys.exit(f"gov: the setting library is {choice!r}, and can only be none")
    return choice is None and (gov_compile.ROOT / "include/gov/gov.h").exists()


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    if not _has_library(config_settings):
        return []
    gov_compile.require_system_packages()  # before anything is downloaded
    return gov_compile.requirements()


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    raise UnsupportedOperation(
        "gov's sources are outside this folder. Build a wheel, or a tarball with `meson dist`."
    )


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    if not _has_library(config_settings):
        return str(buildapi.build_wheel(wheel_directory))
    with tempfile.TemporaryDirectory(prefix="gov-wheel-") as name:
        scratch = Path(name)
        build = Path((config_settings or {}).get("build-dir", scratch / "build"))
        compiled = gov_compile.compile_and_install(build, scratch / "installed")
        return _complete(scratch / buildapi.build_wheel(name), compiled, Path(wheel_directory))


def _complete(plain_wheel: Path, compiled: dict[str, Path], folder: Path) -> str:
    """Writes the whole wheel into the folder, and returns its name."""
    release = plain_wheel.name.removesuffix("-py3-none-any.whl")
    tag = f"py3-none-{gov_platform.tag(compiled.values())}"  # nothing links against Python
    with zipfile.ZipFile(plain_wheel) as plain:
        files = {name: plain.read(name) for name in plain.namelist()}
    files |= {f"gov/{name}": file.read_bytes() for name, file in compiled.items()}
    for header in (gov_compile.ROOT / "include/gov").glob("*.h"):
        files[f"gov/include/gov/{header.name}"] = header.read_bytes()
    files["_gov_run.py"] = files["gov/_startup/_gov_run.py"]
    files["gov-run.pth"] = _START_UP
    files[f"{release}.dist-info/entry_points.txt"] = _ENTRY_POINTS
    files[f"{release}.dist-info/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: gov\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = f"{release}.dist-info/RECORD"
    files[record] = _record(files, record)

    wheel = folder / f"{release}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name in sorted(files, key=lambda name: (".dist-info/" in name, name)):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name.startswith("gov/bin/") else 0o100644) << 16
            archive.writestr(entry, files[name], zipfile.ZIP_DEFLATED)
    return wheel.name


def _record(files: dict[str, bytes], own_name: str) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for name in sorted(files.keys() - {own_name}):
        digest = base64.urlsafe_b64encode(hashlib.sha256(files[name]).digest()).rstrip(b"=")
        rows.writerow([name, f"sha256={digest.decode()}", len(files[name])])
    rows.writerow([own_name, "", ""])
    return text.getvalue().encode()


def main() -> None:
    build, output = (Path(argument).resolve() for argument in sys.argv[1:])
    output.mkdir(parents=True, exist_ok=True)
    os.chdir(_PROJECT)  # as pip does
    print(output / build_wheel(str(output), {"build-dir": str(build)}))


if __name__ == "__main__":
    main()
