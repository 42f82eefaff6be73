"""A Llama training step that spills: under tight limits, and in a run with one oversized batch."""

from dataclasses import asdict, dataclass
from statistics import median

from harness import Contender, Figures, Harness
from report import ABSENT, Section, Target, at_most, table, times
from team import Team, start_team

GOV = Contender("gov", "gov", "gov", "gov", script="spilling.py")
PLAIN = Contender("torch", "PyTorch", "torch", "plain", script="spilling.py")
MIB = 1 << 20
SPILL = 8 << 30
# For each limit, in hundredths of the peak live bytes, the most time over that with no limit.
MOST_TIME = {95: 2.0, 90: 3.0}
ROOMY_LIMIT = 110
MOST_TIME_AFTERWARDS = 1.02
MOST_TIME_UNUSED = 1.01
WARM_STEPS, STEPS = 3, 5
# A step's time drifts by more than 2% within seconds. So the run with an oversized batch is made
# this many times, and the steps before and after that batch take turns.
EPISODES = 8

USUAL = "No limit, and no spill"
UNUSED = "No limit, with spill allowed"
REFERENCE = "The oversized batch, with no limit"
BEFORE = f"Under {times(ROOMY_LIMIT / 100)}, before the oversized batch"
OVERSIZED = "The oversized batch"
NEXT = "The step after it"
AFTER = "From the second step after it"


@dataclass
class Steps:
    ms: list[float]
    results: list[float]  # 0 for a step that was refused
    peaks: Figures

    def add(self, more: "Steps") -> None:
        self.ms += more.ms
        self.results += more.results
        self.peaks = {key: max(peak, self.peaks.get(key, 0)) for key, peak in more.peaks.items()}


Runs = dict[str, Steps]


def under(percent: int) -> str:
    return f"Under {times(percent / 100)}"


def measure_gov(team: Team, episodes: int) -> Runs:
    """It stops at a worker's failure, and gives what it has."""
    runs: Runs = {}

    def run(name: str, warm: int, count: int, is_oversized: bool = False) -> None:
        answers = [team.ask(GOV, "step", is_oversized) for _ in range(warm)]
        team.ask(GOV, "peaks")
        answers += [team.ask(GOV, "step", is_oversized) for _ in range(count)]
        if peaks := team.ask(GOV, "peaks"):
            steps = [each for each in answers if each]
            made = Steps([s["ms"] for s in steps[warm:]], [s["result"] for s in steps], peaks)
            runs.setdefault(name, Steps([], [], {})).add(made)

    run(USUAL, WARM_STEPS, STEPS)
    if USUAL not in runs:
        return runs
    live = int(runs[USUAL].peaks["live"])
    team.ask(GOV, "set_limit", 0, SPILL)
    run(UNUSED, WARM_STEPS, STEPS)
    run(REFERENCE, 0, 1, True)
    for percent in MOST_TIME:
        team.ask(GOV, "set_limit", live * percent // 100, SPILL)
        run(under(percent), WARM_STEPS, STEPS)
    for _ in range(episodes):
        team.ask(GOV, "set_limit", live * ROOMY_LIMIT // 100, SPILL)  # it trims too
        run(BEFORE, WARM_STEPS, STEPS)
        run(OVERSIZED, 0, 1, True)
        run(NEXT, 0, 1)
        run(AFTER, 0, STEPS)
    return runs


def measure_peer(team: Team, runs: Runs) -> list[bool] | None:
    """Whether the usual batch and the oversized one finish under the same limit."""
    if USUAL not in runs:
        return None
    team.ask(PLAIN, "set_limit", int(runs[USUAL].peaks["live"]) * ROOMY_LIMIT // 100, 0)
    answers = [team.ask(PLAIN, "step", is_oversized) for is_oversized in (False, True)]
    return [bool(each["result"]) for each in answers if each] if all(answers) else None


def slowdown(runs: Runs, name: str, base: str) -> float | None:
    if not all(each in runs and all(runs[each].results) for each in (name, base)):
        return None
    return median(runs[name].ms) / median(runs[base].ms)


def same_results(claim: str, runs: Runs, name: str, base: str) -> Target:
    """A run that has not spilled shows nothing."""
    if name not in runs or base not in runs:
        return Target(claim, ABSENT, None)
    results = {*runs[name].results, *runs[base].results}
    if 0 in results or len(results) != 1:
        return Target(claim, "out of memory" if 0 in results else "they differ", False)
    if not runs[name].peaks["spilled"]:
        return Target(claim, "nothing spilled", None)
    return Target(claim, "equal", True)


def judge(runs: Runs, peer: list[bool] | None) -> list[Target]:
    targets = []
    for percent, most in MOST_TIME.items():
        name = under(percent)
        targets += [
            same_results(f"{name}: the same results", runs, name, USUAL),
            at_most(f"{name}: at most {times(most)} the time", slowdown(runs, name, USUAL), most),
        ]
    words = {True: "finishes", False: "out of memory"}
    return [
        *targets,
        same_results("The oversized batch: the same results", runs, OVERSIZED, REFERENCE),
        Target(
            "PyTorch's allocator runs out of memory in that run",
            f"usual batch: {words[peer[0]]}; oversized: {words[peer[1]]}" if peer else ABSENT,
            not all(peer) if peer else None,
        ),
        at_most(
            f"{AFTER}: within 2% of full speed", slowdown(runs, AFTER, BEFORE), MOST_TIME_AFTERWARDS
        ),
        at_most(
            "Spill that is not used costs at most 1%",
            slowdown(runs, UNUSED, USUAL),
            MOST_TIME_UNUSED,
        ),
    ]


def section(runs: Runs, peer: list[bool] | None) -> Section:
    sizes = {"live": "Peak live, MiB", "held": "On the device, MiB", "spilled": "Spilled, MiB"}
    header = ["", "Median step (range), ms", *sizes.values(), "Pages mapped"]
    lines = [
        [
            name,
            f"{median(steps.ms):.1f} ({min(steps.ms):.1f} to {max(steps.ms):.1f})",
            *(f"{steps.peaks[key] / MIB:,.0f}" for key in sizes),
            f"{steps.peaks['mapped']:,.0f}",
        ]
        for name, steps in runs.items()
    ]
    return Section([table("A Llama training step", header, lines)], judge(runs, peer))


def spill(harness: Harness) -> Section:
    with start_team(harness, [GOV, PLAIN], "spill") as team:
        # The peer has made its model once it answers, and then leaves the GPU alone.
        team.ask(PLAIN, "step", False)
        runs = measure_gov(team, EPISODES)
        peer = measure_peer(team, runs)
    harness.runs += [
        {"allocator": "gov", "workload": "spill", "case": name, **asdict(steps)}
        for name, steps in runs.items()
    ]
    return section(runs, peer)
