"""What one small call costs in PyTorch and CuPy, on gov and on their own allocators."""

import os
from dataclasses import dataclass
from statistics import median

from harness import Contender, Harness
from paired import all_within, paired_ratio
from report import ABSENT, Section, Target, table
from team import Team, start_team

TORCH = Contender("gov", "PyTorch", "gov", "torch", script="small_calls.py", needs=("torch",))
CUPY = Contender("gov", "CuPy", "gov", "cupy", script="small_calls.py", needs=("cupy",))
WARM_TURNS, TURNS = 3, 120

# Turn by turn, the nanoseconds of a call on gov and on the framework's own allocator.
Pairs = list[tuple[float, float]]


@dataclass(frozen=True)
class Case:
    label: str
    framework: Contender
    statement: str
    stream: str
    allowed: float | None  # gov's time over the framework's


TORCH_EMPTY = "torch.empty(n, device=device)"
CASES = [
    Case("`torch.empty`, default stream", TORCH, TORCH_EMPTY, "default", 1),
    Case("`torch.empty`, a stream of the pool", TORCH, TORCH_EMPTY, "other", 1),
    Case("`torch.empty`, an `ExternalStream`", TORCH, TORCH_EMPTY, "external", 1),
    Case("`cupy.empty`, default stream", CUPY, "cupy.empty(n)", "default", 1.2),
    Case("`cupy.empty`, another stream", CUPY, "cupy.empty(n)", "other", 1.2),
    Case("CuPy's `a + a`, default stream", CUPY, "a + a", "default", None),
    Case("CuPy's `a + a`, another stream", CUPY, "a + a", "other", None),
]


def measure(team: Team, case: Case) -> Pairs:
    answers = [
        team.ask(case.framework, "turn", case.statement, case.stream, turn % 2 == 0)
        for turn in range(WARM_TURNS + TURNS)
    ]
    return [(got["gov_ns"], got["ns"]) for got in answers[WARM_TURNS:] if got]


def target(case: Case, allowed: float, pairs: Pairs) -> Target:
    claim = f"{case.label}: " + ("no slower" if allowed == 1 else f"within {allowed} x")
    if len(pairs) < TURNS:
        return Target(claim, ABSENT, None)
    interval = paired_ratio(pairs)
    return Target(claim, str(interval), all_within([interval], allowed))


def line(case: Case, pairs: Pairs) -> list[str]:
    if len(pairs) < TURNS:
        return [case.label, *[ABSENT] * 3]
    ours, theirs = (f"{median(side):,.0f}" for side in zip(*pairs, strict=True))
    return [case.label, ours, theirs, str(paired_ratio(pairs))]


def calls(harness: Harness) -> Section:
    with start_team(harness, [TORCH, CUPY], "calls") as team:
        team.at_once("steady", max(os.sched_getaffinity(0)))
        results = {case: measure(team, case) for case in CASES}
    harness.runs += [
        {"allocator": "gov", "workload": "calls", "case": case.label, "pairs_ns": pairs}
        for case, pairs in results.items()
        if pairs
    ]
    header = ["", "gov", "The framework's own", "gov's over that (90% interval)"]
    lines = [line(case, pairs) for case, pairs in results.items()]
    return Section(
        [table("Nanoseconds for a call and its free, from Python", header, lines)],
        [target(case, case.allowed, pairs) for case, pairs in results.items() if case.allowed],
    )
