"""Holds each released baseline, and the copy of its examples, to the commit of its release.

releases.py names the commit. abi/releases/VERSION has the proof of what that commit held, and under
examples/ the copies, at the paths that they had then.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from .baseline import PROVISIONAL
from .programs import run
from .proof import ProofError, object_id, proven_files, write_proof

RELEASES_FILE = "abi/checker/releases.py"
EXAMPLES = [
    "bindings/go/examples",
    "bindings/rust/gov/examples",
    "docs/frameworks.md",
    "docs/go.md",
    "docs/python.md",
    "docs/rust.md",
]


def differences(base: Path, folder: Path, expected: Mapping[str, str]) -> Iterator[str]:
    """Compares what is in `folder` with `expected`, whose paths start from `base`."""
    found = {
        str(path.relative_to(base)): path
        for path in folder.rglob("*")
        if path.is_symlink() or not path.is_dir()
    }
    for name in sorted(found.keys() | expected.keys()):
        if name not in found:
            yield f"{base / name} was removed"
        elif name not in expected:
            yield f"{base / name} was added"
        elif found[name].is_symlink() or (
            object_id("blob", found[name].read_bytes()) != expected[name]
        ):
            yield f"{base / name} was changed"


class Pin:
    """One release, in the source tree at `root`."""

    def __init__(self, root: Path, version: str, commit: str) -> None:
        self.root, self.commit = root, commit
        self.baseline = f"abi/baselines/{version}"
        self.folder = root / "abi/releases" / version
        self.examples = self.folder / "examples"

    def write(self) -> None:
        """Takes the proof and the examples from the repository, which must have the commit."""
        write_proof(self.folder, self.root, self.commit, [self.baseline, *EXAMPLES])
        for name, blob in proven_files(self.folder, self.commit, EXAMPLES).items():
            copy = self.examples / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(run("git", "-C", self.root, "cat-file", "blob", blob), "utf-8")

    def faults(self) -> list[str]:
        try:
            baseline = proven_files(self.folder, self.commit, [self.baseline])
            examples = proven_files(self.folder, self.commit, EXAMPLES)
        except ProofError as error:
            return [f"{self.folder}: {error}"]
        if not baseline:
            return [f"the commit has no {self.baseline}"]
        return [
            *differences(self.root, self.root / self.baseline, baseline),
            *differences(self.examples, self.examples, examples),
        ]


def moved_pins(root: Path, releases: Mapping[str, str], major: str) -> list[str]:
    """Finds each pin of this major version that the history has held and `releases` does not."""
    if not (root / ".git").exists():
        return []
    options = ["--patch", "--full-history", "--format=", "--ignore-missing"]
    history = run("git", "-C", root, "log", *options, "HEAD", "--", RELEASES_FILE)
    return [
        f"{version} was pinned to {commit}, and must stay so in {RELEASES_FILE}"
        for version, commit in sorted(set(re.findall(rf'"({major}\.\d+)": "(\w+)"', history)))
        if releases.get(version) != commit
    ]


def unpinned_baselines(root: Path, releases: Mapping[str, str]) -> list[str]:
    return [
        f"{folder.name} is released: add its commit to {RELEASES_FILE}, and run abi/check --pin"
        for folder in sorted(root.glob("abi/baselines/*"))
        if folder.is_dir() and folder.name not in releases and not (folder / PROVISIONAL).exists()
    ]


def broken_pins(root: Path, releases: Mapping[str, str], major: str) -> dict[str, list[str]]:
    """Gives the faults that were found, by what found them."""
    return {
        "history": moved_pins(root, releases, major),
        "not pinned": unpinned_baselines(root, releases),
        **{
            f"{version} at {commit[:7]}": Pin(root, version, commit).faults()
            for version, commit in releases.items()
        },
    }
