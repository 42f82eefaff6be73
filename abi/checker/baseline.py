"""A recorded release: its headers, its frozen list and its client. All of it is text."""

import shutil
import tempfile
from pathlib import Path

from .facts import Facts, appended_structs, changed_facts, exports_of, format_facts, parse_facts
from .headers import Headers
from .library import build_library
from .programs import CC, CheckError, attempt, run

FROZEN_LIST = "frozen.txt"
PROVISIONAL = "provisional"
ABIDIFF_ERROR, ABIDIFF_CHANGE = 0b0011, 0b1100


def record(folder: Path, include: Path, facts: Facts, client: Path, *, provisional: bool) -> None:
    shutil.copytree(include / "gov", folder / "include" / "gov")
    shutil.copy(client, folder / "client.c")
    (folder / FROZEN_LIST).write_text(format_facts(facts))
    if provisional:
        (folder / PROVISIONAL).write_text("Not released: abi/check --record may replace it.\n")


def stub_source(headers: Headers) -> str:
    bodies = (f"{f.head} {{ __builtin_trap(); }}\n" for f in headers.functions.values())
    return headers.source + "".join(bodies)


def exports_only() -> list[str]:
    """Spares abidiff reading the library's own types, most of its work. Version 2.0 cannot."""
    option = "--exported-interfaces-only"
    return [option] if option in attempt("abidiff", "--help").stdout else []


class Baseline:
    """Builds the release's stub library and its client in `scratch`."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.facts = parse_facts((folder / FROZEN_LIST).read_text())
        if "library soname" not in self.facts:
            raise CheckError(f"{folder / FROZEN_LIST} names no library")
        self.headers = Headers(folder / "include")
        self.scratch = Path(tempfile.mkdtemp(dir=scratch))
        include, exports = self.headers.include, exports_of(self.facts)
        self.stub = build_library(stub_source(self.headers), include, exports, self.scratch / "lib")
        self.client = self.scratch / "client"
        # Linked against the stub, so that it asks for the release's soname and symbol versions.
        run(*CC, "-I", include, folder / "client.c", self.stub, "-Wl,-z,now", "-o", self.client)

    def breaks(self, library: Path, headers: Headers, facts: Facts) -> dict[str, list[str]]:
        """What each of the three comparisons finds."""
        return {
            "frozen list": changed_facts(self.facts, facts),
            "abidiff": self._abidiff(library, headers, facts),
            "client": self._run_client(library, facts),
        }

    def _abidiff(self, library: Path, headers: Headers, facts: Facts) -> list[str]:
        # abidiff does not know struct_size. This suppression hides more than it names, even a slot
        # inserted in the middle, so a struct gets one only once it is known to be appended to.
        rules = [
            f"[suppress_type]\nname = {name}\nhas_data_member_inserted_at = end\n"
            for name in appended_structs(self.facts, facts)
        ]
        suppressions = self.scratch / "suppressions"
        suppressions.write_text("".join(rules))
        done = attempt(
            *("abidiff", "--no-default-suppression", "--no-added-syms", "--fail-no-debug-info"),
            *("--suppressions", suppressions, "--drop-private-types"),
            *exports_only(),
            *("--headers-dir1", self.headers.include, "--headers-dir2", headers.include),
            *(self.stub, library),
        )
        if done.returncode < 0 or done.returncode & ABIDIFF_ERROR:
            raise CheckError(f"abidiff ended with {done.returncode}:\n{done.stdout}{done.stderr}")
        return [done.stdout.strip()] if done.returncode & ABIDIFF_CHANGE else []

    def _run_client(self, library: Path, facts: Facts) -> list[str]:
        if facts["library soname"] != self.stub.name:
            return [f"it needs {self.stub.name}"]
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        (folder / self.stub.name).symlink_to(library)
        done = attempt(self.client, LD_LIBRARY_PATH=str(folder))
        return (
            [f"it ended with {done.returncode}: {done.stderr.strip()}"] if done.returncode else []
        )
