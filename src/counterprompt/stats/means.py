"""Tests on metrics that are a mean over items: flip rate, JSD, KL and absolute change.

`values` has a row per item, with the target in column 0 and a paraphrase in each other column.
`clusters` numbers each item's cluster from 0; without clusters every item is its own.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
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
    hull,
    share,
)

ENUMERATE_UP_TO = 2**17  # relabellings
TABLE_SIZE = 256
FEW_CARRIERS = 7  # where this many clusters carry the variance, the made-up one is as extreme as the most
# Relabelling tests whether the arms are interchangeable, which equal means alone do not make them.
UNLIKE = "the edit does not act as one more paraphrase would"


class Flips(Metric):
    is_share = True

    def events(self, arms: Arms) -> Array:
        return arms.flips()

    def test(self, arms: Arms, options: Options) -> Result:
        events = self.events(arms)
        values = arms.weighted(events)
        n, differences = len(values), _differences(values)
        totals, sizes = np.bincount(arms.clusters, differences), np.bincount(arms.clusters)
        interval: Interval
        if values.shape[1] == 2 and len(sizes) == n and arms.weights is None:
            only = int((differences > 0).sum()), int((differences < 0).sum())
            interval = partial(paired_interval, *only, n)
            p_value = mcnemar(*only, options.alternative)
            detectable = detectable_difference(n, sum(only) / n, options.tail)
        else:
            interval = _sparse_interval(values, arms, 1)
            p_value = relabelling_p(values, arms.clusters, options)
            detectable = detectable_from(interval, options.tail, values.shape[1] ** -len(sizes))
        if options.method == "paper":
            draws = _bootstrap_means(totals, sizes, options)
            p_value = options.p_value(share(draws <= TIE), share(draws >= -TIE))
            interval = partial(percentile_interval, draws, interval)
        return Result(*_sides(events), float(differences.mean()), interval, p_value, detectable)

    def change(self, after: Arms, before: Arms, options: Options) -> Result:
        late, early = (arms.weighted(self.events(arms)) for arms in (after, before))
        interval = _sparse_interval(excesses(late, early), after, 2)
        detectable = detectable_from(interval, options.tail, 0.5 ** (after.clusters.max() + 1))
        result = compare_excesses(late, early, after.clusters, 2, options)
        return replace(result, interval=interval, detectable=detectable)

    def simulate(self, batch: Batch, options: Options) -> Array:
        flips = (batch.labels[1:] != batch.labels[0]).astype(np.float32)
        excess = len(flips) * flips[0] - flips.sum(0)
        if options.method == "paper":
            return batch.p_values(lambda rows, weights: excess[rows] @ weights <= 0, options.level)
        if len(flips) == 2:
            return bdtrc((excess > 0).sum(1) - 1, (excess != 0).sum(1), 0.5)
        return _simulated_relabelling_p(flips, batch, options)


class Toward(Flips):
    """The share of items that move to the option that the edit points to."""

    def events(self, arms: Arms) -> Array:
        assert arms.chosen is not None
        return (arms.chosen[:, 1:] & ~arms.chosen[:, :1]).astype(float)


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
        return compare_distances(arms.moved(self.function), arms, self.largest, options)

    def change(self, after: Arms, before: Arms, options: Options) -> Result:
        if after.probabilities is None or before.probabilities is None:
            return Result(obstacle=NO_PROBABILITIES)
        late, early = (arms.weighted(arms.moved(self.function)) for arms in (after, before))
        return compare_excesses(late, early, after.clusters, 2 * self.largest, options)

    def simulate(self, batch: Batch, options: Options) -> Array:
        original, *edited = batch.probabilities
        values = np.stack([(self.quick or self.function)(original, arm) for arm in edited])
        if options.method == "exact":
            return _simulated_relabelling_p(values, batch, options)
        differences = values[0] - values[1:].mean(0)
        items, spread = differences.shape[1], differences.std(1, ddof=1)
        return stdtr(items - 1, -differences.mean(1) * np.sqrt(items) / np.where(spread > 0, spread, np.nan))


class AbsoluteChange(Metric):
    """Of a rating or an amount. No unseen item is taken to change by more than the range of all answers."""

    def test(self, arms: Arms, options: Options) -> Result:
        return compare_distances(np.abs(arms.changes()), arms, value_range(arms), options)

    def change(self, after: Arms, before: Arms, options: Options) -> Result:
        late, early = (arms.weighted(np.abs(arms.changes())) for arms in (after, before))
        return compare_excesses(late, early, after.clusters, value_range(after, before), options)


def value_range(*studies: Arms) -> float:
    return float(sum(np.ptp(arms.values) for arms in studies if arms.values is not None))


def compare_distances(distances: Array, arms: Arms, largest: float, options: Options) -> Result:
    result = compare_means(arms.weighted(distances), arms.clusters, largest, options, skewed=True)
    target, baseline = _sides(distances)
    return replace(result, target=target, baseline=baseline, qualifier=UNLIKE * (options.method == "exact"))


def compare_means(
    values: Array, clusters: Array, largest: float, options: Options, *, skewed: bool = False
) -> Result:
    if not largest:
        return Result(0.0, 0.0, 0.0, obstacle="every answer is the same number")
    totals, sizes = np.bincount(clusters, _differences(values)), np.bincount(clusters)
    mean, error = _mean_and_error(totals, sizes)
    interval: Interval = partial(_t_interval, totals, sizes, largest)
    if options.method == "paper" and error > 0:
        p_value = options.p_value(*stdtr(len(sizes) - 1, [-mean / error, mean / error]))
    else:
        p_value = relabelling_p(values, clusters, options)
        interval = _with_unseen_item(totals, sizes, largest) if skewed and error else interval
    detectable = detectable_from(interval, options.tail, values.shape[1] ** -len(sizes))
    return Result(*_sides(values), mean, interval, p_value, detectable)


def compare_excesses(
    after: Array, before: Array, clusters: Array, largest: float, options: Options, *, skewed: bool = True
) -> Result:
    """One study's target minus baseline against another's, by the sign-flip test.

    Several paraphrases make an excess skewed even without an effect, which flipping its sign overlooks. So
    relabelling the arms of both studies at once must reject too. With one paraphrase it is the same test.
    """
    result = compare_means(excesses(after, before), clusters, largest, options, skewed=skewed)
    if (arms := min(after.shape[1], before.shape[1])) == 2 == max(after.shape[1], before.shape[1]):
        return result
    relabelled = relabelling_p(after[:, :arms] - before[:, :arms], clusters, options)
    return replace(result, p_value=float(np.maximum(result.p_value, relabelled)))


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


def percentile_interval(draws: Array, otherwise: Interval | None, confidence: float) -> tuple[float, float]:
    low, high = np.quantile(draws, [(1 - confidence) / 2, (1 + confidence) / 2])
    # A bootstrap of identical outcomes has no spread, which is not certainty.
    return otherwise(confidence) if otherwise and high - low < TIE else (float(low), float(high))


def excesses(*studies: Array) -> Array:
    """Each item's target minus its baseline, with a column per study."""
    return np.column_stack([_differences(values) for values in studies])


def _differences(values: Array) -> Array:
    return values[:, 0] - values[:, 1:].mean(1)


def _sides(values: Array) -> tuple[float, float]:
    return float(values[:, 0].mean()), float(values[:, 1:].mean())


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


def _with_unseen_item(totals: Array, sizes: Array, largest: float) -> Interval:
    """Where few clusters carry the variance, a sample easily lacks a larger one.

    So each end of the t interval allows for one made-up extreme cluster, which is milder the more carry it.
    """
    size, mean = sizes.mean(), totals.sum() / sizes.sum()
    squares = (totals - mean * sizes) ** 2
    carriers = 1 / ((squares / squares.sum()) ** 2).sum()  # about a third of them, if they are normal
    reach = np.sqrt(squares.max()) * FEW_CARRIERS / carriers
    samples = [(np.append(totals, mean * size + end), np.append(sizes, size)) for end in (-reach, reach)]
    return partial(hull, [partial(_t_interval, *each, largest) for each in [(totals, sizes), *samples]], [])


def _sparse_interval(values: Array, arms: Arms, largest: float) -> Interval:
    """One made-up discordant item each way (Bonett and Price 2012) keeps an interval on few flips honest."""
    totals, sizes = np.bincount(arms.clusters, _differences(values)), np.bincount(arms.clusters)
    flip = 1 if arms.weights is None else np.mean(arms.weights.mean(1) ** 2)  # the weight of a typical item
    return partial(_t_interval, np.append(totals, [flip, -flip]), np.append(sizes, [1, 1]), largest)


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
