"""The plan benchmark: a warm run beside a bare graph, and beside no graph at all."""

from harness import Figures, Harness
from report import ABSENT, Section, Target, named_cells, table

ROUNDS = 5001
ALLOWED_MICROSECONDS = 2
WAYS = {
    "gov": "gov",
    "bare": "cuGraphLaunch and a wait",
    "separate": "cuMemAllocAsync and separate launches",
}


def overhead_target(figures: Figures | None) -> Target:
    claim = f"A warm plan: at most {ALLOWED_MICROSECONDS} microseconds more than a bare graph"
    if figures is None:
        return Target(claim, ABSENT, None)
    more = figures["gov"] - figures["bare"]
    return Target(claim, f"{more:+.2f} microseconds", more <= ALLOWED_MICROSECONDS)


def plans(harness: Harness) -> Section:
    figures = harness.compare("plans", "encoder", rows=4, length=16, rounds=ROUNDS)
    times = table(
        "The example encoder in F32: microseconds for a run",
        ["Bucket", *WAYS.values()],
        [["4 x 16", *named_cells(figures, list(WAYS), ",.2f")]],
    )
    return Section([times], [overhead_target(figures)])
