"""Plain sentences about what could make a comparison mislead."""

from collections.abc import Iterator

import numpy as np

from counterprompt.stats.arms import Arms
from counterprompt.stats.means import effective_items
from counterprompt.stats.results import Options
from counterprompt.tables import Scores

LOW_MASS = 0.5
SMALLEST_BASELINE = 0.9  # of the target's mean size
FEW_CLUSTERS = 20
FEW_CARRIERS = 10


def about_table(scores: Scores) -> Iterator[str]:
    n = len(scores.answers)
    if scores.excluded:
        reasons = ", ".join(
            f"{reason.replace('_', ' ')} ({count})" for reason, count in scores.excluded.items()
        )
        lost = sum(scores.excluded.values())
        yield f"{lost} of {n + lost} items were left out of every arm: {reasons}."
    if not n:
        return
    constant = [arm for arm, answers in scores.answers.items() if answers.nunique() == 1 and n > 1]
    if constant:
        arms = "every arm" if len(constant) == len(scores.names) else f"the {' and the '.join(constant)} arm"
        yield f"The answer is constant in {arms}, so mutual information and phi say nothing, and the flip rate little."
    if "mass" in scores.rows and (low := int((scores.by_arm("mass") < LOW_MASS).any(axis="columns").sum())):
        yield f"For {low} of {n} items the options held under {LOW_MASS:.0%} of the model's probability mass in some arm; there it would rather say something else."
    chances = scores.rows.filter(regex="^p_")
    if not scores.options and (missing := int(chances.isna().any(axis="columns").sum())):
        yield f"{missing} answers have no probabilities, so only the labels are tested."
    if "size" in scores.rows:
        sizes = scores.by_arm("size").mean()
        target, baseline = sizes.iloc[1], sizes.iloc[2:].mean()
        if baseline < SMALLEST_BASELINE * target:
            yield f"The baseline is smaller than its target (mean edit size {baseline:.1f} against {target:.1f}). Too small a baseline invents effects."
    for column in ("model", "run", "precision"):
        if column in scores.rows:
            values = scores.by_arm(column)
            if mixed := int(values.ne(values["original"], axis="index").any(axis="columns").sum()):
                yield f"For {mixed} of {n} items the arms come from a different {column}, so a difference between arms may be one between {column}s."


def about_design(arms: Arms, options: Options) -> Iterator[str]:
    n, clusters, flips = len(arms.labels), int(arms.clusters.max()) + 1, arms.flips()
    discordant = len(np.unique(arms.clusters[np.ptp(flips, axis=1) > 0]))
    needed = int(np.ceil(np.log(options.tail) / np.log(1 / flips.shape[1])))
    units = "clusters" if clusters < n else "items"
    if clusters < needed:
        yield f"There are too few {units}: with {clusters}, no exact test can reach p ≤ {options.level:.2g}. It takes at least {needed}."
    elif discordant < needed:
        yield f"There are too few discordant pairs: in {discordant} {units} the arms differ in whether they flip, and a test of labels needs {needed} to reach p ≤ {options.level:.2g}."
    if needed <= clusters < min(n, FEW_CLUSTERS):
        yield f"With only {clusters} clusters, the intervals and the test of shift are approximate."
    if (values := arms.divergences().get("jsd")) is not None and (carriers := effective_items(values)) < min(
        FEW_CARRIERS, n / 5
    ):
        yield f"About {carriers:.0f} of the {n} items carry the variance of JSD, so its interval and KL's may cover less than 95%. The exact p-values hold."
    if arms.direction is not None and arms.probabilities is not None and arms.direction.any():
        if unknown := int((arms.direction == 0).sum()):
            yield f"{unknown} of {n} items have no direction, and are left out of the shift alone."
        if len(set(arms.direction) - {0}) == 1:
            yield "Every swap has the same direction, so a shift cannot be told from a drift of the paraphrases. Swap both ways."
