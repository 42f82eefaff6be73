"""Markdown tables, ratios to the best peer, and verdicts on targets."""

from collections.abc import Callable
from dataclasses import dataclass, field

from harness import Contender, Figures, Row

ABSENT = "-"

Metric = Callable[[Figures], float]


@dataclass(frozen=True)
class Target:
    claim: str
    measured: str
    met: bool | None  # None: the run lacks a figure that the claim needs

    @property
    def verdict(self) -> str:
        return {True: "met", False: "NOT MET", None: "not judged"}[self.met]


@dataclass
class Section:
    """What one part of the benchmark gives."""

    tables: list[str]
    targets: list[Target] = field(default_factory=list)


def table(title: str, header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"### {title}\n\n" + "\n".join("| " + " | ".join(line) + " |" for line in lines)


def cells(row: Row, metric: Metric, spec: str) -> list[str]:
    return [format(metric(figures), spec) if figures else ABSENT for figures in row.values()]


def lead(row: Row, ours: Contender, metric: Metric) -> float | None:
    """The best peer's figure over ours. Lower figures are better, so above 1 we are ahead."""
    peers = [metric(figures) for each, figures in row.items() if each.is_peer and figures]
    figures = row[ours]
    return min(peers) / metric(figures) if peers and figures else None


def times(ratio: float | None, decimals: int = 2) -> str:
    return ABSENT if ratio is None else f"{ratio:.{decimals}f} x"


def lead_target(claim: str, row: Row, ours: Contender, metric: Metric, needed: float) -> Target:
    """A peer that did not run might have been the best, so without it only a miss is certain."""
    ratio = lead(row, ours, metric)
    every_peer_ran = all(figures for each, figures in row.items() if each.is_peer)
    if ratio is None or (ratio >= needed and not every_peer_ran):
        return Target(claim, times(ratio), None)
    return Target(claim, times(ratio), ratio >= needed)


def ratio(figures: Figures | None, over: str, under: str) -> float | None:
    return figures[over] / figures[under] if figures and {over, under} <= figures.keys() else None


def named_cells(figures: Figures | None, names: list[str], spec: str) -> list[str]:
    return [
        format(figures[name], spec) if figures and name in figures else ABSENT for name in names
    ]


def at_least(claim: str, measured: float | None, needed: float) -> Target:
    return Target(claim, times(measured, 3), None if measured is None else measured >= needed)


def at_most(claim: str, measured: float | None, allowed: float) -> Target:
    return Target(claim, times(measured, 3), None if measured is None else measured <= allowed)
