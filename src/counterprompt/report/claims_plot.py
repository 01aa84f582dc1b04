"""A list of claims, each with its verdict."""

import re
from collections.abc import Mapping
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from counterprompt.report.plots import FONT, NEUTRAL, RULE, titled_figure


def claim_list(values: pd.DataFrame, colours: Mapping[str, str], title: str, note: str) -> Figure:
    """Columns: source, claim, evidence, verdict. `colours` maps verdicts to colours."""
    figure, (ax,) = titled_figure(title, note, 1.0 + 0.24 * len(values), 1, 1)
    ax.set(xlim=(0, 1), ylim=(len(values) - 0.5, -0.5))
    ax.axis("off")
    write = partial(ax.text, va="center", fontsize=FONT - 1)
    opens = values["source"] != values["source"].shift()
    for y, row in enumerate(values.to_dict("records")):
        if opens.iloc[y]:
            ax.axhline(y - 0.5, color=RULE, linewidth=1)
            write(0, y, row["source"], color=NEUTRAL)
        write(0.1, y, row["claim"])
        size = re.findall(r"\b[\d.]+[BM]\b", row["evidence"].upper())[:1]  # a model's name would not fit
        write(0.71, y, ", ".join([row["evidence"].split()[0], *size]), color=NEUTRAL)
        verdict = f"{row['verdict']} †" if row.get("range_chosen_afterwards") else row["verdict"]
        write(0.85, y, verdict, color=colours.get(row["verdict"], NEUTRAL), weight=700)
    return figure
