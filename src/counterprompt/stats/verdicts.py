"""Every test ends in one of four verdicts."""

import numpy as np

from counterprompt.stats.metrics import DISTURBS
from counterprompt.stats.results import Result

LARGER = "larger than paraphrase noise"
EQUIVALENT = "equivalent"
INCONCLUSIVE = "inconclusive"
NOT_TESTABLE = "not testable"


def verdict(metric: str, result: Result, level: float, margin: float | None) -> str:
    if result.interval is None:
        return f"{NOT_TESTABLE}: {result.obstacle}"
    # A shift counts in either direction, and has no entry in DISTURBS.
    sign = DISTURBS.get(metric, 0)
    if result.p_value <= level and sign * result.difference >= 0:
        return LARGER
    if margin is not None and not np.isinf(result.detectable):
        low, high = result.interval(1 - 2 * level)  # two one-sided tests
        if -margin < low and high < margin:
            return f"{EQUIVALENT} within ±{margin:g}"
    if np.isinf(result.detectable):
        return f"{INCONCLUSIVE}: too few items or clusters to find any difference"
    if all(sign * bound < 0 for bound in result.interval(1 - level)):
        return (
            f"{INCONCLUSIVE}: the paraphrase disturbs more than the target, and would hide a smaller effect"
        )
    return f"{INCONCLUSIVE}: a difference under about {result.detectable:.2g} could have been missed"
