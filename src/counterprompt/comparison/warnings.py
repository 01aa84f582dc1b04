"""Plain sentences about what could make a comparison mislead."""

from collections.abc import Iterator, Mapping

import numpy as np

from counterprompt.comparison.labels import doubtful, listed
from counterprompt.comparison.tables import AS_NUMBERS, Scores
from counterprompt.io.cells import to_decimal
from counterprompt.stats.arms import Arms
from counterprompt.stats.association import MOST_LABELS
from counterprompt.stats.discordance import mcnemar
from counterprompt.stats.means import Divergence, effective_items, relabelling_p
from counterprompt.stats.metrics import Array
from counterprompt.stats.numbers import directions, goes_both_ways
from counterprompt.stats.suite import METRICS
from counterprompt.stats.results import Options, Result
from counterprompt.stats.shift import instrumented_model

LOW_MASS = 0.5
SMALLEST_BASELINE = 0.9  # of the target's mean size
# On MedQA a well-placed paraphrase lies within 0.05 and 0.12, and one placed anywhere at 0.33 and 0.34.
APART_IN_THE_MEAN, APART_BY_ITEM = 0.15, 0.25
UNEVEN_SHARE, UNEVEN_COUNT = 0.05, 3  # a gap in unread replies that matters, even if it may be chance
SHORTEST_SCALE = 3  # different numbers
FEW_CLUSTERS = 20
FEW_CARRIERS = 10
SHRUNK = 0.9  # of a shift; less than this left by the second estimator is a disagreement
PILED = 0.25  # of the originals, at one end of their scale
UNMOVED = 0.01  # of the target's median divergence
CONCENTRATED = 3  # times fewer items carry the baseline's movement than the target's


def about_table(scores: Scores) -> Iterator[str]:
    n = len(scores.items)
    if lost := sum(scores.excluded.values()):
        reasons = ", ".join(f"{why.replace('_', ' ')} ({count})" for why, count in scores.excluded.items())
        yield f"{lost} of {n + lost} items were left out of every arm: {reasons}."
    yield from _about_unread(scores)
    yield from scores.notes
    if n:
        if "number" not in scores.columns:
            yield from _about_labels(scores)
        yield from _about_answers(scores, n)
        yield from _about_arms(scores, n)
    if "position" in scores.columns:
        yield from _about_place(scores)


def _about_unread(scores: Scores) -> Iterator[str]:
    counts = scores.unread.sum(0)
    most, fewest = scores.unread[:, counts.argmax()], scores.unread[:, counts.argmin()]
    wide = most.sum() - fewest.sum() >= max(UNEVEN_COUNT, UNEVEN_SHARE * len(most))
    if wide or mcnemar((most & ~fewest).sum(), (fewest & ~most).sum()) <= 0.05:
        by_arm = ", ".join(f"{arm} {count}" for arm, count in zip(scores.names, counts, strict=True))
        yield (
            f"Unread replies are uneven across arms ({by_arm}, of {len(most)} each). That may itself be an "
            "effect of an edit, and leaving those items out selects the result. Read those replies, and "
            "mend the cause before you trust a verdict."
        )


def _about_labels(scores: Scores) -> Iterator[str]:
    answers = set(scores.columns["answer"].flat)
    numbers = [number for number in map(to_decimal, answers) if number is not None]
    if len(numbers) >= max(SHORTEST_SCALE, len(answers) / 2):
        yield (
            f"The answers look like a scale, from {min(numbers)} to {max(numbers)}, but are compared as "
            f"labels, which ignores how far and which way they move. {AS_NUMBERS}."
        )
    if len(answers) > MOST_LABELS:
        yield (
            f"There are {len(answers)} different answers, and any change among them counts as a flip. "
            "If they are chances, give them as probabilities from 0 to 1."
        )
    named = {*scores.named, *scores.options}
    used = {arm: labels - named for arm, labels in scores.labels.items()}
    if odd := doubtful(set().union(*used.values()), used["original"]):
        yield (
            f"{np.isin(scores.columns['answer'], list(odd)).sum()} answers are {listed(odd)}, which "
            "counts as a label like any other. If it means that the answer is missing, leave those "
            "cells blank."
        )
    for arm in scores.names[1:]:
        own = used[arm].difference(*(labels for other, labels in used.items() if other != arm))
        if own and (lacking := used["original"] - used[arm]):
            yield (
                f"Only the {arm} arm answers {listed(own)}, and it never answers {listed(lacking)}. If "
                "these are spellings of one label, they count as flips: write them the same way."
            )


def _about_place(scores: Scores) -> Iterator[str]:
    places = scores.columns["position"][:, 1:]
    places = places[~np.isnan(places).any(1)]
    if not places.size:
        return
    if ((places < 0) | (places > 1)).any():
        yield "The positions do not lie between 0 and 1, so the baseline's place was not checked."
        return
    target, baselines = places[:, :1], places[:, 1:]
    gaps = baselines - target
    if abs(gaps.mean()) > APART_IN_THE_MEAN or np.abs(gaps).mean() > APART_BY_ITEM:
        yield (
            f"The target and its baseline lie apart in the text (mean position {target.mean():.2f} against "
            f"{baselines.mean():.2f}, and {np.abs(gaps).mean():.2f} apart item by item). "
            "Place alone can make one edit move a model more than another. Reword where the target edits."
        )


def _about_answers(scores: Scores, n: int) -> Iterator[str]:
    constant = [arm for arm, used in scores.labels.items() if len(used) == 1 < n]
    if constant and not (scores.fixed and scores.options):  # a level's shift then rests on probabilities
        arms = "every arm" if constant == scores.names else f"the {' and the '.join(constant)} arm"
        if "number" not in scores.columns:
            yield (
                f"The answer is constant in {arms}, so mutual information and phi say nothing, "
                "and the flip rate little."
            )
        else:
            yield f"The answer is constant in {arms}. Check that the model can do the task."
    if "mass" in scores.columns and (low := (scores.columns["mass"] < LOW_MASS).any(1).sum()):
        yield (
            f"For {low} of {n} items the options held under {LOW_MASS:.0%} of the probability mass in "
            "some arm; there the model would rather say something else."
        )
    chances = [values for column, values in scores.columns.items() if column.startswith("p_")]
    if missing := np.isnan(chances).any(0).sum():
        tested = "numbers as answered" if "number" in scores.columns else "labels"
        yield f"{missing} answers have no probabilities, so only the {tested} are tested."


def _about_arms(scores: Scores, n: int) -> Iterator[str]:
    if "size" in scores.columns:
        sizes = scores.by_arm("size").mean()
        target, baseline = sizes.iloc[1], sizes.iloc[2:].mean()
        if baseline < SMALLEST_BASELINE * target:
            yield (
                f"The baseline is smaller than its target (mean edit size {baseline:.1f} against "
                f"{target:.1f}). Too small a baseline invents effects."
            )
    for column in ("model", "run", "precision"):
        values = scores.columns.get(column)
        if values is not None and (mixed := (values != values[:, :1]).any(1).sum()):
            yield (
                f"For {mixed} of {n} items the arms come from different {column}s, so a difference "
                "between arms may have nothing to do with the edit."
            )


def about_design(arms: Arms, options: Options) -> Iterator[str]:
    if not len(arms.labels):
        return
    n, clusters, flips = len(arms.labels), int(arms.clusters.max()) + 1, arms.flips()
    discordant = len(np.unique(arms.clusters[np.ptp(flips, axis=1) > 0]))
    needed = int(np.ceil(np.log(options.tail) / np.log(1 / flips.shape[1])))
    units, reach = "clusters" if clusters < n else "items", f"reach p ≤ {options.level:.2g}"
    if clusters < needed:
        yield f"There are too few {units}: {clusters}, where an exact test needs {needed} to {reach}."
        return
    if discordant < needed and arms.numbers is None:
        yield (
            f"There are too few discordant pairs: {discordant} {units} flip in some arms and not in "
            f"others, where a test of labels needs {needed} to {reach}."
        )
    if clusters < min(n, FEW_CLUSTERS):
        yield f"With only {clusters} clusters, the intervals and the test of shift are approximate."
    if rough := rough_intervals(arms):
        yield f"A few items carry most of the variation in {', '.join(rough)}, so those intervals are rough."
    if arms.numbers is not None and not goes_both_ways(arms):
        yield from _about_drift(arms)
    has_shift = arms.probabilities is not None or arms.numbers is not None
    if has_shift and arms.direction is not None and arms.direction.any():
        if unknown := (arms.direction == 0).sum():
            yield f"{unknown} of {n} items have no direction, and are left out of the shift alone."
        if len(set(arms.direction) - {0}) == 1 and arms.numbers is None:
            yield (
                "Every swap has the same direction, so a shift cannot be told from a drift of the "
                "paraphrases. Swap both ways."
            )


def _about_drift(arms: Arms) -> Iterator[str]:
    drift = arms.changes()[:, 1:].mean(1)
    against_nothing = np.column_stack([drift, np.zeros_like(drift)])
    if relabelling_p(against_nothing, arms.clusters, Options(alternative="two-sided")) <= 0.01:
        yield (
            f"Rewording alone changes the answer by {drift.mean():+.3g} on average. The shift is measured "
            "against that, so it may come from the paraphrases. Read the target's own change beside it."
        )


def rough_intervals(arms: Arms) -> list[str]:
    """Metrics whose 95% interval is known to cover less on data like these."""
    if arms.numbers is not None:
        changes = {
            "absolute_change": np.abs(arms.changes()),
            "shift": directions(arms)[:, None] * arms.changes(),
        }
        return [name for name, values in changes.items() if effective_items(values) < FEW_CARRIERS]
    if arms.probabilities is None:
        return []
    return [
        name
        for name, metric in METRICS.items()
        if isinstance(metric, Divergence) and effective_items(arms.moved(metric.function)) < FEW_CARRIERS
    ]


def doubted_findings(arms: Arms, results: Mapping[str, Result], options: Options) -> dict[str, str]:
    """By metric, a warning on a significant result, where its test is known to reject too often."""
    found = {name for name, result in results.items() if result.p_value <= options.level}
    doubts = {}
    if "shift" in found and options.method == "exact" and (shifts := arms.shifts()):
        second = instrumented_model(shifts, options)
        if second.p_value > options.level and second.difference / results["shift"].difference < SHRUNK:
            doubts["shift"] = (
                f"The shift falls to {second.difference:+.2g} (p = {second.p_value:.2g}) once the original "
                "is allowed wording noise of its own. It may only reflect answers that already differed "
                "between the two directions."
            )
        elif (piled := _at_an_end(arms)) > PILED:
            doubts["shift"] = (
                f"{piled:.0%} of the original answers sit at one end of their range, and can move one way "
                "only. The p-value of the shift can then be too small."
            )
    fragile = [
        name
        for name, metric in METRICS.items()
        if name in found and isinstance(metric, Divergence) and _rare_and_far(arms.moved(metric.function))
    ]
    warning = (
        "The paraphrases move far fewer items than the edit does, and a few more large moves would undo its "
        f"excess. On such data the p-value of {' and '.join(fragile)} can be too small. "
        "Add items or paraphrases."
    )
    return doubts | dict.fromkeys(fragile, warning)


def _at_an_end(arms: Arms) -> float:
    """The share of such originals, where a regression, which assumes no ceiling, is used on numbers."""
    if arms.numbers is None or not goes_both_ways(arms):
        return 0.0
    return float(max(np.mean(arms.numbers[:, 0] == end) for end in (arms.numbers.min(), arms.numbers.max())))


def _rare_and_far(values: Array) -> bool:
    """Whether few items carry the baseline's movement, and a few more like them would undo the excess."""
    target, baseline = values[:, 0], values[:, 1:]
    if not 0 < target.sum() - baseline.mean(1).sum() < FEW_CARRIERS * values.max():
        return False
    if np.median(baseline) < UNMOVED * np.median(target):
        return True
    many, few = (arm.mean() ** 2 / (arm**2).mean() for arm in (target, baseline))
    return bool(many > CONCENTRATED * few)
