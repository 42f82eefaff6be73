"""Ratios of times that were taken side by side, and how sure their median is."""

from dataclasses import dataclass
from math import comb, inf
from statistics import median

# The chance that the true median lies beyond one given end of the interval.
RISK = 0.05


@dataclass(frozen=True)
class Interval:
    median: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.median:.3f} ({self.low:.3f} to {self.high:.3f})"


def paired_ratio(over: list[float], under: list[float]) -> Interval:
    """The sign test's interval, which assumes nothing of the noise's shape. It needs five pairs."""
    ratios = sorted(a / b for a, b in zip(over, under, strict=True))
    count = len(ratios)
    bounded = [0.0, *ratios, inf]
    rank = ways = 0
    while (ways := ways + comb(count, rank)) / 2**count <= RISK:
        rank += 1
    return Interval(median(ratios), bounded[rank], bounded[-1 - rank])


def all_within(intervals: list[Interval], allowed: float) -> bool | None:
    """None if the intervals are too wide to tell."""
    if any(each.low > allowed for each in intervals):
        return False
    return True if all(each.high <= allowed for each in intervals) else None
