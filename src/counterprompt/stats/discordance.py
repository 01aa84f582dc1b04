"""Paired yes/no outcomes, from the two counts of discordant pairs."""

from functools import lru_cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri
from scipy.stats import binom

from counterprompt.stats.results import POWER, Options

MOST_ITEMS = 1_000_000


def mcnemar(only_target: int, only_baseline: int, alternative: str = "two-sided") -> float:
    """The exact p-value. With no discordant pair it is 1."""
    discordant = only_target + only_baseline
    upper, lower = binom.sf([only_target - 1, only_baseline - 1], discordant, 0.5)
    return Options(alternative=alternative).p_value(upper, lower)


def paired_interval(
    only_target: int, only_baseline: int, n: int, confidence: float = 0.95
) -> tuple[float, float]:
    """Tango's (1998) score interval for the difference of two paired rates."""
    z = ndtri((1 + confidence) / 2)

    def upper_bound(b: int, c: int) -> float:
        def excess(delta: float) -> float:
            linear = -b - c + (2 * n - b + c) * delta
            rate = (np.sqrt(max(linear**2 + 8 * n * c * delta * (1 - delta), 0)) - linear) / (4 * n)
            spread = np.sqrt(max(n * (2 * rate + delta * (1 - delta)), 0))
            return float(n * delta - (b - c) - z * spread)

        return 1.0 if b == n else float(brentq(excess, (b - c) / n + 1e-12, 1))

    return -upper_bound(only_baseline, only_target), upper_bound(only_target, only_baseline)


def mcnemar_power(n: int, only_target: float, only_baseline: float, tail: float = 0.05) -> float:
    """The exact chance that the test finds the target larger, given the two rates of discordance."""
    rate = min(only_target + only_baseline, 1.0)
    if rate == 0:
        return 0.0
    discordant = np.arange(binom.ppf(1e-9, n, rate), binom.isf(1e-9, n, rate) + 1)
    critical = binom.isf(tail, discordant, 0.5)
    found = binom.sf(critical, discordant, only_target / (only_target + only_baseline))
    return float(binom.pmf(discordant, n, rate) @ found)


@lru_cache(maxsize=4096)
def detectable_difference(n: int, discordance: float, tail: float = 0.05) -> float:
    """The smallest excess of flips found with 80% power, when this share of the pairs is discordant."""

    def shortfall(excess: float) -> float:
        noise = max(discordance - excess, 0) / 2  # a larger excess brings its own discordant pairs
        return mcnemar_power(n, noise + excess, noise, tail) - POWER

    return float(brentq(shortfall, 1e-9, 1, xtol=1e-6)) if shortfall(1) > 0 else np.inf


def pairs_needed(
    only_target: float, only_baseline: float, tail: float = 0.05, power: float = POWER
) -> int | None:
    """The number of pairs that gives the exact test this power; None if a million would not."""

    def enough(pairs: int) -> bool:
        return mcnemar_power(pairs, only_target, only_baseline, tail) >= power

    low, high = 0, 8
    while not enough(high):
        low, high = high, 2 * high
        if low > MOST_ITEMS:
            return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high
