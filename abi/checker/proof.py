"""Proves which files a commit had, without a repository.

Git names each object by a hash of its bytes. A commit holds the id of its top tree, and a tree
holds the ids of its files and folders. So the commit's text and the listings of the trees on the
way to a path tie that path's files to the commit's id. A proof is a folder with those two.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from .programs import run

COMMIT, TREES = "commit.txt", "trees.txt"
TOP = PurePosixPath()


class ProofError(Exception):
    """The proof is not one of the commit."""


class Entry(NamedTuple):
    """One line of `git ls-tree`."""

    mode: str
    kind: str
    id: str
    path: PurePosixPath

    @staticmethod
    def parse(line: str) -> "Entry":
        mode, kind, name, path = line.split(maxsplit=3)
        return Entry(mode, kind, name, PurePosixPath(path))

    def in_tree_object(self) -> bytes:
        return f"{self.mode.lstrip('0')} {self.path.name}\0".encode() + bytes.fromhex(self.id)


def object_id(kind: str, content: bytes) -> str:
    return hashlib.sha1(f"{kind} {len(content)}\0".encode() + content).hexdigest()


def is_inside(path: PurePosixPath, wanted: Iterable[str]) -> bool:
    return any(map(path.is_relative_to, wanted))


def must_be_listed(tree: PurePosixPath, wanted: Sequence[str]) -> bool:
    return is_inside(tree, wanted) or any(tree in PurePosixPath(each).parents for each in wanted)


def write_proof(folder: Path, repository: Path, commit: str, wanted: Sequence[str]) -> None:
    text = run("git", "-C", repository, "cat-file", "commit", commit)
    lines = run("git", "-C", repository, "ls-tree", "-r", "-t", commit).splitlines(keepends=True)
    needed = (line for line in lines if must_be_listed(Entry.parse(line).path.parent, wanted))
    folder.mkdir(parents=True)
    (folder / COMMIT).write_text(text, "utf-8")
    (folder / TREES).write_text("".join(needed), "utf-8")


def proven_files(folder: Path, commit: str, wanted: Sequence[str]) -> dict[str, str]:
    """Gives the object id of each file that `commit` had at or under the `wanted` paths."""
    listings: dict[PurePosixPath, list[Entry]] = defaultdict(list)

    def walk(tree: PurePosixPath, tree_id: str) -> Iterator[Entry]:
        if object_id("tree", b"".join(map(Entry.in_tree_object, listings[tree]))) != tree_id:
            raise ProofError(f"{TREES} does not list {tree}/ as the commit had it")
        for entry in listings[tree]:
            # The mode says what an entry is, since the hash does not cover the word beside it.
            if entry.mode.lstrip("0") != "40000":
                yield entry
            elif must_be_listed(entry.path, wanted):
                yield from walk(entry.path, entry.id)

    try:
        text = (folder / COMMIT).read_bytes()
        if object_id("commit", text) != commit:
            raise ProofError(f"{COMMIT} is not the commit's text")
        for entry in map(Entry.parse, (folder / TREES).read_text("utf-8").splitlines()):
            listings[entry.path.parent].append(entry)
        files = walk(TOP, text.split()[1].decode())
        return {str(each.path): each.id for each in files if is_inside(each.path, wanted)}
    except (OSError, ValueError) as error:
        raise ProofError(f"the proof cannot be read: {error}") from error
