"""Real models in PyTorch, on gov and on PyTorch's own allocator."""

from operator import itemgetter

from harness import Contender, Figures, Harness, Row
from report import ABSENT, Section, Target, cells, lead, lead_target, table, times

GOV = Contender("gov", "gov", "gov", "gov", script="on_pytorch.py")
PLAIN = Contender("torch", "PyTorch", "torch", "plain", script="on_pytorch.py")
EXPANDABLE = Contender(
    "torch-expandable", "PyTorch, expandable", "torch", "expandable", script="on_pytorch.py"
)
WORKLOADS = {"gpt2": "GPT-2 training", "bert": "BERT inference on four streams"}
# In hundredths of the training's peak live bytes.
LIMITS = (110, 103, 101)
MIB = 1 << 20


def same_results(row: Row, key: str) -> Target:
    claim = f"{WORKLOADS[key]}: the same results"
    results = {figures[f"{key}_result"] for figures in row.values() if figures}
    if len(results) > 1:
        return Target(claim, "they differ", False)
    return Target(claim, "equal", True) if all(row.values()) else Target(claim, ABSENT, None)


def workload_targets(row: Row, key: str) -> list[Target]:
    name, held = WORKLOADS[key], itemgetter(f"{key}_held")
    lower = lead_target(f"{name}: less memory held than both", row, GOV, held, 1)
    if lead(row, GOV, held) == 1:
        lower = Target(lower.claim, times(1), False)
    claim = f"{name}: a step at most 1% slower than on the better of the two"
    speed = lead_target(claim, row, GOV, itemgetter(f"{key}_ms"), 1 / 1.01)
    speed = Target(claim, times(lead(row, GOV, itemgetter(f"{key}_ms")), 3), speed.met)
    return [same_results(row, key), speed, lower]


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


def workload_table(row: Row, key: str) -> str:
    def line(label: str, figure: str, unit: int, spec: str) -> list[str]:
        return [label, *cells(row, lambda figures: figures[f"{key}_{figure}"] / unit, spec)]

    lines = [
        line("A warm step, median, ms", "ms", 1, ".2f"),
        line("The same in the fastest pass", "ms_least", 1, ".2f"),
        line("The same in the slowest pass", "ms_most", 1, ".2f"),
        line("A step of the first pass, ms", "ms_first", 1, ".2f"),
        line("Peak held, MiB", "held", MIB, ",.0f"),
        line("Peak live, MiB", "live", MIB, ",.0f"),
    ]
    return table(WORKLOADS[key], ["", *(each.label for each in row)], lines)


def frameworks(harness: Harness) -> Section:
    row: Row = {}
    arguments: dict[str, object] = {"limits": ",".join(map(str, LIMITS))}
    for contender in (GOV, PLAIN, EXPANDABLE):
        row |= harness.row([contender], "frameworks", **arguments)
        if figures := row[contender]:
            arguments.setdefault("peak_live", int(figures["gpt2_live"]))
    limited = table(
        "GPT-2 training under a limit",
        ["Limit over peak live bytes", *(each.label for each in row)],
        [[times(at / 100), *(outcome(figures, at) for figures in row.values())] for at in LIMITS],
    )
    targets = [target for key in WORKLOADS for target in workload_targets(row, key)]
    tables = [workload_table(row, key) for key in WORKLOADS]
    return Section([*tables, limited], [*targets, limit_target(row)])
