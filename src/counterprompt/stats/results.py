"""What every test shares: its options, its result, and what a metric must offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
from scipy.special import ndtri, stdtrit

from counterprompt.stats.arms import Arms, Batch
from counterprompt.stats.metrics import Array

POWER = 0.8  # what "could have been found" means
TIE = 1e-11  # differences smaller than this are rounding error
SMALLEST_P = float(np.finfo(float).tiny)  # an underflow must not read as impossible
NO_PROBABILITIES = "not every answer has probabilities"

Interval = Callable[[float], tuple[float, float]]  # from a confidence to the bounds of the difference


@dataclass(frozen=True)
class Options:
    method: str = "exact"
    alternative: str = "greater"
    level: float = 0.05
    resamples: int = 9999
    seed: int = 0

    @property
    def tail(self) -> float:
        """The level that one tail of a test has."""
        return self.level / 2 if self.alternative == "two-sided" else self.level

    def rng(self) -> np.random.Generator:
        """A fresh stream for each test, so that no result depends on which others were run."""
        return np.random.default_rng(self.seed)

    def p_value(self, upper: float, lower: float) -> float:
        """From the p-values for "disturbs more" and for "disturbs less"."""
        p = min(1.0, upper if self.alternative == "greater" else 2 * min(upper, lower))
        return max(float(p), SMALLEST_P)


@dataclass(frozen=True)
class Result:
    target: float = np.nan
    baseline: float = np.nan
    difference: float = np.nan
    interval: Interval | None = None
    p_value: float = np.nan
    detectable: float = np.nan  # the smallest difference found with 80% power; inf if none could be
    obstacle: str = ""  # why there is no p-value
    cautious: Interval | None = None  # for showing equivalence, where that needs more than `interval`
    qualifier: str = ""  # what a significant result does and does not show


@dataclass(frozen=True)
class Metric(ABC):
    label: str  # in figures and tables
    disturbs: ClassVar[int] = 1  # +1 if a higher value means a greater disturbance; 0 if either sign does

    @property
    def is_share(self) -> bool:
        """Whether differences lie under 1, so that a larger margin was meant in percentage points."""
        return False

    @abstractmethod
    def test(self, arms: Arms, options: Options) -> Result:
        """Target against baseline, in one study of two or more clusters."""

    def change(self, after: Arms, before: Arms, options: Options) -> Result:
        """One study's target-minus-baseline against another's, on the same items and clusters."""
        return Result(obstacle="it is no mean over items, so two tables cannot be paired on it")

    def simulate(self, batch: Batch, options: Options) -> Array:
        """The same test's one-sided p-value for each simulated study; NaN where it would give none."""
        raise NotImplementedError(f"The power of {self.label} cannot be simulated.")


def share(hits: Array) -> float:
    """A Monte Carlo p-value. The observed data count as one draw, so it is never 0."""
    return float((np.count_nonzero(hits) + 1) / (len(hits) + 1))


def detectable_from(interval: Interval, tail: float, least_p: float = 0.0) -> float:
    """By the normal approximation, from the 95% interval; inf if the test's `least_p` is too high."""
    if least_p > tail:
        return np.inf
    low, high = interval(0.95)
    return float((ndtri(POWER) - ndtri(tail)) * (high - low) / (2 * ndtri(0.975)))


def t_bounds(estimate: float, error: float, degrees: float, confidence: float) -> tuple[float, float]:
    half = stdtrit(degrees, (1 + confidence) / 2) * error
    return float(estimate - half), float(estimate + half)


def confirmed(first: Result, checks: Sequence[Result], options: Options) -> Result:
    """A two-sided test that counts only if every check, one-sided, finds the same sign.

    This keeps the level if any one of them does (an intersection-union test). The interval holds each
    difference that the joint test would not reject.
    """
    agreement = np.sign([check.difference * first.difference for check in checks])
    halves = np.array([check.p_value / 2 for check in checks])
    p_values = np.where(agreement > 0, halves, 1 + agreement * halves).tolist()
    both_sides, one_side = ([each.interval for each in part if each.interval] for part in ([first], checks))
    interval = partial(hull, both_sides, one_side)
    return replace(
        first,
        p_value=max(first.p_value, *p_values),
        interval=interval,
        cautious=partial(hull, both_sides + one_side, []),
        detectable=max(first.detectable, detectable_from(interval, options.level / 2)),
    )


def hull(
    both_sides: Sequence[Interval], one_side: Sequence[Interval], confidence: float
) -> tuple[float, float]:
    """What spans some intervals, and the one-sided bounds of some others."""
    bounds = [each(confidence) for each in both_sides] + [
        each(max(2 * confidence - 1, 0)) for each in one_side
    ]
    return float(np.min(bounds)), float(np.max(bounds))
