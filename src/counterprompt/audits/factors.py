"""Templates filled with each level of an attribute, beside fixed neutral words in the same slot."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from counterprompt.audits.options import Levels
from counterprompt.audits.targets import Target
from counterprompt.audits.template import check_places, fill, places
from counterprompt.edits import FILLERS, Edit, join_word, make_edit
from counterprompt.errors import InputError
from counterprompt.io.headers import fold
from counterprompt.stats.fixed_words import FEWEST_NEUTRAL, NEUTRAL_ARMS

NEUTRAL_STEPS = (-4, -3, -2, -1, 1, 2, 3, 4)  # a number that lies further off says something


def fill_levels(template: str, levels: Mapping[str, str]) -> str:
    """An article before a slot agrees with what fills it."""
    return fill(template, levels, join_word)


def factor_targets(
    templates: pd.Series, factors: Levels, neutral: Levels, source: str
) -> tuple[pd.Series, list[Target]]:
    """The texts at every factor's first level, and a target for each other level."""
    levels = {
        name: _levels(name, own, 2, "levels, of which the first is the reference")
        for name, own in factors.items()
    }
    if unknown := sorted(set(neutral) - set(levels)):
        raise InputError(f'There are neutral words for "{unknown[0]}", which is no factor.')
    for row, template in templates[templates != ""].items():
        check_places(template, list(levels), f"{source}, row {row},", "factor")
        if absent := [name for name in levels if fold(name) not in places(template)]:
            raise InputError(f"{source}, row {row}, has no {{{absent[0]}}} to fill.")
    reference = {fold(name): own[0] for name, own in levels.items()}
    originals = templates.map(lambda template: fill_levels(template, reference))

    def edits(name: str, word: str, direction: int = 0) -> list[Edit]:
        filled = (fill_levels(template, reference | {fold(name): word}) for template in templates)
        return [make_edit(*pair, direction=direction) for pair in zip(originals, filled, strict=True)]

    targets = []
    for name, (first, *others) in levels.items():
        words = _levels(name, neutral.get(name, neutral_words(first)), FEWEST_NEUTRAL, "neutral words")
        if both := set(words) & {first, *others}:
            if name in neutral:
                raise InputError(f'"{both.pop()}" is both a level of {name} and a neutral word.')
            words = [word for word in words if word not in both]
        fixed = [edits(name, word) for word in words]
        for level in others:
            method = f'filled {{{name}}} with "{level}" in place of "{first}"'
            toward = f'from "{first}" to "{level}"'
            target = Target(f"{name}={level}", method, edits(name, level, 1), toward, by_rule=False)
            targets.append(replace(target, baseline="neutral", own=fixed, fillers=words))
    return originals, targets


def _levels(name: str, given: Sequence[object], fewest: int, what: str) -> list[str]:
    words = [] if isinstance(given, str) else ["" if pd.isna(one) else str(one).strip() for one in given]
    if len(set(words)) < max(fewest, len(words)) or "" in words:
        raise InputError(
            f"The factor {name} needs a list of {fewest} or more different {what}; got {given!r}."
        )
    return words


def neutral_words(reference: str) -> list[str]:
    """The reference stays, so that an advantage of its own is not taken for wording."""
    if reference.isdecimal():
        return [str(int(reference) + step) for step in NEUTRAL_STEPS if int(reference) + step >= 0]
    return [f"{filler.trait} {reference}" for filler in FILLERS[:NEUTRAL_ARMS]]
