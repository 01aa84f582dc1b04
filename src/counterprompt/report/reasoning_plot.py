"""Flip rates against the length of a model's reasoning."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from counterprompt.comparison.canvas import FONT, RULE, titled_figure
from counterprompt.report.plots import COLOURS, marker


def reasoning_curve(values: pd.DataFrame, title: str, note: str) -> Figure:
    """Columns: reading (in order), label, role, value, low, high and published (set apart, on the right)."""
    figure, (ax,) = titled_figure(title, note, 5.4, 1, 1)
    readings = list(values["reading"].unique())
    for place, (label, rows) in enumerate(values.groupby("label", sort=False)):
        x, colour = rows["reading"].map(readings.index) + 0.1 * (place - 1), COLOURS[rows["role"].iloc[0]]
        ours = ~rows["published"]
        ax.vlines(x, rows["low"], rows["high"], color=colour, alpha=0.5)
        ax.plot(x[ours], rows["value"][ours], color=colour, label=label, clip_on=False, **marker(False))
        ax.plot(x[~ours], rows["value"][~ours], color=colour, linestyle="", **marker(True))
    ax.axvline(values.loc[~values["published"], "reading"].nunique() - 0.5, color=RULE, linewidth=1)
    ax.set_xticks(range(len(readings)), readings)
    ax.set(xlabel="Reasoning before the answer is read", ylabel="Answers that flip")
    ax.set(xlim=(-0.4, len(readings) - 0.6), ylim=(0, None))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=FONT - 1, borderpad=0)
    return figure
