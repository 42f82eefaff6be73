"""The checker as abi/check starts it: its verdict on this build, its exit codes, and recording."""

import sys
from pathlib import Path

from checker.programs import attempt
from planting import LIBRARY, Planting, declare


class Command(Planting):
    def expect(self, status: int, words: str, *arguments: str | Path) -> None:
        done = attempt(sys.executable, "-B", "-m", "checker", "--library", LIBRARY, *arguments)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        self.assertIn(words, done.stdout + done.stderr)

    def test_this_build_keeps_the_rules_and_serves_every_baseline(self) -> None:
        self.expect(0, ": compatible")

    def test_a_break_fails_the_check(self) -> None:
        earlier = self.release(declare("GOV_API void gov_gone(void);"))
        self.expect(1, "earlier: BROKEN", "--baselines", earlier.parent)

    def test_having_no_baseline_is_not_a_pass(self) -> None:
        self.expect(2, "there is no baseline", "--baselines", self.new_folder())

    def test_a_provisional_baseline_is_replaced_and_a_released_one_is_not(self) -> None:
        baselines = self.new_folder()
        self.expect(0, "Recorded", "--record", "--baselines", baselines)
        (folder,) = baselines.iterdir()
        (folder / "include/gov/stale.h").touch()
        self.expect(0, "Recorded", "--release", "--baselines", baselines)
        self.assertFalse((folder / "include/gov/stale.h").exists())
        self.expect(2, "is released", "--record", "--baselines", baselines)
