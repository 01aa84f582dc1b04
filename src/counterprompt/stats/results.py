"""What every test shares: its options and its result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from counterprompt.stats.metrics import Array

POWER = 0.8  # what "could have been found" means
TIE = 1e-11  # differences smaller than this are rounding error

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
        return max(float(p), float(np.finfo(float).tiny))  # an underflow must not read as impossible


@dataclass(frozen=True)
class Result:
    target: float = np.nan
    baseline: float = np.nan
    difference: float = np.nan
    interval: Interval | None = None
    p_value: float = np.nan
    detectable: float = np.nan  # the smallest difference found with 80% power; inf if none could be
    obstacle: str = ""  # why there is no p-value


def share(hits: Array) -> float:
    """A Monte Carlo p-value. The observed data count as one draw, so it is never 0."""
    return float((np.count_nonzero(hits) + 1) / (len(hits) + 1))


def detectable_from(interval: Interval, tail: float) -> float:
    """By the normal approximation, from the standard error that the 95% interval implies."""
    low, high = interval(0.95)
    return float((ndtri(POWER) - ndtri(tail)) * (high - low) / (2 * ndtri(0.975)))
