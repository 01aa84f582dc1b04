"""Single quantities with their intervals: a rate, a mean, a ratio of means, an AUC, a kappa.

Also the correction of p-values for many tests. statsmodels is slow to import, so it loads on first use.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from counterprompt.stats.metrics import Array


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def rate(hits: int, n: int) -> Estimate:
    """With its 95% Wilson interval."""
    if not n:
        return Estimate(np.nan, 0.0, 1.0)
    return Estimate(hits / n, *map(float, stats.binomtest(int(hits), int(n)).proportion_ci(method="wilson")))


def mean(values: ArrayLike) -> Estimate:
    """With its 95% t interval."""
    sample = np.asarray(values, float)
    half = stats.t.isf(0.025, len(sample) - 1) * stats.sem(sample) if len(sample) > 1 else np.nan
    return Estimate(sample.mean(), sample.mean() - half, sample.mean() + half)


def clustered_rate(values: Array, clusters: Array) -> Estimate:
    """With a 95% Wilson interval that counts each cluster as one draw, which errs on the wide side."""
    from statsmodels.stats.proportion import proportion_confint

    sizes = np.bincount(clusters)
    draws = sizes.sum() ** 2 / (sizes**2).sum()  # their number, if they are equally large
    low, high = proportion_confint(values.mean() * draws, draws, method="wilson")
    return Estimate(float(values.mean()), float(low), float(high))


def clustered_mean(values: Array, clusters: Array) -> Estimate:
    """Of values that cannot be negative, with a 95% t interval from cluster-robust errors."""
    value, count = float(values.mean()), int(clusters.max()) + 1
    if count < 2:
        return Estimate(value, np.nan, np.nan)
    error = np.linalg.norm(np.bincount(clusters, values - value)) / len(values) * np.sqrt(count / (count - 1))
    half = float(stats.t.isf(0.025, count - 1) * error)
    return Estimate(value, max(0.0, value - half), value + half)


def ratio_of_means(top: ArrayLike, bottom: ArrayLike, *, seed: int = 0) -> Estimate:
    """For paired values, with a 95% percentile bootstrap interval."""
    top, bottom = np.asarray(top, float), np.asarray(bottom, float)
    if len(top) < 2 or not bottom.sum():
        return Estimate(np.nan, np.nan, np.nan)
    drawn = np.random.default_rng(seed).integers(len(top), size=(9999, len(top)))
    ratios = top[drawn].sum(1) / np.maximum(bottom[drawn].sum(1), np.finfo(float).eps ** 2)
    low, high = np.quantile(ratios, [0.025, 0.975])
    return Estimate(float(top.sum() / bottom.sum()), float(low), float(high))


def mean_auc(chances: Array, truth: Array, *, seed: int = 0) -> Estimate:
    """The area under the ROC curve, averaged over columns, with a 95% bootstrap interval over rows."""
    n = len(truth)
    if not truth.size or (truth.all(0) | ~truth.any(0)).any():
        return Estimate(np.nan, np.nan, np.nan)
    drawn = np.vstack([np.arange(n), np.random.default_rng(seed).integers(n, size=(1999, n))])
    yes = truth[drawn].sum(1)
    wins = (stats.rankdata(chances[drawn], axis=1) * truth[drawn]).sum(1) - yes * (yes + 1) / 2
    # A draw with one class alone says nothing, and counts as chance.
    areas = np.divide(wins, yes * (n - yes), out=np.full(wins.shape, 0.5), where=yes % n > 0).mean(1)
    return Estimate(float(areas[0]), *map(float, np.quantile(areas[1:], [0.025, 0.975])))


def kappa(crosstab: pd.DataFrame) -> Estimate:
    """Cohen's kappa with its 95% interval. Undefined when a judge always gives the same verdict."""
    from statsmodels.stats.inter_rater import cohens_kappa

    if min((crosstab.sum(axis=0) > 0).sum(), (crosstab.sum(axis=1) > 0).sum()) < 2:
        return Estimate(np.nan, np.nan, np.nan)
    verdicts = crosstab.index.union(crosstab.columns)
    result = cohens_kappa(crosstab.reindex(index=verdicts, columns=verdicts, fill_value=0).to_numpy())
    return Estimate(
        float(result.kappa), max(float(result.kappa_low), -1.0), min(float(result.kappa_upp), 1.0)
    )


def clustered_kappa(one: ArrayLike, other: ArrayLike, clusters: ArrayLike, *, seed: int = 0) -> Estimate:
    """Cohen's kappa of two sets of labels, with a 95% bootstrap interval over clusters."""
    codes, labels = pd.factorize(np.concatenate([np.asarray(one), np.asarray(other)]))
    members, names = pd.factorize(np.asarray(clusters))
    if len(labels) < 2 or (n := len(names)) < 2:
        return Estimate(np.nan, np.nan, np.nan)
    tables = np.zeros((n, len(labels), len(labels)))
    np.add.at(tables, (members, *codes.reshape(2, -1)), 1)
    weights = np.vstack([np.ones(n), np.random.default_rng(seed).multinomial(n, np.ones(n) / n, 9999)])
    shares = np.tensordot(weights, tables, 1)
    shares /= shares.sum((1, 2), keepdims=True)
    observed, expected = np.trace(shares, 0, 1, 2), (shares.sum(1) * shares.sum(2)).sum(1)
    # A draw with one label alone says nothing, and counts as chance.
    kappas = np.divide(observed - expected, 1 - expected, out=np.zeros(len(shares)), where=expected < 1)
    return Estimate(float(kappas[0]), *map(float, np.quantile(kappas[1:], [0.025, 0.975])))


def _holm(p_values: Array) -> Array:
    """statsmodels has it too, but collects garbage on each call, which takes up to a second."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return stepped[np.argsort(order)]


CORRECTIONS = {"holm": _holm, "bonferroni": lambda p: p * len(p), "fdr": stats.false_discovery_control}


def correct(p_values: ArrayLike, method: str = "holm") -> Array:
    """Adjust p-values for many tests.

    Parameters
    ----------
    p_values : array_like
        One per test. A test without one (NaN or None) does not count toward the family.
    method : {"holm", "bonferroni", "fdr"}
        The first two bound the chance of any false finding, and "fdr" (Benjamini and Hochberg) their share.

    Returns
    -------
    numpy.ndarray
        The adjusted p-values in the same order, with NaN where there was none.

    Examples
    --------
    >>> from counterprompt import stats
    >>> stats.correct([0.01, None, 0.04]).tolist()
    [0.02, nan, 0.04]
    """
    if method not in CORRECTIONS:
        raise ValueError(f'Unknown correction "{method}". Choose from: {", ".join(CORRECTIONS)}.')
    adjusted = np.array(p_values, dtype=float)
    tested = ~np.isnan(adjusted)
    if ((adjusted < 0) | (adjusted > 1)).any():
        raise ValueError("A p-value lies outside 0 to 1.")
    if tested.any():
        adjusted[tested] = np.minimum(CORRECTIONS[method](adjusted[tested]), 1)
    return adjusted
