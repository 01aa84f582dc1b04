"""Every test ends in a verdict. Here verdicts are decided, and here they are worded."""

from dataclasses import dataclass

import numpy as np

from counterprompt.stats.results import Metric, Result

LARGER = "larger than paraphrase noise"
GENTLER = "gentler than paraphrase noise"
EQUIVALENT = "equivalent"
NO_WORSE = "no worse than paraphrase noise"
INCONCLUSIVE = "inconclusive"
NOT_TESTABLE = "not testable"
HIGHER, LOWER = "higher than before", "lower than before"  # of one table against another


@dataclass(frozen=True)
class Verdict:
    kind: str
    reason: str = ""  # why nothing could be tested
    margin: float | None = None  # that the difference was shown to lie within
    gentler_p: float | None = None  # two-sided, where it shows that the target is the gentler
    detectable: float = np.nan  # what an inconclusive test could have missed

    def headline(self, scale: float = 1, unit: str = "") -> str:
        """`scale` and `unit` restate a size, as with 100 and "points"."""
        if self.margin is None:
            return self.kind
        either_way = "±" if self.kind == EQUIVALENT else ""
        return f"{self.kind} within {either_way}{scale * self.margin:g} {unit}".strip()

    def detail(self, scale: float = 1, unit: str = "") -> str:
        if self.gentler_p is not None:
            evidence = f"two-sided p = {self.gentler_p:.2g}"
            return evidence if self.kind == GENTLER else f"also {GENTLER}, {evidence}"
        if self.kind != INCONCLUSIVE:
            return self.reason
        if np.isinf(self.detectable):
            return "too few items or clusters to find any difference"
        size = f"{scale * self.detectable:.2g} {unit}".strip()
        return f"a difference under about {size} could have been missed"

    def __str__(self) -> str:
        return f"{self.headline()}: {self.detail()}" if self.detail() else self.headline()

    def cell(self) -> "VerdictText":
        text = VerdictText(self)
        text.verdict = self
        return text


class VerdictText(str):
    """A cell of a comparison's table. It keeps its fields, so that a row alone can be put in other words."""

    verdict: Verdict


def leans_gentler(metric: Metric, result: Result) -> bool:
    """Never true of a shift, which counts in either direction."""
    return metric.disturbs * result.difference < 0


def decide(metric: Metric, result: Result, level: float, margin: float | None, two_sided: float) -> Verdict:
    """`two_sided` is the exact two-sided p-value: nobody set out to show that a target is gentler."""
    if result.interval is None:
        return Verdict(NOT_TESTABLE, result.obstacle)
    if result.p_value <= level and not leans_gentler(metric, result):
        return Verdict(LARGER)
    gentler_p = two_sided if two_sided <= level and leans_gentler(metric, result) else None
    if margin is not None and not np.isinf(result.detectable):
        low, high = result.interval(1 - 2 * level)  # two one-sided tests
        if -margin < low and high < margin:
            return Verdict(EQUIVALENT, margin=margin, gentler_p=gentler_p)
        if metric.disturbs and max(metric.disturbs * low, metric.disturbs * high) < margin:
            return Verdict(NO_WORSE, margin=margin, gentler_p=gentler_p)
    if gentler_p is not None:
        return Verdict(GENTLER, gentler_p=gentler_p)
    return Verdict(INCONCLUSIVE, detectable=result.detectable)


def decide_change(result: Result, level: float, margin: float | None) -> Verdict:
    if result.interval is None:
        return Verdict(NOT_TESTABLE, result.obstacle)
    if result.p_value <= level:
        return Verdict(HIGHER if result.difference > 0 else LOWER)
    if margin is not None and not np.isinf(result.detectable):
        low, high = result.interval(1 - 2 * level)
        if -margin < low and high < margin:
            return Verdict(EQUIVALENT, margin=margin)
    return Verdict(INCONCLUSIVE, detectable=result.detectable)
