"""A list of claims, each with its verdict."""

from collections.abc import Mapping
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from counterprompt.report.plots import FONT, NEUTRAL, RULE, titled_figure


def claim_list(values: pd.DataFrame, colours: Mapping[str, str], title: str, note: str) -> Figure:
    """Columns: source, claim, evidence, verdict. `colours` maps each verdict to its colour."""
    figure, (ax,) = titled_figure(title, note, 1.1 + 0.34 * len(values), 1, 1)
    ax.set(xlim=(0, 1), ylim=(len(values) - 0.5, -0.5))
    ax.axis("off")
    write = partial(ax.text, va="center", fontsize=FONT - 1)
    opens = values["source"] != values["source"].shift()
    for y, row in enumerate(values.to_dict("records")):
        if opens.iloc[y]:
            ax.axhline(y - 0.5, color=RULE, linewidth=1)
            write(0, y, row["source"], color=NEUTRAL)
        write(0.1, y, row["claim"])
        write(0.69, y, row["evidence"].split()[0], color=NEUTRAL)
        write(0.81, y, row["verdict"], color=colours[row["verdict"]], weight=700)
    return figure
