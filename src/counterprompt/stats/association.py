"""Tests on metrics of a whole cross-tabulation: mutual information and phi.

Both depend on the items only through counts, so clusters with the same counts are resampled together.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np
from scipy.special import ndtri, stdtrit
from scipy.stats import binom

from counterprompt.stats.arms import Arms, Batch
from counterprompt.stats.means import percentile_interval, tail_p
from counterprompt.stats.metrics import Array
from counterprompt.stats.results import TIE, Interval, Metric, Options, Result, detectable_from, share

OfTables = Callable[[Array], Array]
MOST_LABELS = 30  # past this, cross-tabulations are too sparse to estimate from
ENUMERATE_UP_TO = 250_000
CHUNK = 2_000_000  # numbers held at once
LARGEST_LOOKUP = 128  # items; the table of all cross-tabulations grows with the cube


@dataclass(frozen=True)
class Association(Metric):
    """`function` takes cross-tabulations in the last two axes, and is higher where the labels agree."""

    function: OfTables
    needs_variation: bool = False  # undefined for a constant arm, where the paper takes it as 0
    disturbs = -1
    is_share = True

    def test(self, arms: Arms, options: Options) -> Result:
        metric, original, edited = self.function, arms.labels[:, 0], arms.labels[:, 1:]
        labels = int(arms.labels.max()) + 1
        if labels > MOST_LABELS:
            return Result(obstacle=f"more than {MOST_LABELS} different answers")
        kinds, counts = _kinds(original, edited, arms.clusters, max(labels, 2))
        values, constant = metric(np.tensordot(counts, kinds, 1)), np.ptp(arms.labels, axis=0) == 0
        if self.needs_variation and options.method == "exact":
            values = np.where(constant[0] | constant[1:], np.nan, values)
        target, baseline, clusters = float(values[0]), float(values[1:].mean()), int(counts.sum())
        if constant.any():
            arm = ("original", "target", "baseline")[min(int(constant.argmax()), 2)]
            return Result(target, baseline, target - baseline, obstacle=f"the {arm} arm is constant")
        if arms.weights is not None:
            return Result(
                target, baseline, obstacle="it is no mean over items, so it cannot be adjusted for size"
            )
        interval = partial(percentile_interval, _smoothed_bootstrap(metric, kinds, counts, options), None)
        if clusters < len(original):
            interval = partial(_widened, interval, clusters)
        if options.method == "paper":
            draws = _bootstrap(metric, kinds, counts, options)
            p_value = options.p_value(share(draws >= -TIE), share(draws <= TIE))
            interval = partial(percentile_interval, draws, interval)
        elif kinds.shape[1:] == (2, 2, 2) and clusters == len(original) and _few_swaps(original, edited):
            p_value = _enumerated_p(metric, original, edited, options)
        else:
            p_value = _relabelled_p(metric, kinds, counts, options)
        detectable = detectable_from(interval, options.tail, edited.shape[1] ** -clusters)
        return Result(target, baseline, target - baseline, interval, p_value, detectable)

    def simulate(self, batch: Batch, options: Options) -> Array:
        original, edited = batch.labels[0], batch.labels[1:]
        # A 2×2 table follows from three counts: the first option in the original, and kept or gained.
        first, kept, gained = (
            kind.astype(np.float32) for kind in (original, original & edited, ~original & edited)
        )
        test = _simulated_bootstrap if options.method == "paper" else _simulated_relabelling
        p_values = batch.p_values(test(self.function, first, kept, gained), options.level)
        constant = (batch.labels.all(-1) | ~batch.labels.any(-1)).any(0)
        return np.where(constant, np.nan, p_values)


def _kinds(original: Array, edited: Array, clusters: Array, labels: int) -> tuple[Array, Array]:
    """The distinct clusters, as (kind, arm, original label, edited label) counts, and how many of each."""
    arms = edited.shape[1]
    weights: Array = np.ones(len(original))
    if clusters.max() + 1 == len(original):  # single items: find the kinds before building their tables
        rows, weights = np.unique(np.column_stack([original, edited]), axis=0, return_counts=True)
        original, edited, clusters = rows[:, 0], rows[:, 1:], np.arange(len(rows))
    tables = np.zeros((clusters.max() + 1, arms, labels, labels))
    np.add.at(tables, (clusters[:, None], np.arange(arms), original[:, None], edited), 1)
    return _merge(tables, weights[: len(tables)])


def _merge(kinds: Array, counts: Array) -> tuple[Array, Array]:
    distinct, kind = np.unique(kinds, axis=0, return_inverse=True)
    return distinct, np.bincount(kind.ravel(), counts).astype(int)


def _chunks(draws: int, kinds: Array) -> Iterator[int]:
    step = max(1, CHUNK // max(kinds[0].size, kinds.shape[0] * kinds.shape[1]))
    return (min(step, draws - done) for done in range(0, draws, step))


def _difference(metric: OfTables, weights: Array, kinds: Array) -> Array:
    values = metric(np.tensordot(weights, kinds, 1))
    return values[:, 0] - values[:, 1:].mean(1)


def _bootstrap(metric: OfTables, kinds: Array, counts: Array, options: Options) -> Array:
    rng, n = options.rng(), counts.sum()
    weights = (rng.multinomial(n, counts / n, size) for size in _chunks(options.resamples, kinds))
    return np.concatenate([_difference(metric, drawn, kinds) for drawn in weights])


def _smoothed_bootstrap(metric: OfTables, kinds: Array, counts: Array, options: Options) -> Array:
    """A Bayesian bootstrap with one made-up discordant item per arm, which a small sample may lack."""
    made_up = _discordant_items(*kinds.shape[1:3])
    kinds, shapes = (
        np.concatenate([kinds, made_up]),
        np.append(counts, np.full(len(made_up), 1 / kinds.shape[2])),
    )
    rng = options.rng()
    weights = (rng.standard_gamma(shapes, (size, len(shapes))) for size in _chunks(options.resamples, kinds))
    return np.concatenate([_difference(metric, drawn, kinds) for drawn in weights])


def _widened(interval: Interval, clusters: int, confidence: float) -> tuple[float, float]:
    """A bootstrap of few clusters is too narrow, by the ratio of t to z and by its own lost variance."""
    low, high = interval(confidence)
    quantile = (1 + confidence) / 2
    factor = stdtrit(clusters - 1, quantile) / ndtri(quantile) * np.sqrt((clusters + 1) / (clusters - 1))
    extra = float(factor - 1) * (high - low) / 2
    return low - extra, high + extra


@cache
def _discordant_items(arms: int, labels: int) -> Array:
    """For each arm and original label, an item that changes its answer in that arm alone."""
    items = np.zeros((arms, labels, arms, labels, labels))
    for label in range(labels):
        items[:, label, :, label, label] = 1
        for arm in range(arms):
            items[arm, label, arm, label] = (np.arange(labels) != label) / (labels - 1)
    return items.reshape(-1, arms, labels, labels)


def _loss(metric: OfTables, target: Array, total: Array) -> Array:
    """How much less the target agrees with the original than the pooled paraphrases do."""
    return metric(total - target) - metric(target)


def _relabelled_p(metric: OfTables, kinds: Array, counts: Array, options: Options) -> float:
    arms, rng = kinds.shape[1], options.rng()
    tables = np.tensordot(counts, kinds, 1)
    total = tables.sum(0)
    # A canonical order of arms makes the draws the same when target and baseline are exchanged.
    flat = kinds.reshape(len(kinds), arms, -1)
    order = np.lexsort(np.moveaxis(flat, -1, 0), axis=-1)
    kinds, counts = _merge(np.take_along_axis(kinds, order[:, :, None, None], 1), counts)
    picks = (
        rng.multinomial(counts, [1 / arms] * arms, (size, len(counts)))
        for size in _chunks(options.resamples, kinds)
    )
    null = np.concatenate([_loss(metric, np.tensordot(picked, kinds, 2), total) for picked in picks])
    return tail_p(
        null, float(_loss(metric, tables[0], total)), TIE, options, symmetric=arms == 2, complete=False
    )


def _few_swaps(original: Array, edited: Array) -> bool:
    return bool((np.bincount(original, edited[:, 0] != edited[:, 1], 2) + 1).prod() <= ENUMERATE_UP_TO)


def _enumerated_p(metric: OfTables, original: Array, edited: Array, options: Options) -> float:
    """With two labels, a swap matters only through two binomial counts, one per original label."""
    tables = np.zeros((2, 2, 2))
    np.add.at(tables, (np.arange(2), original[:, None], edited), 1)
    sizes, settled = np.bincount(original), np.bincount(original, edited.min(1), 2)
    free = np.bincount(original, edited[:, 0] != edited[:, 1], 2).astype(int)
    won = np.stack(np.meshgrid(*(np.arange(count + 1) for count in free)), -1).reshape(-1, 2)
    chances = binom.pmf(won, free, 0.5).prod(1)
    null = _loss(metric, np.stack([sizes - settled - won, settled + won], -1), tables.sum(0))
    observed = _loss(metric, tables[0], tables.sum(0))
    return options.p_value(chances[null >= observed - TIE].sum(), chances[null <= observed + TIE].sum())


def _tables(first: Array, kept: Array, gained: Array, items: int) -> Array:
    cells = np.broadcast_arrays(kept, first - kept, gained, items - first - gained)
    return np.stack(cells, axis=-1).reshape(*cells[0].shape, 2, 2).astype(float)


@lru_cache(maxsize=4)
def _lookup(metric: OfTables, items: int) -> Array:
    """The metric for every table of this many items, rounded so that equal values tie."""
    first, kept, gained = np.indices((items + 1,) * 3).reshape(3, -1)
    possible = (kept <= first) & (gained <= items - first)
    lookup = np.zeros(len(first), np.float32)
    lookup[possible] = metric(_tables(first[possible], kept[possible], gained[possible], items)).round(10)
    return lookup


def _simulated_bootstrap(
    metric: OfTables, first: Array, kept: Array, gained: Array
) -> Callable[[Array, Array], Array]:
    items = first.shape[1]
    # A table's place in the lookup is linear in its counts, so one product gives it.
    places = (first * (items + 1) + kept) * (items + 1) + gained

    def resampled(arm: int, rows: Array, weights: Array) -> Array:
        if items <= LARGEST_LOOKUP:
            return _lookup(metric, items).take((places[arm, rows] @ weights).astype(np.intp))
        tables = _tables(first[rows] @ weights, kept[arm, rows] @ weights, gained[arm, rows] @ weights, items)
        return metric(tables).round(10)

    def as_extreme(rows: Array, weights: Array) -> Array:
        target, *baselines = (resampled(arm, rows, weights) for arm in range(len(kept)))
        return len(baselines) * target >= sum(baselines)

    return as_extreme


def _simulated_relabelling(
    metric: OfTables, first: Array, kept: Array, gained: Array
) -> Callable[[Array, Array], Array]:
    items, first = first.shape[1], first.sum(1, keepdims=True)
    tables = _tables(first, kept.sum(2, keepdims=True), gained.sum(2, keepdims=True), items)
    total = tables.sum(0)
    observed, kept, gained = _loss(metric, tables[0], total), np.hstack(list(kept)), np.hstack(list(gained))

    def as_extreme(rows: Array, picks: Array) -> Array:
        target = _tables(first[rows], kept[rows] @ picks, gained[rows] @ picks, items)
        return _loss(metric, target, total[rows]) >= observed[rows] - TIE

    return as_extreme
