"""A list of claims, each with its verdicts."""

import re
from collections.abc import Mapping
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from counterprompt.comparison.canvas import FONT, NEUTRAL, RULE, titled_figure


def claim_list(values: pd.DataFrame, colours: Mapping[str, str], title: str, note: str) -> Figure:
    """A row per claim. Columns: source, claim, evidence, verdict. `colours` maps verdicts to colours."""
    claims = values.groupby(["source", "claim"], sort=False)
    figure, (ax,) = titled_figure(title, note, 1.0 + 0.26 * claims.ngroups, 1, 1)
    ax.set(xlim=(0, 1), ylim=(claims.ngroups - 0.5, -0.5))
    ax.axis("off")
    write = partial(ax.annotate, va="center", fontsize=FONT - 2, annotation_clip=False)
    for y, ((source, claim), rows) in enumerate(claims):
        if rows.index[0] == values.index[values["source"] == source][0]:
            ax.axhline(y - 0.5, color=RULE, linewidth=1)
            write(source, (0, y), color=NEUTRAL)
        write(claim, (0.08, y))
        last = write("", (0.58, y))
        for verdict, evidence in rows.groupby("verdict", sort=False):
            daggers = evidence["chosen_afterwards"].map({True: " †", False: ""})
            colour = colours.get(str(verdict), NEUTRAL)
            last = write(f"{verdict} ", (1, 0.5), xycoords=last, color=colour, weight=700)
            kinds = ", ".join(evidence["evidence"].map(_short) + daggers)
            last = write(f"({kinds})  ", (1, 0.5), xycoords=last, color=NEUTRAL)
    return figure


def _short(evidence: str) -> str:
    """A model's size stands for its name, which would not fit."""
    sizes = [re.search(r"\b[\d.]+[BM]\b", part.upper()) for part in evidence.split(" judged by ")]
    return " judged by ".join(size[0] for size in sizes if size) or evidence.split()[0]
