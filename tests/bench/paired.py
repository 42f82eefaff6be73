"""Ratios of times that were taken side by side, and how sure their mean is."""

from dataclasses import dataclass
from math import exp, inf, log, sqrt
from statistics import NormalDist, fmean, stdev

# The chance that the true mean lies beyond one given end of the interval.
RISK = 0.05
# With fewer, the mean cannot be taken for normally distributed.
FEWEST_PAIRS = 20


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.3f} ({self.low:.3f} to {self.high:.3f})"


def paired_ratio(pairs: list[tuple[float, float]]) -> Interval:
    """The geometric mean, in which a rare stall counts too."""
    logs = [log(over / under) for over, under in pairs]
    mean = fmean(logs)
    if len(logs) < FEWEST_PAIRS:
        return Interval(exp(mean), 0.0, inf)
    reach = NormalDist().inv_cdf(1 - RISK) * stdev(logs) / sqrt(len(logs))
    return Interval(exp(mean), exp(mean - reach), exp(mean + reach))


def all_within(intervals: list[Interval], allowed: float) -> bool | None:
    """None if the intervals are too wide to tell."""
    if any(each.low > allowed for each in intervals):
        return False
    return True if all(each.high <= allowed for each in intervals) else None
