"""The benchmark's exit status follows from its verdicts. No worker runs."""

import io
import unittest
from contextlib import redirect_stdout
from typing import ClassVar
from unittest.mock import patch

from harness import Contender, Figures, Harness, Row
from run import main


class Recorded(Harness):
    """Gives `figures` in place of running a worker. Each target is met with nothing to spare."""

    figures: ClassVar[Figures] = {
        "ns_per_pair": 150,
        "c_ns_per_pair": 120,
        "bare_ns_per_pair": 150,
        "empty_calls_ns": 10,
        "heap_allocations_per_pair": 0,
        "few_ns": 50,
        "many_ns": 500,
        "read_ns": 150,
        "ratio": 3,
        "filled_host_bytes": 128,
    }

    def row(self, contenders: list[Contender], workload: str, **arguments: object) -> Row:
        # The ratio of many blocks to few is far above the one that streams are allowed.
        return dict.fromkeys(
            contenders, self.figures | ({"ratio": 10} if workload == "blocks" else {})
        )


class ExitStatus(unittest.TestCase):
    def outcome(self, **changes: float) -> tuple[int, set[str]]:
        """The status of a run, and how the claims of its missed targets start."""
        printed = io.StringIO()
        with (
            patch.dict(Recorded.figures, changes),
            patch("run.Harness", Recorded),
            patch("run.describe_device", return_value=("a machine", 1 << 40)),
            patch("sys.argv", ["run.py", "scaling", "languages", "--build=.", "--device=host"]),
            redirect_stdout(printed),
        ):
            status = main()
        self.assertNotIn("not judged", printed.getvalue())
        lines = printed.getvalue().splitlines()
        return status, {line.split()[1] for line in lines if "NOT MET" in line}

    def test_it_is_0_if_every_target_is_met(self) -> None:
        self.assertEqual(self.outcome(), (0, set()))

    def test_go_must_be_no_slower_than_bare_cgo(self) -> None:
        self.assertEqual(self.outcome(bare_ns_per_pair=149), (1, {"Go:"}))

    def test_a_million_blocks_may_add_three_random_reads(self) -> None:
        self.assertEqual(self.outcome(many_ns=501), (1, {"1,000,000"}))
        self.assertEqual(self.outcome(read_ns=149), (1, {"1,000,000"}))


if __name__ == "__main__":
    unittest.main()
