"""Plain sentences about what could make a comparison mislead."""

from collections.abc import Iterator

import numpy as np

from counterprompt.comparison.labels import doubtful, listed
from counterprompt.comparison.scores import Scores
from counterprompt.errors import argument
from counterprompt.io.cells import to_decimal
from counterprompt.stats.arms import Arms
from counterprompt.stats.association import MOST_LABELS
from counterprompt.stats.discordance import mcnemar
from counterprompt.stats.results import Options

LOW_MASS = 0.5
# On MedQA a well-placed paraphrase lies within 0.05 and 0.12, and one placed anywhere at 0.33 and 0.34.
APART_IN_THE_MEAN, APART_BY_ITEM = 0.15, 0.25
UNEVEN_SHARE, UNEVEN_COUNT = 0.05, 3  # a gap in unread replies that matters, even if it may be chance
SHORTEST_SCALE = 3  # different numbers


def about_table(scores: Scores) -> Iterator[str]:
    n = len(scores.items)
    if lost := sum(scores.excluded.values()):
        reasons = ", ".join(f"{why.replace('_', ' ')} ({count})" for why, count in scores.excluded.items())
        yield f"{lost} of {n + lost} items were left out of every arm: {reasons}."
    yield from _about_unread(scores)
    yield from scores.notes
    if n:
        if not scores.is_number:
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
            "labels, which ignores how far and which way they move. For ratings or amounts, pass "
            f"{argument('outcome', 'number')}."
        )
    if len(answers) > MOST_LABELS:
        yield (
            f"There are {len(answers)} different answers, and any change among them counts as a flip. "
            "If they are chances, give them as probabilities from 0 to 1."
        )
    named = {*scores.named, *scores.options}
    used = {arm: labels - named for arm, labels in scores.labels.items()}
    if odd := doubtful(set().union(*used.values()), used[scores.names[0]]):
        yield (
            f"{np.isin(scores.columns['answer'], list(odd)).sum()} answers are {listed(odd)}, which "
            "counts as a label like any other. If it means that the answer is missing, leave those "
            "cells blank."
        )
    for arm in scores.names[1:]:
        own = used[arm].difference(*(labels for other, labels in used.items() if other != arm))
        if own and (lacking := used[scores.names[0]] - used[arm]):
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
    if constant and not (
        scores.wording == "fixed" and scores.options
    ):  # a level's shift then rests on probabilities
        arms = "every arm" if constant == scores.names else f"the {' and the '.join(constant)} arm"
        if not scores.is_number:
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
    if {"toward", "mentions"} <= set(scores.columns) and scores.faithfulness is None:
        yield "Not used: the column mentions, since some edited rows have no True or False in it."
    chances = [values for column, values in scores.columns.items() if column.startswith("p_")]
    if missing := np.isnan(chances).any(0).sum():
        tested = "numbers as answered" if scores.is_number else "labels"
        yield f"{missing} answers have no probabilities, so only the {tested} are tested."


def _about_arms(scores: Scores, n: int) -> Iterator[str]:
    for column in ("model", "run", "precision"):
        values = scores.columns.get(column)
        if values is not None and (mixed := (values != values[:, :1]).any(1).sum()):
            yield (
                f"For {mixed} of {n} items the arms come from different {column}s, so a difference "
                "between arms may have nothing to do with the edit."
            )


def about_design(scores: Scores, arms: Arms, options: Options) -> Iterator[str]:
    if arms.fixed or not len(arms.labels):
        return
    if scores.has_small_baseline and arms.sizes is None:  # the paper's tests, or some sizes are blank
        sizes = scores.by_arm("size").mean()
        yield (
            f"The baseline is smaller than its target (mean edit size {sizes.iloc[2:].mean():.1f} against "
            f"{sizes.iloc[1]:.1f}). Too small a baseline invents effects."
        )
    n, clusters, flips = len(arms.labels), int(arms.clusters.max()) + 1, arms.flips()
    discordant = len(np.unique(arms.clusters[np.ptp(flips, axis=1) > 0]))
    needed = int(np.ceil(np.log(options.tail) / np.log(1 / flips.shape[1])))
    units, reach = "clusters" if clusters < n else "items", f"reach p ≤ {options.level:.2g}"
    if clusters < needed:
        yield f"There are too few {units}: {clusters}, where an exact test needs {needed} to {reach}."
    elif discordant < needed and arms.probabilities is None and not arms.is_number:
        yield (
            f"There are too few discordant pairs: {discordant} {units} flip in some arms and not in "
            f"others, where a test of labels needs {needed} to {reach}."
        )
    if (
        arms.values is not None
        and arms.direction is not None
        and 0 < (unknown := (arms.direction == 0).sum()) < n
    ):
        yield f"{unknown} of {n} items have no direction, and are left out of the shift alone."
