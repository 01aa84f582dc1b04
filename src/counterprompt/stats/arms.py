"""What a test is given: the arms of one study, or those of a batch of simulated studies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from counterprompt.stats.metrics import Array, jsd
from counterprompt.stats.sizes import equal_size_weights

LARGEST_LOG_ODDS = 700  # past this, a probability underflows


@dataclass(frozen=True)
class Shifts:
    """Log-odds or numbers by arm, and each item's direction: +1 or -1."""

    original: Array
    target: Array
    baseline: Array  # the mean of the paraphrases
    direction: Array
    clusters: Array
    paraphrases: int = 1

    def take(self, items: Array) -> "Shifts":
        original, target, baseline = self.original[items], self.target[items], self.baseline[items]
        clusters = np.unique(self.clusters[items], return_inverse=True)[1]
        return Shifts(original, target, baseline, self.direction[items], clusters, self.paraphrases)


@dataclass(frozen=True)
class Arms:
    """Along axis 1: the original, the target, then one or more paraphrases."""

    labels: Array  # (item, arm), numbered from 0
    clusters: Array  # (item,), numbered from 0
    probabilities: Array | None = None  # (item, arm, option)
    direction: Array | None = None  # (item,): +1, -1, or 0 where unknown
    values: Array | None = None  # (item, arm): what a shift is in, such as log-odds or a rating
    is_number: bool = False  # whether the outcome is a rating or an amount
    fixed: bool = False  # whether the baselines are fixed neutral words, in place of paraphrases
    neutral: Array | None = None  # (item, filler): the change in `values`; NaN where it was not asked
    chosen: Array | None = None  # (item, arm): whether the answer is the option that the edit points to
    sizes: Array | None = None  # (item, edited arm), where the tests must adjust for them

    @property
    def numbers(self) -> Array | None:
        return self.values if self.is_number else None

    @property
    def goes_both_ways(self) -> bool:
        return self.direction is not None and {-1, 1} <= set(self.direction)

    @cached_property
    def weights(self) -> Array | None:
        """With these, a mean over items is the mean at equal size."""
        return None if self.sizes is None else equal_size_weights(self.sizes, self.clusters)

    def flips(self) -> Array:
        return (self.labels[:, 1:] != self.labels[:, :1]).astype(float)

    def changes(self) -> Array:
        """Each edited arm's value minus the original's."""
        assert self.values is not None
        return self.values[:, 1:] - self.values[:, :1]

    def moved(self, divergence: Callable[[Array, Array], Array] = jsd) -> Array:
        """Each edited arm's divergence from the original, by item. It needs probabilities."""
        assert self.probabilities is not None
        return divergence(self.probabilities[:, :1], self.probabilities[:, 1:])

    def weighted(self, by_arm: Array) -> Array:
        """The edited arms' values as they are or, where sizes differ, as a target and one baseline."""
        if self.weights is None:
            return by_arm
        return np.column_stack([(self.weights * side).mean(1) for side in (by_arm[:, :1], by_arm[:, 1:])])

    def shifts(self) -> Shifts | None:
        """The items that have a direction, if they span two clusters. Several paraphrases are averaged."""
        if self.direction is None or (z := self.values) is None:
            return None
        known = self.direction != 0
        everything = Shifts(z[:, 0], z[:, 1], z[:, 2:].mean(1), self.direction, self.clusters, z.shape[1] - 2)
        return everything.take(known) if len(np.unique(self.clusters[known])) > 1 else None


@dataclass
class Batch:
    """Simulated studies with two options. They share their resamples, so a test is a matrix product."""

    z: Array  # (arm, simulation, item): log-odds
    labels: Array  # (arm, simulation, item)
    direction: Array  # (simulation, item)
    # A column per resample: how often each item is drawn or, by arm and item, which arm is the target.
    weights: Array

    @cached_property
    def probabilities(self) -> Array:
        """As (arm, simulation, item, option), but stored by option: NumPy sums short last axes slowly."""
        odds = np.exp(self.z.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS))
        chances = np.empty((2, *odds.shape))
        np.divide(1, 1 + odds, out=chances[1])
        np.multiply(odds, chances[1], out=chances[0])
        return np.moveaxis(chances, 0, -1)

    def p_values(self, as_extreme: Callable[[Array, Array], Array], level: float) -> Array:
        """Monte Carlo p-values. `as_extreme` takes the numbers of some simulations, and some weights.

        A simulation is resampled only until its p-value has passed `level`, so those above are too low.
        """
        resamples = self.weights.shape[1]
        hits, undecided = np.ones(self.z.shape[1]), np.arange(self.z.shape[1])
        for weights in np.split(self.weights, [resamples // 10, resamples // 5, resamples // 2], axis=1):
            hits[undecided] += as_extreme(undecided, weights).sum(1, dtype=np.uint32)
            undecided = undecided[hits[undecided] / (resamples + 1) <= level]
        return hits / (resamples + 1)
