"""Real models in PyTorch, on gov and on PyTorch's own allocator."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from statistics import median

from harness import Contender, Figures, Harness, Row
from paired import Interval, all_within, paired_ratio
from report import ABSENT, Section, Target, cells, lead, lead_target, table, times
from team import Team, start_team

GOV = Contender("gov", "gov", "gov", "gov", script="on_pytorch.py")
PLAIN = Contender("torch", "PyTorch", "torch", "plain", script="on_pytorch.py")
EXPANDABLE = Contender(
    "torch-expandable", "PyTorch, expandable", "torch", "expandable", script="on_pytorch.py"
)
CONTENDERS = [GOV, PLAIN, EXPANDABLE]
# Peaks are of the whole process, so the smaller workload goes first.
WORKLOADS = {"bert": "BERT inference on four streams", "gpt2": "GPT-2 training"}
# About a tenth of a second, in which the processor's speed drifts little. BERT's is a step on each
# of its streams, and must be a multiple of them for a step to keep its stream.
STEPS_A_TURN = {"bert": 4, "gpt2": 2}
# In hundredths of the training's peak live bytes.
LIMITS = (110, 103, 101)
MOST_TIME = 1.01
MIB = 1 << 20

# For each timed pass, each turn's share of a step's milliseconds.
Passes = dict[Contender, list[list[float]]]


@dataclass
class Results:
    row: Row
    passes: dict[str, Passes] = field(default_factory=dict)

    def add(self, answers: dict[Contender, Figures], name: str) -> None:
        """`name` may have a place for each figure's own name."""
        for each, figures in answers.items():
            named = {name.format(key): value for key, value in figures.items()}
            self.row[each] = (self.row[each] or {}) | named


def timed_passes(team: Team, steps: int, steps_a_turn: int, rounds: int) -> Passes:
    passes: Passes = {each: [[] for _ in range(rounds)] for each in team.members}
    for number in range(rounds):
        for turn, step in enumerate(range(0, steps, steps_a_turn)):
            answers = team.in_turn("run", step, step + steps_a_turn, first=number + turn)
            for each, figures in answers.items():
                passes[each][number].append(figures["ms"] / steps)
    return passes


def run_workload(harness: Harness, team: Team, key: str, results: Results) -> None:
    steps = max((int(got["steps"]) for got in team.at_once("load", key).values()), default=0)
    first = team.in_turn("run", 0, steps)
    results.add({each: {"ms": got["ms"] / steps} for each, got in first.items()}, f"{key}_ms_first")
    results.add(team.at_once("result"), f"{key}_first_result")
    team.in_turn("run", 0, steps)
    team.at_once("steady", max(os.sched_getaffinity(0)))
    steps_a_turn = max(steps, 1) if harness.whole_passes else STEPS_A_TURN[key]
    rounds = harness.rounds * 2 if key == "bert" else harness.rounds
    results.passes[key] = timed_passes(team, steps, steps_a_turn, rounds)
    results.add(team.at_once("finish"), key + "_{}")


def measure(harness: Harness, team: Team) -> Results:
    results = Results(dict.fromkeys(CONTENDERS))
    for key in WORKLOADS:
        run_workload(harness, team, key, results)
    if first := next((results.row[each] for each in team.members), None):
        for percent in LIMITS:
            limit = int(first["gpt2_live"]) * percent // 100
            results.add(team.in_turn("train_under", limit), f"result_under_{percent}")
    for each, figures in results.row.items():
        if figures and each in team.members:
            passes = {f"{key}_turns_ms": results.passes[key][each] for key in WORKLOADS}
            harness.runs.append(
                {"allocator": each.key, "workload": "frameworks", **figures, **passes}
            )
        else:
            results.row[each] = None
            for timed in results.passes.values():
                timed.pop(each, None)
    return results


def same_results(row: Row, key: str) -> Target:
    claim = f"{WORKLOADS[key]}: the same results"
    results = {figures[f"{key}_result"] for figures in row.values() if figures}
    if len(results) > 1:
        return Target(claim, "they differ", False)
    return Target(claim, "equal", True) if all(row.values()) else Target(claim, ABSENT, None)


def ratios(passes: Passes) -> dict[Contender, Interval]:
    """gov's time over each peer's, turn by turn."""
    turns = {each: list(chain(*timed)) for each, timed in passes.items()}
    peers = [each for each in turns if each.is_peer and GOV in turns]
    return {each: paired_ratio(turns[GOV], turns[each]) for each in peers}


def speed_target(passes: Passes, key: str) -> Target:
    claim = f"{WORKLOADS[key]}: a step at most 1% slower than on the better of the two"
    if not (intervals := list(ratios(passes).values())):
        return Target(claim, ABSENT, None)
    met = all_within(intervals, MOST_TIME)
    worst = max(intervals, key=lambda each: each.high if met is None else each.mean)
    return Target(claim, str(worst), None if met and len(passes) < len(CONTENDERS) else met)


def workload_targets(row: Row, passes: Passes, key: str) -> list[Target]:
    name, held = WORKLOADS[key], itemgetter(f"{key}_held")
    lower = lead_target(f"{name}: less memory held than both", row, GOV, held, 1)
    if lead(row, GOV, held) == 1:
        lower = Target(lower.claim, times(1), False)
    return [same_results(row, key), speed_target(passes, key), lower]


def outcome(figures: Figures | None, percent: int) -> str:
    if not figures:
        return ABSENT
    if not (result := figures[f"result_under_{percent}"]):
        return "out of memory"
    return "finishes" if result == figures["gpt2_first_result"] else "other results"


def limit_target(row: Row) -> Target:
    claim = "GPT-2 training finishes under a limit at which plain PyTorch runs out of memory"
    if not (row[GOV] and row[PLAIN]):
        return Target(claim, ABSENT, None)
    shown = [
        times(percent / 100)
        for percent in LIMITS
        if (outcome(row[GOV], percent), outcome(row[PLAIN], percent))
        == ("finishes", "out of memory")
    ]
    return Target(claim, ", ".join(shown) or "at none", bool(shown))


def workload_table(row: Row, passes: Passes, key: str) -> str:
    def line(label: str, figure: str, unit: int, spec: str) -> list[str]:
        return [label, *cells(row, lambda figures: figures[f"{key}_{figure}"] / unit, spec)]

    def over_passes(label: str, pick: Callable[[list[float]], float]) -> list[str]:
        picked = {each: f"{pick([*map(sum, timed)]):.2f}" for each, timed in passes.items()}
        return [label, *(picked.get(each, ABSENT) for each in row)]

    paired = ratios(passes)
    lines = [
        over_passes("A warm step, median, ms", median),
        over_passes("The same in the fastest pass", min),
        over_passes("The same in the slowest pass", max),
        ["gov's over this (90% interval)", *(str(paired.get(each, ABSENT)) for each in row)],
        line("A step of the first pass, ms", "ms_first", 1, ".2f"),
        line("Peak held, MiB", "held", MIB, ",.0f"),
        line("Peak live, MiB", "live", MIB, ",.0f"),
    ]
    return table(WORKLOADS[key], ["", *(each.label for each in row)], lines)


def frameworks(harness: Harness) -> Section:
    with start_team(harness, CONTENDERS, "frameworks") as team:
        results = measure(harness, team)
    row, passes = results.row, results.passes
    limited = table(
        "GPT-2 training under a limit",
        ["Limit over peak live bytes", *(each.label for each in row)],
        [[times(at / 100), *(outcome(figures, at) for figures in row.values())] for at in LIMITS],
    )
    targets = [target for key in WORKLOADS for target in workload_targets(row, passes[key], key)]
    tables = [workload_table(row, passes[key], key) for key in WORKLOADS]
    return Section([*tables, limited], [*targets, limit_target(row)])
