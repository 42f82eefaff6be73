"""No edit to a released baseline, to its examples or to their proof gets past the pins."""

import os
import shutil
import sys
from pathlib import Path
from unittest import mock

from checker.pins import RELEASES_FILE, Pin, broken_pins
from checker.programs import attempt, run
from checker.proof import object_id
from checker.releases import RELEASES
from planting import LIBRARY, ROOT, Planting

BASELINE, PROOF = "abi/baselines/1.0", "abi/releases/1.0"
FROZEN = f"{BASELINE}/frozen.txt"


def replace(path: Path, old: str, new: str) -> None:
    text = path.read_text()
    assert old in text, f"{path} should have {old!r}"
    path.write_text(text.replace(old, new))


def append_line(path: Path) -> None:
    path.write_text(path.read_text() + "\n")


class Tarball(Planting):
    """Each test edits a copy of abi/ that has no repository around it."""

    def setUp(self) -> None:
        self.root = self.new_folder()
        shutil.copytree(ROOT / "abi", self.root / "abi")
        self.releases = dict(RELEASES)

    def faults(self) -> str:
        found = broken_pins(self.root, self.releases, "1")
        return "\n".join(fault for faults in found.values() for fault in faults)

    def test_an_unedited_copy_passes(self) -> None:
        self.assertEqual(self.faults(), "")

    def test_a_changed_or_removed_file_is_found(self) -> None:
        for name in [
            FROZEN,
            f"{BASELINE}/client.c",
            f"{BASELINE}/include/gov/sleep.h",
            f"{PROOF}/examples/docs/python.md",
            f"{PROOF}/examples/bindings/go/examples/eager_allocator/eager/eager.go",
            f"{PROOF}/examples/bindings/rust/gov/examples/eager_allocator/main.rs",
        ]:
            append_line(self.root / name)
            self.assertIn(f"{name} was changed", self.faults())
            (self.root / name).unlink()
            self.assertIn(f"{name} was removed", self.faults())

    def test_an_added_file_is_found(self) -> None:
        for name in ["provisional", ".hidden", "include/stdint.h"]:
            (self.root / BASELINE / name).touch()
            self.assertIn(f"{BASELINE}/{name} was added", self.faults())

    def test_a_link_in_place_of_a_file_is_found(self) -> None:
        (self.root / FROZEN).rename(self.root / "elsewhere")
        (self.root / FROZEN).symlink_to(self.root / "elsewhere")
        self.assertIn(f"{FROZEN} was changed", self.faults())

    def test_a_removed_baseline_is_found_with_or_without_its_proof(self) -> None:
        shutil.rmtree(self.root / BASELINE)
        self.assertIn(f"{FROZEN} was removed", self.faults())
        shutil.rmtree(self.root / PROOF)
        self.assertIn("the proof cannot be read", self.faults())

    def test_a_listing_that_follows_the_edit_is_found(self) -> None:
        before = object_id("blob", (self.root / FROZEN).read_bytes())
        append_line(self.root / FROZEN)
        after = object_id("blob", (self.root / FROZEN).read_bytes())
        replace(self.root / PROOF / "trees.txt", before, after)
        self.assertIn(f"does not list {BASELINE}/ as the commit had it", self.faults())

    def test_a_commit_text_that_names_another_tree_is_found(self) -> None:
        text = self.root / PROOF / "commit.txt"
        replace(text, text.read_text().split()[1], object_id("tree", b""))
        self.assertIn("is not the commit's text", self.faults())

    def test_a_released_baseline_needs_a_pin_and_a_provisional_one_does_not(self) -> None:
        later = shutil.copytree(self.root / BASELINE, self.root / "abi/baselines/1.999")
        self.assertIn("1.999 is released: add its commit", self.faults())
        (later / "provisional").touch()
        self.assertEqual(self.faults(), "")


class Clone(Tarball):
    """The same edits in a repository that lacks the release's commit, as a shallow clone does."""

    def setUp(self) -> None:
        super().setUp()
        others = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        settings = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        environment = mock.patch.dict(os.environ, others | settings, clear=True)
        environment.start()
        self.addCleanup(environment.stop)
        self.git("init")
        self.commit()

    def git(self, *arguments: str) -> str:
        return run("git", "-C", self.root, "-c", "user.name=gov", "-c", "user.email=", *arguments)

    def commit(self) -> str:
        self.git("add", "--all")
        self.git("commit", "--message", "A change")
        return self.git("rev-parse", "HEAD").strip()

    def test_a_new_release_is_pinned_from_its_commit(self) -> None:
        later = shutil.copytree(self.root / BASELINE, self.root / "abi/baselines/1.999")
        self.releases["1.999"] = self.commit()
        Pin(self.root, "1.999", self.releases["1.999"]).write()
        self.assertEqual(self.faults(), "")
        append_line(later / "client.c")
        self.assertIn("1.999/client.c was changed", self.faults())

    def test_a_pin_that_moves_to_the_commit_of_an_edit_is_found(self) -> None:
        append_line(self.root / FROZEN)
        self.releases["1.0"] = self.commit()
        replace(self.root / RELEASES_FILE, RELEASES["1.0"], self.releases["1.0"])
        shutil.rmtree(self.root / PROOF)
        Pin(self.root, "1.0", self.releases["1.0"]).write()
        self.commit()
        self.assertIn(f"1.0 was pinned to {RELEASES['1.0']}", self.faults())

    def test_a_pin_that_goes_with_its_baseline_is_found(self) -> None:
        replace(self.root / RELEASES_FILE, f'"1.0": "{self.releases.pop("1.0")}",', "")
        shutil.rmtree(self.root / BASELINE)
        self.commit()
        self.assertIn(f"1.0 was pinned to {RELEASES['1.0']}", self.faults())


class Command(Planting):
    def test_each_release_is_pinned_to_its_commit(self) -> None:
        """Without a history to compare with, this is what notices a pin that has moved."""
        self.assertEqual(RELEASES["1.0"], "9441b80268cfee96398ad768eb95adcac203e7d6")
        self.assertEqual(RELEASES["1.1"], "a823f1f7123090da56ea1879a8a2a45aba5f694c")

    def test_a_baseline_that_is_rewritten_with_a_header_fails_the_check(self) -> None:
        root = self.new_folder()
        for folder in ["abi", "include"]:
            shutil.copytree(ROOT / folder, root / folder)
        name = "GOV_ERROR_CAPTURING"
        for path in ["include/gov/status.h", f"{BASELINE}/include/gov/status.h", FROZEN]:
            replace(root / path, name, f"{name}_RENAMED")
        search = f"{root / 'abi'}:{os.environ['PYTHONPATH']}"
        command = (sys.executable, "-B", "-m", "checker", "--library", str(LIBRARY))
        for arguments in [(), ("--record",), ("--pin",)]:
            done = attempt(*command, *arguments, PYTHONPATH=search)
            self.assertEqual(done.returncode, 1, done.stdout + done.stderr)
            self.assertIn(f"{FROZEN} was changed", done.stdout)
