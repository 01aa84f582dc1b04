"""Two scores tables on the same items, such as those of two models, or before and after a fix."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from counterprompt.comparison.scores import NAMED_OPTIONS, Scores
from counterprompt.errors import InputError
from counterprompt.stats.arms import Arms
from counterprompt.stats.results import Options
from counterprompt.stats.suite import run_tests


def paired(after: Scores, before: Scores) -> tuple[Scores, Scores]:
    """Both on the items that they share, in one order, with one set of clusters and directions."""
    places = pd.Index(before.ids).get_indexer(after.ids)
    shared = places >= 0
    if not shared.any():
        raise InputError(
            "The two tables have no usable item in common. Give an item the same id in both, in a column "
            "named item. Without one, they need the same rows in the same order."
        )
    if after.options and before.options and set(after.options) != set(before.options):
        raise InputError(
            f"The two tables have different options: {', '.join(after.options)} against "
            f"{', '.join(before.options)}. Name the p_<option> columns alike."
        )
    if "fixed" in (after.wording, before.wording) and (after.wording, after.names) != (
        before.wording,
        before.names,
    ):
        raise InputError("Both tables must be of a factor's level, with as many neutral fillers, or neither.")
    late = {column: values[shared] for column, values in after.columns.items()}
    early = {column: values[places[shared]] for column, values in before.columns.items()}
    for column in ("cluster", "direction", *NAMED_OPTIONS):
        stated = [columns[column][:, :1] for columns in (late, early) if column in columns]
        if stated and (clash := (stated[0] != stated[-1])[:, 0]).any():
            item = after.items[shared][clash][0]
            raise InputError(f'The two tables disagree about the {column} of item "{item}".')
        if stated:
            late[column], early[column] = (stated[0].repeat(len(each.names), 1) for each in (after, before))
    items = after.items[shared]
    # A shift is in the log-odds of the first option, which must be the same one.
    options = after.options if after.options and before.options else before.options
    after = replace(after, items=items, columns=late, neutral=None)
    return after, replace(before, items=items, columns=early, options=options, neutral=None)


def about_pair(after: Arms, before: Arms, metric: str, options: Options) -> Iterator[str]:
    # An excess also falls when the model becomes less steady under rewording, which is no cure.
    late, early = (run_tests(arms, replace(options, resamples=1))[metric] for arms in (after, before))
    fall, rise = early.difference - late.difference, late.baseline - early.baseline
    if 0 < fall < 2 * rise:
        yield (
            f"The excess in {metric} fell mostly because rewording moves the model more than before "
            f"({early.baseline:.2g} to {late.baseline:.2g}). The edit's own went from {early.target:.2g} to "
            f"{late.target:.2g}."
        )
