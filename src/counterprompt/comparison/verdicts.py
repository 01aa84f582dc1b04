"""Every test ends in a verdict. Here verdicts are decided, and here they are worded."""

from dataclasses import dataclass

import numpy as np

from counterprompt.stats.results import Result

LARGER = "larger than paraphrase noise"
GENTLER = "gentler than paraphrase noise"
EQUIVALENT = "equivalent"
NO_WORSE = "no worse than paraphrase noise"
INCONCLUSIVE = "inconclusive"
NOT_TESTABLE = "not testable"
HIGHER, LOWER = "higher than before", "lower than before"  # of one table against another
THESE_WORDS = "these words shift the answer, which need not come from what they mean"


@dataclass(frozen=True)
class Verdict:
    kind: str
    reason: str = ""  # why nothing could be tested, or what exactly a significant test shows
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


@dataclass(frozen=True)
class Evidence:
    """What a verdict is decided from, at any level."""

    result: Result
    disturbs: int  # as the metric has it; 0 where either sign counts
    margin: float | None = None
    two_sided: float = np.nan  # the exact two-sided p-value: nobody set out to show that a target is gentler
    is_change: bool = False  # of one table against another

    @property
    def leans_gentler(self) -> bool:
        """Never true of a shift, which counts in either direction."""
        return self.disturbs * self.result.difference < 0

    def verdict(self, level: float) -> Verdict:
        result, margin = self.result, self.margin
        if result.interval is None:
            return Verdict(NOT_TESTABLE, result.obstacle)
        if result.p_value <= level and self.is_change:
            return Verdict(HIGHER if result.difference > 0 else LOWER)
        if result.p_value <= level and not self.leans_gentler:
            return Verdict(LARGER, result.qualifier)
        gentler_p = self.two_sided if self.two_sided <= level and self.leans_gentler else None
        if margin is not None and not np.isinf(result.detectable):
            low, high = (result.cautious or result.interval)(1 - 2 * level)  # two one-sided tests
            if -margin < low and high < margin:
                return Verdict(EQUIVALENT, margin=margin, gentler_p=gentler_p)
            if self.disturbs and max(self.disturbs * low, self.disturbs * high) < margin:
                return Verdict(NO_WORSE, margin=margin, gentler_p=gentler_p)
        if gentler_p is not None:
            return Verdict(GENTLER, gentler_p=gentler_p)
        return Verdict(INCONCLUSIVE, detectable=result.detectable)
