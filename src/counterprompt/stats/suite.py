"""The metrics, for `compare` and for `power` alike. A new one is a function, and a line here."""

from dataclasses import replace
from functools import partial

import numpy as np

from counterprompt.stats import association, means, numbers, shift
from counterprompt.stats.arms import Arms
from counterprompt.stats.fixed_words import ONLY_THE_SHIFT, fixed_shift
from counterprompt.stats.metrics import FLOOR, jsd, kl, mutual_information, phi
from counterprompt.stats.results import Metric, Options, Result

METRICS: dict[str, Metric] = {
    "flip_rate": means.Flips("Flip rate"),
    "mutual_information": association.Association("Mutual information", mutual_information),
    "phi": association.Association("Phi", phi, needs_variation=True),
    "jsd": means.Divergence("JSD", jsd, largest=1, quick=partial(jsd, precise=False)),
    "kl": means.Divergence("KL", kl, largest=-np.log2(FLOOR), quick=partial(kl, precise=False)),
    "shift": shift.Shift("Shift"),
}
NUMBER_METRICS: dict[str, Metric] = {
    "absolute_change": numbers.AbsoluteChange("Absolute change"),
    "shift": numbers.NumberShift("Shift"),
}
OUTCOMES = {"label": METRICS, "number": NUMBER_METRICS}


def run_tests(arms: Arms, options: Options, before: Arms | None = None) -> dict[str, Result]:
    """Target against baseline or, with `before`, their difference against that of another study."""
    metrics = METRICS if arms.numbers is None else NUMBER_METRICS
    if len(arms.clusters) == 0:
        return dict.fromkeys(metrics, Result(obstacle="no item is usable in every arm"))
    if arms.clusters.max() == 0:
        return dict.fromkeys(metrics, Result(obstacle="there is only one item or cluster"))
    own = options if arms.fixed is None else replace(options, resamples=1)  # then they are only described
    results = {
        name: metric.test(arms, own) if before is None else metric.change(arms, before, own)
        for name, metric in metrics.items()
    }
    if arms.fixed is None:
        return results
    untested = {
        n: Result(r.target, r.baseline, r.difference, obstacle=ONLY_THE_SHIFT) for n, r in results.items()
    }
    shifted = fixed_shift(arms.fixed, arms.clusters, options)
    if before is not None:
        change = fixed_shift(arms.fixed - before.fixed, arms.clusters, options)
        shifted = replace(change, target=shifted.target, baseline=shifted.target - change.difference)
    return untested | {"shift": shifted}
