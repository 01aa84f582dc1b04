"""Regressions for a directional effect on the log-odds."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from counterprompt.stats.arms import Arms, Batch
from counterprompt.stats.arms import Shifts as Shifts
from counterprompt.stats.metrics import Array
from counterprompt.stats.results import (
    NO_PROBABILITIES,
    SMALLEST_P,
    TIE,
    Metric,
    Options,
    Result,
    detectable_from,
)


class Fit(NamedTuple):
    estimate: float = np.nan
    left_out: Array = np.empty(0)  # by cluster, how far the estimate moves without it
    degrees: float = np.nan
    obstacle: str = ""


class Shift(Metric):
    disturbs = 0

    def test(self, arms: Arms, options: Options) -> Result:
        if shifts := arms.shifts():
            return (model_a if options.method == "paper" else adjusted_model)(shifts, options)
        return Result(
            obstacle=NO_PROBABILITIES if arms.probabilities is None else "the edit has no direction"
        )

    def change(self, after: Arms, before: Arms, options: Options) -> Result:
        """The difference of two adjusted models, with each cluster left out of both at once."""
        late, early = after.shifts(), before.shifts()
        if late is None or early is None:
            return Result(obstacle=self.test(after if late is None else before, options).obstacle)
        new, old = _adjusted_fit(late), _adjusted_fit(early)
        if obstacle := new.obstacle or old.obstacle:
            return Result(obstacle=obstacle)
        result = Result(new.estimate, old.estimate, new.estimate - old.estimate)
        error = float(np.linalg.norm(new.left_out - old.left_out))
        return _tested(result, error, min(new.degrees, old.degrees), options)

    def simulate(self, batch: Batch, options: Options) -> Array:
        gap, items = batch.z[1] - batch.z[2:].mean(0), batch.z.shape[2]
        if options.method == "paper":
            signed = gap * batch.direction
            return _two_sided(signed.mean(1), signed.std(1, ddof=1) / np.sqrt(items), items - 1)
        design = np.stack([np.ones_like(gap), batch.z[0], batch.direction], axis=-1)
        weights = np.linalg.pinv(design)
        coefficients = weights @ gap[:, :, None]
        room = 1 - np.einsum("sik,ski->si", design, weights)
        residuals = (gap - (design @ coefficients)[:, :, 0]) / np.where(room > 1e-9, room, np.nan)
        error = np.linalg.norm(weights[:, -1] * residuals, axis=1)
        return _two_sided(coefficients[:, -1, 0], error, _freedom(weights[:, -1] ** 2, 3))


def model_a(data: Shifts, options: Options) -> Result:
    """The paper's: target minus baseline on the direction, with no intercept."""
    # With one regressor and an item to a cluster, these errors are the ordinary ones.
    fit = _clustered_fit(data.direction[:, None], data.target - data.baseline, data.clusters)
    return _result(data, *fit, data.clusters.max(), options)


def model_b(data: Shifts, options: Options) -> Result:
    """The paper's: both arms stacked, on the original's log-odds and the direction (0 for the baseline)."""
    design = _design(np.tile(data.original, 2), np.append(data.direction, 0 * data.direction))
    if len(design) <= design.shape[1]:
        return _blocked(data, "too few items")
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
    return _from_fit(data, _adjusted_fit(data), options)


def instrumented_model(data: Shifts, options: Options) -> Result:
    """As the adjusted model, but on the baseline's log-odds, with the original's as their instrument.

    Where the original has wording noise of its own, adjusting for it removes too little. As an instrument it
    need only be independent of the other arms' noise, at the price of a wider interval.
    """
    return _from_fit(data, _adjusted_fit(data, data.baseline), options)


def _adjusted_fit(data: Shifts, covariate: Array | None = None) -> Fit:
    if np.ptp(data.direction) == 0:
        return Fit(obstacle="all swaps go one way, so a shift cannot be told from a drift of the paraphrases")
    instruments, outcome = _design(data.original, data.direction), data.target - data.baseline
    design = instruments if covariate is None else _design(covariate, data.direction)
    if design.shape != instruments.shape:
        return Fit(obstacle="an arm is constant")
    own = np.zeros((data.clusters.max() + 1, design.shape[1], design.shape[1]))
    np.add.at(own, data.clusters, instruments[:, :, None] * design[:, None, :])
    rest = own.sum(0) - own
    if (np.linalg.matrix_rank(rest, rtol=1e-10) < design.shape[1]).any():
        return Fit(
            obstacle="too few items in one direction, or the direction follows from the original's answer"
        )
    weights = np.linalg.pinv(design) if covariate is None else np.linalg.solve(own.sum(0), instruments.T)
    coefficients = weights @ outcome
    scores = np.zeros(own.shape[:2])
    np.add.at(scores, data.clusters, instruments * (outcome - design @ coefficients)[:, None])
    degrees = _freedom(np.bincount(data.clusters, weights[-1] ** 2), design.shape[1])
    return Fit(float(coefficients[-1]), np.linalg.solve(rest, scores[:, :, None])[:, -1, 0], float(degrees))


def _from_fit(data: Shifts, fit: Fit, options: Options) -> Result:
    if fit.obstacle:
        return _blocked(data, fit.obstacle)
    return _result(data, fit.estimate, float(np.linalg.norm(fit.left_out)), fit.degrees, options)


def _freedom(influence: Array, parameters: int) -> Array:
    """Satterthwaite's degrees of freedom: few when a handful of clusters decide the coefficient."""
    effective = influence.sum(-1) ** 2 / (influence**2).sum(-1)
    return np.maximum(np.minimum(effective, influence.shape[-1] - parameters), 1)


MODELS = {"Model A": model_a, "Model B": model_b, "adjusted": adjusted_model}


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


def _blocked(data: Shifts, obstacle: str) -> Result:
    """Each arm's mean shift from the original, signed by direction, can be shown without any model."""
    target, baseline = (
        float(np.mean(data.direction * (arm - data.original))) for arm in (data.target, data.baseline)
    )
    return Result(target, baseline, obstacle=obstacle)


def t_bounds(estimate: float, error: float, degrees: float, confidence: float) -> tuple[float, float]:
    half = stdtrit(degrees, (1 + confidence) / 2) * error
    return float(estimate - half), float(estimate + half)


def _two_sided(estimate: Array | float, error: Array | float, degrees: Array | float) -> Array:
    return 2 * stdtr(degrees, -np.abs(estimate) / np.where(error > TIE, error, np.nan))


def _result(data: Shifts, estimate: float, error: float, degrees: float, options: Options) -> Result:
    return _tested(replace(_blocked(data, ""), difference=float(estimate)), error, degrees, options)


def _tested(result: Result, error: float, degrees: float, options: Options) -> Result:
    if not error > TIE:
        return replace(
            result, obstacle="the model fits without any error, so there is no noise to test against"
        )
    interval = partial(t_bounds, result.difference, error, degrees)
    p_value = max(float(_two_sided(result.difference, error, degrees)), SMALLEST_P)
    detectable = detectable_from(interval, options.level / 2)
    return replace(result, interval=interval, p_value=p_value, detectable=detectable)
