"""What the workers of `frameworks` are asked to run, and in which order."""

import os
from dataclasses import dataclass, field

from harness import Contender, Figures, Harness, Row
from team import Team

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
# Timed in each contender's own process, after two that are not.
OWN_PASSES = 3

# Of each peer, turn by turn: the milliseconds that the same steps took on gov, and on that peer.
Pairs = dict[Contender, list[tuple[float, float]]]


@dataclass
class Timings:
    passes: dict[Contender, list[float]]  # a step's milliseconds in each
    pairs: Pairs = field(default_factory=dict)


@dataclass
class Results:
    row: Row
    timings: dict[str, Timings] = field(default_factory=dict)

    def add(self, answers: dict[Contender, Figures], name: str) -> None:
        """`name` may have a place for each figure's own name."""
        for each, figures in answers.items():
            named = {name.format(key): value for key, value in figures.items()}
            self.row[each] = (self.row[each] or {}) | named


def own_passes(team: Team, steps: int) -> dict[Contender, list[float]]:
    passes: dict[Contender, list[float]] = {each: [] for each in team.members}
    for number in range(OWN_PASSES):
        for each, figures in team.in_turn("run", 0, steps, first=number).items():
            passes[each].append(figures["ms"] / steps)
    return passes


def pairs_with_gov(
    team: Team, peer: Contender, turns: list[range], rounds: int
) -> list[tuple[float, float]]:
    """In the peer's process, since two processes of one program differ in speed by over 1%."""
    team.ask(peer, "warm_gov")
    answers = [
        team.ask(peer, "run_both", steps.start, steps.stop, (number + turn) % 2 == 0)
        for number in range(rounds)
        for turn, steps in enumerate(turns)
    ]
    return [(got["gov_ms"], got["ms"]) for got in answers if got]


def run_workload(harness: Harness, team: Team, key: str, results: Results) -> None:
    steps = max((int(got["steps"]) for got in team.at_once("load", key).values()), default=0)
    first = team.in_turn("run", 0, steps)
    results.add({each: {"ms": got["ms"] / steps} for each, got in first.items()}, f"{key}_ms_first")
    results.add(team.at_once("result"), f"{key}_first_result")
    team.in_turn("run", 0, steps)
    team.at_once("steady", max(os.sched_getaffinity(0)))
    timings = results.timings[key] = Timings(own_passes(team, steps))
    results.add(team.at_once("figures"), key + "_{}")

    length = max(steps, 1) if harness.whole_passes else STEPS_A_TURN[key]
    turns = [range(step, step + length) for step in range(0, steps, length)]
    rounds = harness.rounds * 2 if key == "bert" else harness.rounds
    # Each gives its memory back before the next takes more.
    for each in list(team.members):
        if each.is_peer and GOV in team.members:
            timings.pairs[each] = pairs_with_gov(team, each, turns, rounds)
            if after := team.ask(each, "result"):
                results.add({each: after}, f"{key}_paired_result")
        team.ask(each, "unload")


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
            run: dict[str, object] = {"allocator": each.key, "workload": "frameworks", **figures}
            for key, timings in results.timings.items():
                run[f"{key}_passes_ms"] = timings.passes[each]
                run[f"{key}_pairs_ms"] = timings.pairs.get(each, [])
            harness.runs.append(run)
        else:
            results.row[each] = None
            for timings in results.timings.values():
                timings.passes.pop(each, None)
                timings.pairs.pop(each, None)
    return results
