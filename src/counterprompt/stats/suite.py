"""The metrics, for `compare` and for `power` alike. A new one is a function, and a line here."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from counterprompt.stats import association, means, shift
from counterprompt.stats.arms import Arms
from counterprompt.stats.fixed_words import ONLY_THE_SHIFT, controlled_shift, fixed_shift
from counterprompt.stats.metrics import FLOOR, jsd, kl, mutual_information, phi
from counterprompt.stats.results import Metric, Options, Result
from counterprompt.stats.sizes import UNEQUAL

METRICS: dict[str, Metric] = {
    "flip_rate": means.Flips("Flip rate"),
    "mutual_information": association.Association("Mutual information", mutual_information),
    "phi": association.Association("Phi", phi, needs_variation=True),
    "jsd": means.Divergence("JSD", jsd, largest=1, quick=partial(jsd, precise=False)),
    "kl": means.Divergence("KL", kl, largest=-np.log2(FLOOR), quick=partial(kl, precise=False)),
    "shift": shift.Shift("Shift"),
}
NUMBER_METRICS: dict[str, Metric] = {
    "absolute_change": means.AbsoluteChange("Absolute change"),
    "shift": METRICS["shift"],
}
TOWARD: dict[str, Metric] = {"toward": means.Toward("Moves to the option")}  # where an edit points to one
OUTCOMES = {"label": METRICS, "number": NUMBER_METRICS}


def metric_named(name: str) -> Metric:
    return (METRICS | NUMBER_METRICS | TOWARD)[name]


def run_tests(
    arms: Arms, options: Options, before: Arms | None = None, only: Collection[str] = ()
) -> dict[str, Result]:
    """Target against baseline or, with `before`, their difference against that of another study."""
    metrics = NUMBER_METRICS if arms.is_number else METRICS
    if arms.chosen is not None and (before is None or before.chosen is not None):
        metrics = TOWARD | metrics
    metrics = {name: metrics[name] for name in only or metrics}
    if len(arms.clusters) == 0:
        return dict.fromkeys(metrics, Result(obstacle="no item is usable in every arm"))
    if arms.clusters.max() == 0:
        return dict.fromkeys(metrics, Result(obstacle="there is only one item or cluster"))
    asked = replace(options, resamples=1) if arms.fixed else options  # then they are only described
    results = {
        name: metric.test(arms, asked) if before is None else metric.change(arms, before, asked)
        for name, metric in metrics.items()
        if not (arms.fixed and name == "shift")
    }
    if arms.fixed:
        return _of_factor(results, arms, before, options)
    if before is None and "shift" in results:
        results["shift"] = controlled_shift(results["shift"], arms, options)
    if any(each and each.sizes is not None and each.weights is None for each in (arms, before)):
        # A drift cancels between two directions, whatever its size.
        kept = {"shift"} if arms.goes_both_ways else set()
        results |= {name: _untested(results[name], UNEQUAL) for name in results.keys() - kept}
    return results


def _of_factor(
    results: dict[str, Result], arms: Arms, before: Arms | None, options: Options
) -> dict[str, Result]:
    shifted = fixed_shift(arms.changes(), arms.clusters, options)
    if before is not None:
        change = fixed_shift(arms.changes() - before.changes(), arms.clusters, options)
        shifted = replace(change, target=shifted.target, baseline=shifted.target - change.difference)
    return {name: _untested(result, ONLY_THE_SHIFT) for name, result in results.items()} | {"shift": shifted}


def _untested(result: Result, obstacle: str) -> Result:
    return Result(result.target, result.baseline, result.difference, obstacle=obstacle)
