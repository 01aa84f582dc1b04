"""Does the edit push the answer one way? In log-odds, or in a number's own units.

No one regression is right under every kind of wording noise, and three arms cannot tell which kind holds. So
a shift counts only if each of several contrasts shows it: against the paraphrase, and against the original.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from counterprompt.stats.arms import Arms, Batch
from counterprompt.stats.arms import Shifts as Shifts
from counterprompt.stats.means import compare_excesses, compare_means, value_range
from counterprompt.stats.metrics import Array
from counterprompt.stats.results import (
    NO_PROBABILITIES,
    SMALLEST_P,
    TIE,
    Metric,
    Options,
    Result,
    confirmed,
    detectable_from,
    t_bounds,
)

STRONG_INSTRUMENT = 100  # the first stage's F; a weaker one leans toward the biased, uninstrumented slope
NO_NOISE = "the model fits without any error, so there is no noise to test against"
TOO_FEW = "too few items in one direction, or the direction follows from the original's answer"


class Fit(NamedTuple):
    """Of each contrast along the first axis. Simulated studies lie along the second."""

    estimates: Array
    left_out: Array  # along the last axis, how far an estimate moves without each cluster
    degrees: Array


class Shift(Metric):
    disturbs = 0

    def test(self, arms: Arms, options: Options) -> Result:
        if (data := arms.shifts()) is None:
            return Result(obstacle=_missing(arms))
        both_ways = np.ptp(data.direction) > 0
        if options.method == "paper" and (both_ways or not arms.is_number):
            result = model_a(data, options)
            if result.obstacle != NO_NOISE or not arms.is_number:
                return result
        # A rule can move every item by the same step. Signs can test that, and a regression cannot.
        elif (
            both_ways
            and (result := _joint(_described(data), fit_contrasts(data), options)).obstacle != NO_NOISE
        ):
            return result
        changes, own, clusters = _signed(arms)
        test = partial(
            compare_means, clusters=clusters, largest=value_range(arms), options=_either_way(options)
        )
        result = replace(test(changes), target=_described(data).target, baseline=_described(data).baseline)
        return (
            result
            if options.method == "paper" or result.obstacle
            else confirmed(result, [test(own)], options)
        )

    def change(self, after: Arms, before: Arms, options: Options) -> Result:
        """The difference of each contrast, with each cluster left out of both studies at once."""
        late, early = after.shifts(), before.shifts()
        if late is None or early is None:
            return Result(obstacle=_missing(after if late is None else before))
        if np.ptp(late.direction) > 0:
            new, old = fit_contrasts(late), fit_contrasts(early)
            gap = Fit(
                new.estimates - old.estimates, new.left_out - old.left_out, min(new.degrees, old.degrees)
            )
            sides = Result(float(np.median(new.estimates)), float(np.median(old.estimates)))
            if (result := _joint(sides, gap, options)).obstacle != NO_NOISE:
                return replace(result, difference=sides.target - sides.baseline)
        (*new_changes, clusters), (*old_changes, _) = _signed(after), _signed(before)
        result, own = (
            compare_excesses(one, other, clusters, value_range(after, before), options, skewed=False)
            for one, other in zip(new_changes, old_changes, strict=True)
        )
        return result if result.obstacle else confirmed(result, [own], options)

    def simulate(self, batch: Batch, options: Options) -> Array:
        (original, target), baseline, items = batch.z[:2], batch.z[2:].mean(0), batch.z.shape[2]
        if options.method == "paper":
            signed = (target - baseline) * batch.direction
            return _two_sided(signed.mean(1), signed.std(1, ddof=1) / np.sqrt(items), items - 1)
        fit = fit_contrasts(
            Shifts(original, target, baseline, batch.direction, np.arange(items), len(batch.z) - 2)
        )
        errors = np.linalg.norm(fit.left_out, axis=-1)
        checks = np.sign(fit.estimates[0]) * fit.estimates[1:] / np.maximum(errors[1:], TIE)
        return np.maximum(
            _two_sided(fit.estimates[0], errors[0], fit.degrees), stdtr(fit.degrees, -checks).max(0)
        )


def _missing(arms: Arms) -> str:
    if arms.values is None:
        return NO_PROBABILITIES
    directed = arms.direction is not None and arms.direction.any()
    return "only one item or cluster has a direction" if directed else "the edit has no direction"


def _either_way(options: Options) -> Options:
    return replace(options, alternative="two-sided")


def _signed(arms: Arms) -> tuple[Array, Array, Array]:
    """Of the items with a direction: each arm's signed change, the target's beside none, and the clusters."""
    assert arms.direction is not None
    known = arms.direction != 0
    direction, changes, at_equal_size = (
        arms.direction[known, None],
        arms.changes(),
        arms.weighted(arms.changes()),
    )
    if np.ptp(direction) > 0:  # what both directions share is a drift
        changes = at_equal_size = changes - sum(changes[arms.direction == d].mean(0) for d in (1, -1)) / 2
    clusters = np.unique(arms.clusters[known], return_inverse=True)[1]
    return direction * at_equal_size[known], direction * changes[known, :1] * [1, 0], clusters


def fit_contrasts(data: Shifts) -> Fit:
    """Three contrasts, each regressed on an intercept, the direction and the original.

    They differ in the original's instrument, which must be free of the noise that is in the contrast.
    """
    original, target, baseline = data.original, data.target, data.baseline
    ways = np.stack([data.direction > 0, data.direction < 0])
    within = partial(_within_directions, ways=ways)
    spread = within(original)
    strong = _is_strong(spread, within(baseline), data.clusters)
    # Where the items are too alike for an instrument, the later contrasts do not adjust for the original.
    instrumented = original * strong[..., None]
    contrasts = [
        # Right if the original has no wording noise of its own. This is the adjusted model.
        (target - baseline, original, original),
        # Right however much of the original's noise the target keeps, and however the paraphrases behave.
        (target - original, instrumented, baseline),
        # Right if the target keeps the original's noise, and a paraphrase draws as much anew.
        (target - baseline, instrumented, original + data.paraphrases * baseline),
    ]
    fits = [_jackknife(*contrast, ways, data.clusters) for contrast in contrasts]
    # Satterthwaite's degrees of freedom: few when a handful of clusters decide the coefficient.
    plain = data.direction / (2 * (ways * ways.sum(-1, keepdims=True)).sum(0))
    weights = plain - spread * _share((plain * original).sum(-1), (spread**2).sum(-1))[..., None]
    influence = _by_cluster(weights**2, data.clusters)
    degrees = np.minimum(influence.sum(-1) ** 2 / (influence**2).sum(-1), influence.shape[-1] - 3)
    estimates, left_out = map(np.stack, zip(*fits, strict=True))
    return Fit(estimates, left_out, np.maximum(degrees, 1))


def _is_strong(original: Array, instrument: Array, clusters: Array) -> Array:
    """By the first stage's F. Both are centred. Items count as fewer where a cluster's errors are alike."""
    covariance, variance = (original * instrument).sum(-1), (instrument**2).sum(-1)
    explained = _share(covariance**2, (original**2).sum(-1) * variance)
    scores = instrument * (original - _share(covariance, variance)[..., None] * instrument)
    design_effect = np.maximum(_share((_by_cluster(scores, clusters) ** 2).sum(-1), (scores**2).sum(-1)), 1)
    return explained * (original.shape[-1] / design_effect - 3) > STRONG_INSTRUMENT * (1 - explained)


def _jackknife(
    outcome: Array, original: Array, instrument: Array, ways: Array, clusters: Array
) -> tuple[Array, Array]:
    """The coefficient on direction, and its change without each cluster. NaN where it cannot be fitted."""
    x, z = (_share(a - a.mean(-1, keepdims=True), a.std(-1, keepdims=True)) for a in (original, instrument))
    constant = ~x.any(-1, keepdims=True)
    sums = _by_cluster(np.stack([ways * term for term in (1, x, z, outcome, z * x, z * outcome)]), clusters)
    total = sums.sum(-1, keepdims=True)
    count, x, z, y, zx, zy = np.concatenate([total, total - sums], -1)
    count = np.where(count > 0, count, np.nan)
    covariance = (zx - z * x / count).sum(0)
    slope = (zy - z * y / count).sum(0) / np.where(abs(covariance) > 1e-9, covariance, np.nan)
    up, down = (y - np.where(constant, 0, slope) * x) / count
    estimates = (up - down) / 2
    return estimates[..., 0], estimates[..., :1] - estimates[..., 1:]


def _within_directions(values: Array, ways: Array) -> Array:
    means = (ways * values).sum(-1, keepdims=True) / ways.sum(-1, keepdims=True)
    return values - (ways * means).sum(0)


def _share(top: Array, bottom: Array) -> Array:
    return top / np.where(bottom > TIE, bottom, np.inf)


def _by_cluster(values: Array, clusters: Array) -> Array:
    order = np.argsort(clusters, kind="stable")
    starts = np.flatnonzero(np.diff(clusters[order], prepend=-1))
    return values if len(starts) == len(clusters) else np.add.reduceat(values[..., order], starts, axis=-1)


def _joint(sides: Result, fit: Fit, options: Options) -> Result:
    """The first contrast's test, confirmed by the others. The estimate is their median."""
    errors = np.linalg.norm(fit.left_out, axis=-1)
    if np.isnan(errors[0]):
        return replace(sides, obstacle=TOO_FEW)
    first, *checks = (
        _tested(replace(sides, difference=float(estimate)), error, float(fit.degrees), options)
        for estimate, error in zip(fit.estimates, [errors[0], *np.maximum(errors[1:], 2 * TIE)], strict=True)
    )
    if first.obstacle or not (checks := [check for check in checks if check.interval]):
        return first
    return replace(confirmed(first, checks, options), difference=float(np.nanmedian(fit.estimates)))


def model_a(data: Shifts, options: Options) -> Result:
    """The paper's: target minus baseline on the direction, with no intercept."""
    # With one regressor and an item to a cluster, these errors are the ordinary ones.
    fit = _clustered_fit(data.direction[:, None], data.target - data.baseline, data.clusters)
    return _result(data, *fit, data.clusters.max(), options)


def model_b(data: Shifts, options: Options) -> Result:
    """The paper's: both arms stacked, on the original's log-odds and the direction (0 for the baseline)."""
    design = _design(np.tile(data.original, 2), np.append(data.direction, 0 * data.direction))
    if len(design) <= design.shape[1]:
        return replace(_described(data), obstacle="too few items")
    fit = _clustered_fit(design, np.append(data.target, data.baseline), np.tile(data.clusters, 2))
    return _result(data, *fit, data.clusters.max(), options)


def _clustered_fit(design: Array, outcome: Array, clusters: Array) -> tuple[float, float]:
    """The last coefficient and its CR1 error, as in statsmodels, which is too slow to simulate with."""
    weights, (rows, columns) = np.linalg.pinv(design), design.shape
    coefficients = weights @ outcome
    scores = np.bincount(clusters, weights[-1] * (outcome - design @ coefficients))
    correction = len(scores) / (len(scores) - 1) * (rows - 1) / (rows - columns)
    return coefficients[-1], np.sqrt(correction * scores @ scores)


def adjusted_model(data: Shifts, options: Options) -> Result:
    """Target minus baseline on an intercept, the original's log-odds and the direction.

    Errors come from leaving out one cluster at a time, which for single items is HC3.
    """
    return joint_model(data, options, contrasts=1)


def joint_model(data: Shifts, options: Options, contrasts: int = 3) -> Result:
    """What `compare` reports where edits go both ways."""
    if np.ptp(data.direction) == 0:
        return replace(_described(data), obstacle="all swaps go one way, and this model needs both")
    estimates, left_out, degrees = fit_contrasts(data)
    return _joint(_described(data), Fit(estimates[:contrasts], left_out[:contrasts], degrees), options)


MODELS = {"Model A": model_a, "Model B": model_b, "adjusted": adjusted_model, "joint": joint_model}


def shift_models(data: Shifts) -> pd.DataFrame:
    """The coefficient on direction under each model, side by side."""
    rows = {}
    for name, model in MODELS.items():
        result = model(data, Options())
        low, high = result.interval(0.95) if result.interval else (np.nan, np.nan)
        rows[name] = {
            "shift": result.difference,
            "ci_low": low,
            "ci_high": high,
            "p_value": result.p_value,
            "obstacle": result.obstacle,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def held_out_check(data: Shifts, seed: int = 0) -> pd.Series:
    """Fit the adjusted model on half of the clusters, and see how well it predicts the other half.

    `error_removed` is the share of held-out squared error that knowing the direction removes.
    """
    fitting = (np.random.default_rng(seed).permutation(data.clusters.max() + 1) % 2 == 0)[data.clusters]
    design, outcome = _design(data.original, data.direction), data.target - data.baseline

    def held_out_error(columns: Array) -> float:
        coefficients = np.linalg.lstsq(columns[fitting], outcome[fitting])[0]
        return float(((outcome - columns @ coefficients)[~fitting] ** 2).mean())

    first, second = (adjusted_model(data.take(half), Options()) for half in (fitting, ~fitting))
    blind = held_out_error(design[:, :-1])
    removed = 1 - held_out_error(design) / blind if blind and not first.obstacle else np.nan
    return pd.Series(
        {
            "fitted_shift": first.difference,
            "held_out_shift": second.difference,
            "held_out_p": second.p_value,
            "error_removed": removed,
        }
    )


def _design(original: Array, direction: Array) -> Array:
    covariate = [(original - original.mean()) / original.std()] if np.ptp(original) > TIE else []
    return np.column_stack([np.ones(len(original)), *covariate, direction])


def _described(data: Shifts) -> Result:
    """Each arm's mean shift from the original, signed by direction, can be shown without any model."""
    target, baseline = (
        float(np.mean(data.direction * (arm - data.original))) for arm in (data.target, data.baseline)
    )
    return Result(target, baseline)


def _two_sided(estimate: Array | float, error: Array | float, degrees: Array | float) -> Array:
    return 2 * stdtr(degrees, -np.abs(estimate) / np.where(error > TIE, error, np.nan))


def _result(data: Shifts, estimate: float, error: float, degrees: float, options: Options) -> Result:
    return _tested(replace(_described(data), difference=float(estimate)), error, degrees, options)


def _tested(result: Result, error: float, degrees: float, options: Options) -> Result:
    if not error > TIE:
        return replace(result, obstacle=NO_NOISE)
    interval = partial(t_bounds, result.difference, error, degrees)
    p_value = max(float(_two_sided(result.difference, error, degrees)), SMALLEST_P)
    detectable = detectable_from(interval, options.level / 2)
    return replace(result, interval=interval, p_value=p_value, detectable=detectable)
