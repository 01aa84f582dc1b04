"""Every test ends in one of five verdicts, written as its kind and then any reason after a colon."""

import numpy as np

from counterprompt.stats.metrics import DISTURBS
from counterprompt.stats.results import Result

LARGER = "larger than paraphrase noise"
GENTLER = "gentler than paraphrase noise"
EQUIVALENT = "equivalent"
INCONCLUSIVE = "inconclusive"
NOT_TESTABLE = "not testable"


def leans_gentler(metric: str, result: Result) -> bool:
    """Never true of a shift, which counts in either direction and has no entry in DISTURBS."""
    return DISTURBS.get(metric, 0) * result.difference < 0


def verdict(metric: str, result: Result, level: float, margin: float | None, two_sided: float) -> str:
    """`two_sided` is the exact two-sided p-value: nobody set out to show that a target is gentler."""
    if result.interval is None:
        return f"{NOT_TESTABLE}: {result.obstacle}"
    if result.p_value <= level and not leans_gentler(metric, result):
        return LARGER
    gentler = two_sided <= level and leans_gentler(metric, result)
    evidence = f"two-sided p = {two_sided:.2g}"
    if margin is not None and not np.isinf(result.detectable):
        low, high = result.interval(1 - 2 * level)  # two one-sided tests
        if -margin < low and high < margin:
            return f"{EQUIVALENT} within ±{margin:g}" + (f": also {GENTLER}, {evidence}" if gentler else "")
    if gentler:
        return f"{GENTLER}: {evidence}"
    if np.isinf(result.detectable):
        return f"{INCONCLUSIVE}: too few items or clusters to find any difference"
    return f"{INCONCLUSIVE}: a difference under about {result.detectable:.2g} could have been missed"
