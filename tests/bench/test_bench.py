"""The benchmark runs on the host device, and its verdicts follow from its figures."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from operator import itemgetter
from pathlib import Path

import frameworks
from allocation import GOV, PEERS, TRACES, capped_target
from harness import Harness, Row
from plans import overhead_target
from report import lead_target


def churn_verdict(ours: float, *peers: float | None) -> bool | None:
    row: Row = {GOV: {"ns": ours}}
    for peer, ns in zip(PEERS, peers, strict=False):
        row[peer] = {"ns": ns} if ns else None
    return lead_target("", row, GOV, itemgetter("ns"), 5).met


def capped_row(held: float = 100, **more: float) -> Row:
    return {GOV: {"peak_held_bytes": held, "limit_bytes": 100, **more}}


class Verdicts(unittest.TestCase):
    def test_a_lead_is_over_the_fastest_peer(self) -> None:
        self.assertIs(churn_verdict(100, 500, 9000), True)
        self.assertIs(churn_verdict(100, 499, 9000), False)

    def test_a_missing_peer_cannot_help_to_meet_a_target(self) -> None:
        self.assertIsNone(churn_verdict(100, None, 9000))
        self.assertIs(churn_verdict(100, None, 200), False)

    def test_the_cap_must_hold_on_every_trace(self) -> None:
        others = [capped_row()] * (len(TRACES) - 1)
        self.assertIs(capped_target([*others, capped_row()]).met, True)
        self.assertIs(capped_target([*others, capped_row(failed_in_pass=4)]).met, False)
        self.assertIs(capped_target([*others, capped_row(held=101)]).met, False)
        self.assertIsNone(capped_target(others).met)

    def test_a_plan_is_judged_by_what_it_adds_to_the_bare_graph(self) -> None:
        self.assertIs(overhead_target({"gov": 32, "bare": 30}).met, True)
        self.assertIs(overhead_target({"gov": 32.1, "bare": 30}).met, False)
        self.assertIsNone(overhead_target(None).met)

    def test_a_model_must_match_keep_pace_and_hold_less(self) -> None:
        def verdicts(**ours: float) -> list[bool | None]:
            peer = {"bert_result": 7.0, "bert_ms": 100.0, "bert_held": 100.0}
            row: Row = {frameworks.GOV: peer | ours, frameworks.PLAIN: peer}
            return [each.met for each in frameworks.workload_targets(row, "bert")]

        self.assertEqual(verdicts(bert_ms=100.9, bert_held=99), [True] * 3)
        self.assertEqual(verdicts(bert_ms=101.1, bert_result=8), [False] * 3)

    def test_a_limit_counts_only_if_gov_gets_the_result_and_pytorch_runs_out(self) -> None:
        def verdict(*results: float) -> bool | None:
            row: Row = {
                each: {f"result_under_{at}": result for at in frameworks.LIMITS}
                | {"gpt2_first_result": 7}
                for each, result in zip((frameworks.GOV, frameworks.PLAIN), results, strict=True)
            }
            return frameworks.limit_target(row).met

        self.assertIs(verdict(7, 0), True)
        self.assertEqual([verdict(7, 7), verdict(0, 0), verdict(8, 0)], [False] * 3)


class OnTheHost(unittest.TestCase):
    build = Path(os.environ.get("GOV_BUILD_ROOT", "build"))

    def test_every_part_runs_and_the_peers_are_skipped(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / "figures.json"
            script = Path(__file__).with_name("run.py")
            options = ["--device=host", "--quick", f"--build={self.build}", f"--json={output}"]
            printed = subprocess.check_output([sys.executable, "-B", script, *options], text=True)
            runs = json.loads(output.read_text())["runs"]
        self.assertEqual(
            [run["workload"] for run in runs], ["churn"] * 4 + ["trace", "capped", "churn"]
        )
        for run in runs[:4]:
            self.assertIn(f"| {run['ns_per_pair']:,.1f} |", printed)
            self.assertGreater(run["ns_per_pair"], 0)
        for run in runs[4:6]:
            self.assertGreaterEqual(run["peak_held_bytes"], run["peak_live_bytes"])
        self.assertIn("Skipped PyTorch: it needs a GPU", printed)

    def test_a_cap_below_the_peak_stops_the_pass(self) -> None:
        figures = Harness(self.build, "host").row([GOV], "capped", trace=TRACES[-1], cap=0.5)[GOV]
        assert figures is not None
        self.assertEqual(figures["failed_in_pass"], 1)

    def test_a_worker_that_fails_is_an_error_and_gives_no_figure(self) -> None:
        harness = Harness(self.build, "host")
        self.assertIsNone(harness.row([GOV], "trace", trace="no-such-file")[GOV])
        self.assertIn("cannot open", harness.errors[0])


if __name__ == "__main__":
    unittest.main()
