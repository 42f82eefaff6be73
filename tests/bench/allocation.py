"""The allocation benchmarks: churn, the traces, and the traces under a cap."""

from operator import itemgetter
from pathlib import Path
from statistics import geometric_mean

from harness import Contender, Figures, Harness, Row
from report import ABSENT, Metric, Section, Target, cells, lead, lead_target, table, times

GOV = Contender("gov", "gov", "gov", "no-capture")
GOV_DEFAULT = Contender("gov-default", "gov, default streams", "gov", "default")
RMM_ARENA = Contender("rmm-arena", "RMM arena", "rmm", "arena")
PEERS = [
    Contender("async", "cuMemAllocAsync", "async"),
    Contender("torch", "PyTorch", "torch", "plain"),
    Contender("torch-expandable", "PyTorch, expandable", "torch", "expandable"),
    Contender("rmm-pool", "RMM pool", "rmm", "pool"),
]
ON_TRACES = [GOV, *PEERS]
ON_CHURN = [GOV, GOV_DEFAULT, *PEERS, RMM_ARENA]

TRACES = sorted((Path(__file__).resolve().parents[1] / "traces").glob("*.csv.gz"))
CAP = 1.03

# Who, on how many threads, must be how many times as fast as the fastest peer.
CHURN_TARGETS = [(GOV, 1, 5), (GOV, 8, 20), (GOV_DEFAULT, 1, 3)]


def labels(contenders: list[Contender]) -> list[str]:
    return [each.label for each in contenders]


def churn(harness: Harness) -> Section:
    seconds = 0.01 if harness.quick else 0.2
    rows = {n: harness.row(ON_CHURN, "churn", threads=n, seconds=seconds) for n in (1, 8)}
    ns = itemgetter("ns_per_pair")
    figures = table(
        "Churn: ns a pair, wall time over the pairs of all threads",
        ["Threads", *labels(ON_CHURN), "Fastest peer / gov", "Fastest peer / gov, default streams"],
        [
            [
                str(threads),
                *cells(row, ns, ",.1f"),
                *(times(lead(row, ours, ns)) for ours in (GOV, GOV_DEFAULT)),
            ]
            for threads, row in rows.items()
        ],
    )
    targets = [
        lead_target(
            f"{ours.label}: {needed} x the fastest peer on churn, threads: {threads}",
            rows[threads],
            ours,
            ns,
            needed,
        )
        for ours, threads, needed in CHURN_TARGETS
    ]
    return Section([figures], targets)


def held_over_live(figures: Figures) -> float:
    return figures["peak_held_bytes"] / figures["peak_live_bytes"]


def trace_rows(harness: Harness, workload: str, **arguments: object) -> dict[str, Row]:
    paths = TRACES[-1:] if harness.quick else TRACES
    return {
        path.name.removesuffix(".csv.gz"): harness.row(ON_TRACES, workload, trace=path, **arguments)
        for path in paths
    }


def mean_cell(values: list[float | None], spec: str, suffix: str = "") -> str:
    present = [value for value in values if value is not None]
    return format(geometric_mean(present), spec) + suffix if present == values else ABSENT


def trace_table(rows: dict[str, Row], title: str, best: str, metric: Metric, spec: str) -> str:
    leads = {name: lead(row, GOV, metric) for name, row in rows.items()}
    lines = [[name, *cells(row, metric, spec), times(leads[name], 3)] for name, row in rows.items()]
    means = [
        mean_cell([metric(got) if (got := row[each]) else None for row in rows.values()], spec)
        for each in ON_TRACES
    ]
    lines.append(["geometric mean", *means, mean_cell(list(leads.values()), ".3f", " x")])
    return table(f"Traces: {title}", ["Trace", *labels(ON_TRACES), f"{best} peer / gov"], lines)


def traces(harness: Harness) -> Section:
    rows = trace_rows(harness, "trace")
    measures: list[tuple[str, str, Metric, str]] = [
        ("peak held over peak live bytes", "Leanest", held_over_live, ".3f"),
        ("first pass in ms", "Fastest", lambda got: got["first_pass_seconds"] * 1e3, ",.1f"),
        ("warm ns a pair", "Fastest", itemgetter("warm_ns_per_pair"), ",.0f"),
    ]
    return Section([trace_table(rows, *measure) for measure in measures])


def outcome(figures: Figures | None) -> str:
    if not figures:
        return ABSENT
    if "failed_in_pass" in figures:
        return f"fails in pass {figures['failed_in_pass']:.0f}"
    past = ", past the cap" if figures["peak_held_bytes"] > figures["limit_bytes"] else ""
    return f"finishes ({held_over_live(figures):.3f}{past}; {figures['warm_ns_per_pair']:,.0f} ns)"


def capped_target(rows: list[Row]) -> Target:
    ours = [figures for row in rows if (figures := row[GOV])]
    finished = sum(
        "failed_in_pass" not in got and got["peak_held_bytes"] <= got["limit_bytes"] for got in ours
    )
    undecided = finished == len(ours) < len(TRACES)
    return Target(
        f"gov finishes every trace under {CAP} x its peak live bytes",
        f"{finished} of {len(TRACES)}",
        None if undecided else finished == len(TRACES),
    )


def capped(harness: Harness) -> Section:
    rows = trace_rows(harness, "capped", cap=CAP)
    figures = table(
        f"Traces under a cap of {CAP} x peak live bytes (held over live; warm ns a pair)",
        ["Trace", *labels(ON_TRACES)],
        [[name, *map(outcome, row.values())] for name, row in rows.items()],
    )
    return Section([figures], [capped_target(list(rows.values()))])
