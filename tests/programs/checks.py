"""What the tests ask of an outcome. A failure shows the end of the program's output."""

import pytest
from launcher import Launcher, Outcome


def require(holds: object, problem: str, *outcomes: Outcome) -> None:
    if not holds:
        pytest.fail("\n".join([problem, *map(str, outcomes)]), pytrace=False)


def check_passed(*outcomes: Outcome) -> None:
    failed = [each for each in outcomes if each.status != 0]
    require(not failed, f"{len(failed)} of {len(outcomes)} runs failed.", *failed)


def check_served(
    launcher: Launcher, outcome: Outcome, processes: int = 1, remarks: int = 0
) -> None:
    """gov made only so many remarks, and served each framework in that many processes."""
    check_passed(outcome)
    require(len(outcome.remarks()) == remarks, f"gov said {outcome.remarks()}.", outcome)
    if launcher.traces:
        traces = outcome.traced_tags()
        for framework in {"torch", "cupy"}.intersection(outcome.job.needs):
            served = sum(framework in tags for tags in traces)
            require(served >= processes, f"{served} traces have {framework}: {traces}.", outcome)
