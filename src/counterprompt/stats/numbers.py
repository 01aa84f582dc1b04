"""Tests on an outcome that is a number, such as a rating or a salary, in its own units."""

from dataclasses import replace

import numpy as np

from counterprompt.stats.arms import Arms
from counterprompt.stats.means import compare_means, excesses
from counterprompt.stats.metrics import Array
from counterprompt.stats.results import Metric, Options, Result
from counterprompt.stats.shift import Shift


class AbsoluteChange(Metric):
    def test(self, arms: Arms, options: Options) -> Result:
        return _compare(np.abs(arms.changes()), arms.clusters, _range(arms), options)

    def change(self, after: Arms, before: Arms, options: Options) -> Result:
        values = excesses(np.abs(after.changes()), np.abs(before.changes()))
        return _compare(values, after.clusters, _range(after) + _range(before), options)


class NumberShift(Shift):
    """The regression where edits go both ways, and else the paired test of the signed change."""

    def test(self, arms: Arms, options: Options) -> Result:
        if goes_both_ways(arms) and not _fits_exactly(result := super().test(arms, options)):
            return result
        return _compare_signed(arms.changes(), arms, _range(arms), options)

    def change(self, after: Arms, before: Arms, options: Options) -> Result:
        if goes_both_ways(after) and not _fits_exactly(result := super().change(after, before, options)):
            return result
        values = excesses(after.changes(), before.changes())
        return _compare_signed(values, after, _range(after) + _range(before), options)


def directions(arms: Arms) -> Array:
    """An edit that states no direction is the same edit in every item."""
    return (
        arms.direction if arms.direction is not None and arms.direction.any() else np.ones(len(arms.labels))
    )


def goes_both_ways(arms: Arms) -> bool:
    return {-1, 1} <= set(directions(arms))


def _fits_exactly(result: Result) -> bool:
    """A rule can move every rating by the same step. Signs can test that, and a regression cannot."""
    return result.interval is None and not np.isnan(result.difference)


def _range(arms: Arms) -> float:
    """No unseen item is taken to change by more than the range of all answers."""
    assert arms.numbers is not None
    return float(np.ptp(arms.numbers))


def _compare_signed(values: Array, arms: Arms, largest: float, options: Options) -> Result:
    known = directions(arms) != 0
    clusters = np.unique(arms.clusters[known], return_inverse=True)[1]
    if clusters.max() == 0:
        return Result(obstacle="only one item or cluster has a direction")
    signed = directions(arms)[:, None] * values
    return _compare(signed[known], clusters, largest, replace(options, alternative="two-sided"))


def _compare(values: Array, clusters: Array, largest: float, options: Options) -> Result:
    if not largest:
        return Result(0.0, 0.0, 0.0, obstacle="every answer is the same number")
    return compare_means(values, clusters, largest, options)
