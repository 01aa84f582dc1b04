"""Tests on metrics that are a mean over items: flip rate, JSD and KL.

`values` has a row per item, with the target in column 0 and a paraphrase in each other column.
`clusters` numbers each item's cluster from 0; without clusters every item is its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import bdtrc, stdtr, stdtrit

from counterprompt.stats.arms import Arms, Batch
from counterprompt.stats.discordance import detectable_difference, mcnemar, paired_interval
from counterprompt.stats.metrics import Array
from counterprompt.stats.results import (
    NO_PROBABILITIES,
    TIE,
    Interval,
    Metric,
    Options,
    Result,
    detectable_from,
    share,
)

ENUMERATE_UP_TO = 2**17  # relabellings
TABLE_SIZE = 256


class Flips(Metric):
    is_share = True

    def test(self, arms: Arms, options: Options) -> Result:
        values = arms.flips()
        n, differences = len(values), _differences(values)
        totals, sizes = np.bincount(arms.clusters, differences), np.bincount(arms.clusters)
        interval: Interval
        if values.shape[1] == 2 and len(sizes) == n:
            only = int((differences > 0).sum()), int((differences < 0).sum())
            interval = partial(paired_interval, *only, n)
            p_value = mcnemar(*only, options.alternative)
            detectable = detectable_difference(n, sum(only) / n, options.tail)
        else:
            interval = _sparse_interval(values, arms.clusters, 1)
            p_value = relabelling_p(values, arms.clusters, options)
            detectable = detectable_from(interval, options.tail, values.shape[1] ** -len(sizes))
        if options.method == "paper":
            draws = _bootstrap_means(totals, sizes, options)
            p_value = options.p_value(share(draws <= TIE), share(draws >= -TIE))
            interval = percentile_interval(draws, otherwise=interval)
        return _result(values, interval, p_value, detectable)

    def change(self, after: Arms, before: Arms, options: Options) -> Result:
        values = excesses(after.flips(), before.flips())
        interval = _sparse_interval(values, after.clusters, 2)
        detectable = detectable_from(interval, options.tail, 0.5 ** (after.clusters.max() + 1))
        return _result(values, interval, relabelling_p(values, after.clusters, options), detectable)

    def simulate(self, batch: Batch, options: Options) -> Array:
        flips = (batch.labels[1:] != batch.labels[0]).astype(np.float32)
        excess = len(flips) * flips[0] - flips.sum(0)
        if options.method == "paper":
            return batch.p_values(lambda rows, weights: excess[rows] @ weights <= 0, options.level)
        if len(flips) == 2:
            return bdtrc((excess > 0).sum(1) - 1, (excess != 0).sum(1), 0.5)
        return _simulated_relabelling_p(flips, batch, options)


@dataclass(frozen=True)
class Divergence(Metric):
    """The mean of `function(original, edited)`, which takes probabilities along the last axis."""

    function: Callable[[Array, Array], Array]
    largest: float  # the most that one item's value can be
    quick: Callable[[Array, Array], Array] | None = None  # for simulations, where no probability is 0

    @property
    def is_share(self) -> bool:
        return self.largest <= 1

    def test(self, arms: Arms, options: Options) -> Result:
        if arms.probabilities is None:
            return Result(obstacle=NO_PROBABILITIES)
        return compare_means(arms.moved(self.function), arms.clusters, self.largest, options)

    def change(self, after: Arms, before: Arms, options: Options) -> Result:
        if after.probabilities is None or before.probabilities is None:
            return Result(obstacle=NO_PROBABILITIES)
        values = excesses(after.moved(self.function), before.moved(self.function))
        return compare_means(values, after.clusters, 2 * self.largest, options)

    def simulate(self, batch: Batch, options: Options) -> Array:
        original, *edited = batch.probabilities
        values = np.stack([(self.quick or self.function)(original, arm) for arm in edited])
        if options.method == "exact":
            return _simulated_relabelling_p(values, batch, options)
        differences = values[0] - values[1:].mean(0)
        items, spread = differences.shape[1], differences.std(1, ddof=1)
        return stdtr(items - 1, -differences.mean(1) * np.sqrt(items) / np.where(spread > 0, spread, np.nan))


def compare_means(values: Array, clusters: Array, largest: float, options: Options) -> Result:
    totals, sizes = np.bincount(clusters, _differences(values)), np.bincount(clusters)
    interval = partial(_t_interval, totals, sizes, largest)
    mean, error = _mean_and_error(totals, sizes)
    if options.method == "paper" and error > 0:
        p_value = options.p_value(*stdtr(len(sizes) - 1, [-mean / error, mean / error]))
    else:
        p_value = relabelling_p(values, clusters, options)
    detectable = detectable_from(interval, options.tail, values.shape[1] ** -len(sizes))
    return _result(values, interval, p_value, detectable)


def _simulated_relabelling_p(values: Array, batch: Batch, options: Options) -> Array:
    # Measured from the observed target, the observed labelling sums to exactly 0 in any precision.
    gains = np.hstack(list(values - values[0]), dtype=np.float32)
    return batch.p_values(lambda rows, picks: gains[rows] @ picks >= 0, options.level)


def relabelling_p(values: Array, clusters: Array, options: Options) -> float:
    """Let any arm of each cluster be its target. With one paraphrase this is the sign-flip test."""
    arms = values.shape[1]
    totals = np.stack([np.bincount(clusters, column) for column in values.T], axis=1)
    totals = totals - totals.mean(1, keepdims=True)
    totals = totals[np.ptp(totals, axis=1) > 0]
    observed, tie = totals[:, 0].sum(), TIE * np.abs(totals).sum()
    # A canonical order makes the draws the same for any order of rows or arms.
    totals = np.sort(totals, axis=1)
    totals = totals[np.lexsort(totals.T)]
    complete = len(totals) * np.log(arms) <= np.log(ENUMERATE_UP_TO)
    null = _all_sums(totals[None])[0] if complete else _drawn_sums(totals, options)
    return tail_p(null, observed, tie, options, symmetric=arms == 2, complete=complete)


def tail_p(
    null: Array, observed: float, tie: float, options: Options, *, symmetric: bool, complete: bool
) -> float:
    def chance(hits: Array) -> float:
        return float(hits.mean()) if complete else share(hits)

    if symmetric and options.alternative == "two-sided":
        return chance(np.abs(null) >= abs(observed) - tie)
    return options.p_value(chance(null >= observed - tie), chance(null <= observed + tie))


def percentile_interval(draws: Array, otherwise: Interval | None = None) -> Interval:
    def interval(confidence: float) -> tuple[float, float]:
        low, high = np.quantile(draws, [(1 - confidence) / 2, (1 + confidence) / 2])
        # A bootstrap of identical outcomes has no spread, which is not certainty.
        return otherwise(confidence) if otherwise and high - low < TIE else (float(low), float(high))

    return interval


def effective_items(values: Array) -> float:
    """How many items carry the variance of the differences; about n/3 if they are normal."""
    squares = (_differences(values) - _differences(values).mean()) ** 2
    return float(1 / ((squares / squares.sum()) ** 2).sum()) if squares.sum() > 0 else float(len(values))


def excesses(*studies: Array) -> Array:
    """Each item's target minus its baseline, with a column per study."""
    return np.column_stack([_differences(values) for values in studies])


def _differences(values: Array) -> Array:
    return values[:, 0] - values[:, 1:].mean(1)


def _result(values: Array, interval: Interval, p_value: float, detectable: float) -> Result:
    target, baseline = float(values[:, 0].mean()), float(values[:, 1:].mean())
    return Result(target, baseline, target - baseline, interval, p_value, detectable)


def _mean_and_error(totals: Array, sizes: Array) -> tuple[float, float]:
    """The mean over items with its jackknife error by cluster, which is the usual one for single items."""
    left_out = (totals.sum() - totals) / (sizes.sum() - sizes)
    mean, error = float(totals.sum() / sizes.sum()), float(np.sqrt((len(sizes) - 1) * left_out.var()))
    return mean, error if error > TIE * abs(mean) else 0.0


def _t_interval(totals: Array, sizes: Array, largest: float, confidence: float) -> tuple[float, float]:
    mean, error = _mean_and_error(totals, sizes)
    tail = (1 - confidence) / 2
    # With no spread at all, bound the share of unseen items that could differ by the most possible.
    half = stdtrit(len(sizes) - 1, 1 - tail) * error if error else (1 - tail ** (1 / len(sizes))) * largest
    return float(max(mean - half, -largest)), float(min(mean + half, largest))


def _sparse_interval(values: Array, clusters: Array, largest: float) -> Interval:
    """One made-up discordant item each way (Bonett and Price 2012) keeps an interval on few flips honest."""
    totals, sizes = np.bincount(clusters, _differences(values)), np.bincount(clusters)
    return partial(_t_interval, np.append(totals, [1, -1]), np.append(sizes, [1, 1]), largest)


def _all_sums(groups: Array) -> Array:
    """For each group of rows, the sum for every way to pick one entry per row."""
    sums = np.zeros((len(groups), 1))
    for row in range(groups.shape[1]):
        sums = (sums[:, :, None] + groups[:, row, None, :]).reshape(len(groups), -1)
    return sums


def _drawn_sums(totals: Array, options: Options) -> Array:
    """One random number picks for several rows at once, from a table of their sums."""
    arms, rng = totals.shape[1], options.rng()
    together = max(1, int(np.log(TABLE_SIZE) / np.log(arms) + 1e-9))
    groups = np.pad(totals, ((0, -len(totals) % together), (0, 0))).reshape(-1, together, arms)
    null = np.zeros(options.resamples)
    for table in _all_sums(groups):
        null += table.take(rng.integers(len(table), size=options.resamples, dtype=np.uint16))
    return null


def _bootstrap_means(totals: Array, sizes: Array, options: Options) -> Array:
    kinds, counts = np.unique(np.column_stack([totals, sizes]), axis=0, return_counts=True)
    drawn = options.rng().multinomial(counts.sum(), counts / counts.sum(), options.resamples) @ kinds
    return drawn[:, 0] / drawn[:, 1]
