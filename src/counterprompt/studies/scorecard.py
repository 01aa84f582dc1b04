"""Published claims, and the one rule by which each gets its verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from counterprompt.comparison.verdicts import EQUIVALENT, GENTLER, LARGER, NO_WORSE, Verdict
from counterprompt.stats import Estimate

HELD, FAILED, INCONCLUSIVE, NOT_TESTED = "held", "did not hold", "inconclusive", "not tested"
FOUND, RULED_OUT, COULD_NOT_TELL = "found an effect", "ruled one out", "could not tell"
UNITS = {"%": (100, ".1f"), "points": (100, ".1f"), "log-odds": (1, ".2f"), "times": (1, ".1f")}


def outcome(verdict: Verdict) -> str:
    """What one test adds to a count. A claim that effects vanish rests on those that rule one out."""
    if verdict.kind == LARGER:
        return FOUND
    return RULED_OUT if verdict.kind in (EQUIVALENT, NO_WORSE, GENTLER) else COULD_NOT_TELL


def share_with_effect(outcomes: pd.Series) -> Estimate:
    """The share of tests that found an effect, and up to how many may have missed one."""
    found = (outcomes == FOUND).mean()
    return Estimate(found, found, (outcomes != RULED_OUT).mean())


@dataclass(frozen=True)
class Claim:
    source: str
    claim: str
    published: str
    evidence: str  # recomputed, simulated, or rerun on a named model
    measure: str  # what `ours` is an estimate of
    ours: Estimate
    unit: str
    holds: tuple[float, float] = (-math.inf, math.inf)  # the values that would bear the claim out
    obstacle: str = ""  # why no value of ours could: another protocol, or a failed gate
    afterwards: bool = False  # the range or the gate was chosen after the result was seen

    def verdict(self) -> tuple[str, str]:
        """With its reason."""
        (_, low, high), (least, most) = self.ours, self.holds
        if self.obstacle or math.isnan(low + high):
            return NOT_TESTED, self.obstacle or "too few usable items"
        if least < low and high < most:
            return HELD, "the interval lies inside the range"
        if high <= least or most <= low:
            return FAILED, "the interval lies outside the range"
        return INCONCLUSIVE, "the interval lies on both sides of the range's edge"

    def in_words(self) -> str:
        scale, form = UNITS[self.unit]
        value, low, high = (format(scale * number, form).replace("-", "−") for number in self.ours)
        unit = self.unit if self.unit == "%" else f" {self.unit}"
        return "too little data" if math.isnan(sum(self.ours)) else f"{value}{unit} ({low} to {high})"


def scorecard(claims: Sequence[Claim]) -> pd.DataFrame:
    def row(claim: Claim) -> dict[str, object]:
        numbers = dict(zip(Estimate._fields, claim.ours, strict=True))
        numbers |= {"holds_from": claim.holds[0], "holds_to": claim.holds[1]}
        return {
            **{name: getattr(claim, name) for name in ("source", "claim", "published", "measure")},
            "ours": claim.in_words(),
            **{name: UNITS[claim.unit][0] * number for name, number in numbers.items()},
            "unit": claim.unit,
            "chosen_afterwards": claim.afterwards,
            "evidence": claim.evidence,
            **dict(zip(("verdict", "reason"), claim.verdict(), strict=True)),
        }

    return pd.DataFrame(map(row, claims))
