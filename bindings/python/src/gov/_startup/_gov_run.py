"""Installs gov in PyTorch and CuPy as soon as either has been imported, for `gov run`.

Importing this module sets that up. The sitecustomize beside it does so. A wheel also has a copy at
its top level, with a .pth file, for processes that have lost or ignore the PYTHONPATH of `gov run`.

Every process of the command pays for this, and most never import a framework. So until one does,
this imports nothing that the interpreter has not loaded already, and that rules out pathlib.
"""
# ruff: noqa: PTH110, PTH118, PTH120

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_HERE = os.path.dirname(__file__)
_PACKAGE = os.path.dirname(_HERE) if _HERE.endswith("/gov/_startup") else os.path.join(_HERE, "gov")

# Each framework's module, and the arguments with which gov's install() starts no GPU.
_FRAMEWORKS: dict[str, dict[str, object]] = {"torch": {"devices": ()}, "cupy": {}}
# The package's name in a program that has something else called gov.
_PRIVATE_NAME = "_gov"


def _package_name() -> str:
    """A gov that the program can import is preferred, so that the two share their state."""
    from importlib.util import find_spec

    spec = find_spec("gov")
    folders = (spec and spec.submodule_search_locations) or ()
    is_gov = any(os.path.exists(os.path.join(folder, "_abi.py")) for folder in folders)
    return "gov" if is_gov else _PRIVATE_NAME


def _install(framework: str) -> None:
    try:
        getattr(__import__(_package_name()), framework).install(**_FRAMEWORKS[framework])
    except Exception as error:  # the program runs without gov, as it must where there is no GPU
        if sys.stderr:
            sys.stderr.write(f"gov: {framework} keeps its own allocator: {error}\n")


class _InstallingLoader:
    """Stands in for a framework's loader until the module runs, and installs gov after that."""

    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: "Any") -> None:
        framework = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _install(framework)


class _FrameworkFinder:
    """Comes first among the finders. It has the others find a framework, and wraps the loader."""

    def find_spec(
        self, name: str, path: "Any" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in _FRAMEWORKS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
            if spec:
                if hasattr(spec.loader, "exec_module"):  # a mere folder of that name has no loader
                    spec.loader = _InstallingLoader(spec.loader)
                found: ModuleSpec = spec
                return found
        return None


class _PackageFinder:
    """Comes last. It gives an interpreter that lacks gov the package, and nothing beside it."""

    def find_spec(
        self, name: str, path: "Any" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in ("gov", _PRIVATE_NAME):
            return None
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, os.path.join(_PACKAGE, "__init__.py"))


sys.meta_path.insert(0, _FrameworkFinder())
sys.meta_path.append(_PackageFinder())
for _framework in _FRAMEWORKS:
    if _framework in sys.modules:  # a .pth file has imported it
        _install(_framework)
