"""The part `spill`, on workers that make a Llama step's allocations on the host device."""

import contextlib
import os
import sys
import unittest
from pathlib import Path

import spill
from harness import ROOT, Harness
from team import Member, Team


def run(fault: str = "") -> tuple[Harness, spill.Runs, list[bool | None]]:
    harness = Harness(Path(os.environ["GOV_BUILD_ROOT"]), "host")
    worker = [sys.executable, "-B", str(ROOT / "tests/bench/workers/spill_stand_in.py"), fault]
    with contextlib.closing(Team(harness, "spill")) as team:
        for each in (spill.GOV, spill.PLAIN):
            team.members[each] = Member(worker, harness.environment(each))
        runs = spill.measure_gov(team, 2)
        section = spill.section(runs, spill.measure_peer(team, runs))
    return harness, runs, [each.met for each in section.targets]


class Spill(unittest.TestCase):
    def test_little_more_than_the_missing_bytes_spill_and_only_at_the_peak(self) -> None:
        harness, runs, verdicts = run()
        self.assertEqual((harness.errors, verdicts), ([], [True] * 8))
        live = runs[spill.USUAL].peaks["live"]
        for percent in spill.MOST_TIME:
            peaks = runs[spill.under(percent)].peaks
            self.assertLessEqual(peaks["held"], live * percent / 100)
            self.assertLess(peaks["spilled"], live * (100 - percent + 1) / 100)
        self.assertEqual(runs[spill.NEXT].peaks["spilled"] + runs[spill.AFTER].peaks["spilled"], 0)

    def test_other_results_and_slow_steps_miss_their_targets(self) -> None:
        self.assertEqual(run("corrupt")[2][:5], [False, True, False, True, False])
        self.assertEqual(run("slow")[2][:5], [True, False, True, False, True])

    def test_a_worker_that_ends_is_reported_and_its_targets_are_not_judged(self) -> None:
        harness, _, verdicts = run("exit")
        self.assertIn("a fault", harness.errors[0])
        self.assertEqual(verdicts[:5], [None] * 5)


if __name__ == "__main__":
    unittest.main()
