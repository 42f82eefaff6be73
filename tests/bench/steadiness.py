"""Hard cases cost about what easy ones do: a shared core, a crowded refusal, many brief streams."""

from dataclasses import dataclass

from harness import Contender, Figures, Harness
from report import Section, Target, at_most, named_cells, ratio, table, times

MOST_RATIO = 3


@dataclass(frozen=True)
class Case:
    label: str
    baseline: str
    workload: str
    variant: str = ""


CASES = [
    Case("A pair beside a busy thread on its core", "under a mutex", "shared_core", "same"),
    Case("A pair beside a busy thread at nice 19", "under a mutex", "shared_core", "nice"),
    Case("A refusal with 10,000 live buffers", "with 300", "refusal"),
    Case("The 8,000th brief stream", "the 1,000th", "brief_streams"),
    Case("The 8,000th brief stream, each waited for", "the 1,000th", "brief_streams", "waited"),
]
# Each workload's arguments in a full run, and in a quick one, which is too short to judge by.
ARGUMENTS = {
    "shared_core": ({"pairs": 100}, {"pairs": 2}),
    "refusal": ({"few": 300, "many": 10_000}, {"few": 300, "many": 400}),
    "brief_streams": ({"few": 1_000, "many": 8_000}, {"few": 100, "many": 200}),
}


def measure(harness: Harness, case: Case) -> Figures | None:
    worker = Contender("gov", "gov", "steadiness", case.variant)
    arguments = ARGUMENTS[case.workload][harness.quick]
    return harness.row([worker], case.workload, case=case.label, **arguments)[worker]


def target(case: Case, figures: Figures | None) -> Target:
    claim = f"{case.label}: at most {MOST_RATIO} x {case.baseline}"
    return at_most(claim, ratio(figures, "hard", "baseline"), MOST_RATIO)


def steadiness(harness: Harness) -> Section:
    results = {case: measure(harness, case) for case in CASES}
    rows = [
        [
            case.label,
            *named_cells(got, ["hard", "baseline"], ",.2f"),
            case.baseline,
            times(ratio(got, "hard", "baseline")),
            times(ratio(got, "hard_p99", "baseline_p99")),
        ]
        for case, got in results.items()
    ]
    header = ["Case", "gov", "Baseline", "Which is", "Ratio", "At the 99th percentile"]
    return Section(
        [table("Steadiness: microseconds", header, rows)],
        [target(case, None if harness.quick else got) for case, got in results.items()],
    )
