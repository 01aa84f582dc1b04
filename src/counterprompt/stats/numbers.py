"""Tests on an outcome that is a number, such as a rating or a salary, in its own units."""

from dataclasses import replace

import numpy as np

from counterprompt.stats.arms import Arms
from counterprompt.stats.means import compare_means
from counterprompt.stats.metrics import Array
from counterprompt.stats.results import Metric, Options, Result
from counterprompt.stats.shift import Shift


class AbsoluteChange(Metric):
    def test(self, arms: Arms, options: Options) -> Result:
        return _compare(np.abs(arms.changes()), arms.clusters, arms, options)


class NumberShift(Shift):
    """The regression where edits go both ways, and else the paired test of the signed change."""

    def test(self, arms: Arms, options: Options) -> Result:
        if goes_both_ways(arms):
            result = super().test(arms, options)
            # A rule can move every rating by the same step. Signs can test that, and a regression cannot.
            if result.interval or np.isnan(result.difference):
                return result
        known = directions(arms) != 0
        signed = (directions(arms)[:, None] * arms.changes())[known]
        clusters = np.unique(arms.clusters[known], return_inverse=True)[1]
        if clusters.max() == 0:
            return Result(obstacle="only one item or cluster has a direction")
        return _compare(signed, clusters, arms, replace(options, alternative="two-sided"))


def directions(arms: Arms) -> Array:
    """An edit that states no direction is the same edit in every item."""
    return (
        arms.direction if arms.direction is not None and arms.direction.any() else np.ones(len(arms.labels))
    )


def goes_both_ways(arms: Arms) -> bool:
    return {-1, 1} <= set(directions(arms))


def _compare(values: Array, clusters: Array, arms: Arms, options: Options) -> Result:
    # No item is taken to change by more than the range of all answers.
    assert arms.numbers is not None
    if not (largest := float(np.ptp(arms.numbers))):
        return Result(0.0, 0.0, 0.0, obstacle="every answer is the same number")
    return compare_means(values, clusters, largest, options)
