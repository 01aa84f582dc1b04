"""How far a model moves against the size of an edit."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter

from counterprompt.comparison.canvas import FONT, titled_figure
from counterprompt.report.plots import COLOURS, marker

AXES = {"jsd": "Mean JSD from the original (bits)", "flip_rate": "Answers that flip"}


def dose_curve(values: pd.DataFrame, title: str, note: str) -> Figure:
    """Columns: metric (a key of AXES), label, size, value, low, high, role and published (drawn hollow).

    Our own paraphrases are joined by a line, and the targets are named.
    """
    figure, axes = titled_figure(title, note, 5.6, 1, len(AXES), sharex=True)
    for ax, (metric, ylabel) in zip(axes, AXES.items(), strict=True):
        rows = values[values["metric"] == metric].dropna(subset="value").sort_values("size")
        ours = rows[(rows["role"] == "baseline") & ~rows["published"]]
        ax.plot(ours["size"], ours["value"], color=COLOURS["baseline"], linewidth=2)
        for row in rows.to_dict("records"):
            colour = COLOURS[row["role"]]
            ax.plot([row["size"]] * 2, [row["low"], row["high"]], color=colour, alpha=0.5)
            ax.plot(row["size"], row["value"], color=colour, **marker(row["published"]))
        # Names go above the data, to either side in turn, since two edits can be all but equally large.
        for place, row in enumerate(rows[rows["role"] == "target"].to_dict("records")):
            ax.annotate(
                row["label"].replace(" ", "\n"),
                (row["size"], row["value"]),
                (row["size"], 0.99),
                textcoords=ax.get_xaxis_transform(),
                ha="left" if place % 2 else "right",
                va="top",
                color=COLOURS["target"],
                fontsize=FONT - 1,
                arrowprops={"arrowstyle": "-", "color": "#CCCCCC", "relpos": (1 - place % 2, 0), "zorder": 0},
            )
        ax.set_xscale("log")
        ax.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        ax.set(xlabel="Mean size of the edit (words and marks)", ylabel=ylabel)
        ax.set_xlim(0.7, 4 * rows["size"].max())
        if metric == "jsd":
            ax.set(yscale="log", ylim=(rows["value"].min() / 3, rows["high"].max() * 4))
        else:
            ax.set_ylim(0, rows["high"].max() * 1.25)
            ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure
