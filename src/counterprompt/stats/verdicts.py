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
    significant = result.p_value <= level
    # A shift counts in either direction; elsewhere a two-sided test can also find the target gentler.
    gentler = significant and DISTURBS.get(metric, 0) * result.difference < 0
    if significant and not gentler:
        return LARGER
    if margin is not None and not np.isinf(result.detectable):
        low, high = result.interval(1 - 2 * level)  # two one-sided tests
        if -margin < low and high < margin:
            return f"{EQUIVALENT} within ±{margin:g}"
    if gentler:
        return f"{INCONCLUSIVE}: the paraphrase disturbs more than the target does, so it is a poor match"
    if np.isinf(result.detectable):
        return f"{INCONCLUSIVE}: too few items or clusters to find any difference"
    return f"{INCONCLUSIVE}: a difference under about {result.detectable:.2g} could have been missed"
