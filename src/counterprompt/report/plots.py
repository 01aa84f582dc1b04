"""The project's kinds of plot. Each draws a tidy table, which is saved beside it."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from counterprompt.comparison.canvas import BASELINE, FONT, NEUTRAL, RULE, TARGET, titled_figure

COLOURS = {"target": TARGET, "baseline": BASELINE, "other": NEUTRAL, "difference": "#000000"}
LINE_COLOURS = ("#000000", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", NEUTRAL)
# A metric keeps its colour from figure to figure. KL is dashed, since it would hide JSD.
METRIC_COLOURS = dict(zip(("flip rate", "JSD", "shift", "KL", "MI", "phi"), LINE_COLOURS, strict=True))


def _panels(values: pd.DataFrame) -> list[tuple[Any, pd.DataFrame]]:
    return list(values.groupby("panel", sort=False)) if "panel" in values else [("", values)]


def marker(published: bool) -> dict[str, Any]:
    """Published values are hollow diamonds, and ours are dots."""
    shape = {"marker": "D", "markerfacecolor": "white"} if published else {"marker": "o"}
    return {"markersize": 8, **shape}


def _beside(ax: Any, point: tuple[float, float], text: str, colour: str = "black") -> None:
    style = {"va": "center", "fontsize": FONT - 1, "color": colour}
    ax.annotate(text, point, (9, 0), textcoords="offset points", annotation_clip=False, **style)


def forest(
    values: pd.DataFrame,
    title: str,
    xlabel: str,
    note: str,
    *,
    percent: bool = False,
    reference: float = 0.0,
    log: bool = False,
) -> Figure:
    """A point and its interval per row.

    Columns: label, value, low, high; optionally role (a key of COLOURS), panel (side by side), published
    (drawn hollow) and series (for rows that share a label; named in a legend).
    """
    labels, panels = list(values["label"].unique()), _panels(values)
    series = list(values["series"].unique()) if "series" in values else [""]
    nudge = {name: 0.3 * (place - (len(series) - 1) / 2) for place, name in enumerate(series)}
    # Many rows are set closer, so that the figure still fits a slide.
    height = 1.7 + len(labels) * float(np.clip(4 / max(len(labels), 1), 0.19, 0.45))
    figure, axes = titled_figure(title, note, height, 1, len(panels), sharex=True, sharey=True)
    for ax, (name, rows) in zip(axes, panels, strict=True):
        ax.axvline(reference, color=RULE, linewidth=1)
        for row in rows.to_dict("records"):
            kind, colour = row.get("series", ""), COLOURS[row.get("role", "difference")]
            y = labels.index(row["label"]) + nudge[kind]
            if np.isnan(row["value"]):
                _beside(ax, (reference, y), "not testable", NEUTRAL)
                continue
            ax.plot([row["low"], row["high"]], [y, y], color=colour, linewidth=2)
            ax.plot(row["value"], y, color=colour, label=kind, **marker(row.get("published", False)))
            if len(panels) == len(series) == 1:
                text = format(row["value"], ".1%" if percent else ".3g").replace("-", "−")
                _beside(ax, (np.nanmax([row["high"], row["value"]]), y), text)
        ax.set_title(name, fontsize=FONT)
        ax.set_yticks(range(len(labels)), labels)
        ax.set_ylim(len(labels) - 0.4, -0.6)
        ax.margins(x=0.12)
        if log:
            ax.set_xscale("log")
            ax.xaxis.set(major_formatter="{x:,.10g}", minor_formatter=NullFormatter())
            ax.xaxis.set_major_locator(LogLocator(numticks=9 // len(panels)))
        else:
            ax.xaxis.set_major_locator(MaxNLocator(8 // len(panels) + 2, steps=[1, 2, 2.5, 5, 10]))
        if percent:
            ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=None))
    if len(series) > 1:
        handles = dict(zip(*reversed(axes[0].get_legend_handles_labels()), strict=True))
        above = {"loc": "lower left", "bbox_to_anchor": (0, 1)}
        legend = {"ncols": len(series), "frameon": False, "fontsize": FONT - 1, "borderpad": 0, **above}
        axes[0].legend(handles.values(), handles, **legend)
    for ax in axes if len(panels) == 2 else [axes[len(axes) // 2]]:
        ax.set_xlabel(xlabel)
    return figure


def lines(
    values: pd.DataFrame, title: str, xlabel: str, ylabel: str, note: str, *, reference: float
) -> Figure:
    """Rates against x, each line labelled at its end. Columns: x, y, error, line; optionally panel."""
    panels, names = _panels(values), list(values["line"].unique())
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    figure, axes = titled_figure(title, note, 2.6 + 1.7 * rows, rows, columns, sharex=True, sharey=True)
    known = set(names) <= set(METRIC_COLOURS)
    colours = METRIC_COLOURS if known else dict(zip(names, cycle(LINE_COLOURS), strict=False))
    gap = 0.085 if rows == 1 else 0.11  # between labels
    for ax, (name, panel) in zip(axes, panels, strict=False):
        ax.axhline(reference, color=RULE, linewidth=1)
        ends, place = panel.loc[panel["x"] == panel["x"].max()].sort_values("y"), -np.inf
        for rank, (line, end) in enumerate(zip(ends["line"], ends["y"], strict=True), 1):
            points, colour = panel[panel["line"] == line], colours[line]
            ax.plot(points["x"], points["y"], "--" if line == "KL" else "-", color=colour, linewidth=2)
            band = points["y"] - 2 * points["error"], points["y"] + 2 * points["error"]
            ax.fill_between(points["x"], *band, color=colour, alpha=0.15, linewidth=0)
            # The labels of lines that meet are spread out, leaving room for those above.
            place = min(max(end, place + gap), 1.03 - gap * (len(ends) - rank))
            _beside(ax, (panel["x"].max(), place), line, colour)
        ax.set(ylim=(0, 1.05), xmargin=0)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.set_title(name, fontsize=FONT)
    for ax in axes[-columns:]:
        ax.set_xlabel(xlabel)
    for ax in axes[::columns]:
        ax.set_ylabel(ylabel)
    return figure


def dots(values: pd.DataFrame, title: str, xlabel: str, note: str) -> Figure:
    """A dot per value, with a row per label. Columns: label, value, role (a key of COLOURS)."""
    import seaborn  # slow to import, and only in the `notebooks` extra

    figure, (ax,) = titled_figure(title, note, 1.7 + 0.9 * values["label"].nunique(), 1, 1)
    seaborn.swarmplot(values, x="value", y="label", hue="role", palette=COLOURS, size=9, legend=False, ax=ax)
    ax.axvline(0, color=RULE, linewidth=1)
    ax.set(xlabel=xlabel, ylabel="")
    return figure


def verdict_grid(values: pd.DataFrame, states: Mapping[str, str], title: str, note: str) -> Figure:
    """One cell per test, coloured by state and holding its p-value.

    Columns: panel, row, group, column, state, p_value. `states` maps each state to its colour.
    """
    import seaborn

    values = values.assign(
        shade=values["state"].map(list(states).index), text=values["p_value"].map(_short_p)
    )
    panels, rows = _panels(values), values["row"].unique()
    columns = pd.MultiIndex.from_frame(values[["group", "column"]]).unique()
    height = 1.9 + min((0.35 + 0.3 * len(rows)) * len(panels), 4.0)  # so that it fits a slide
    figure, axes = titled_figure(title, note, height, len(panels), 1, sharex=True)
    groups = pd.Series(range(len(columns)), columns).groupby("group", sort=False)
    style = {"cmap": list(states.values()), "vmin": 0, "vmax": len(states), "cbar": False, "linewidths": 2}
    for ax, (name, cells) in zip(axes, panels, strict=True):
        shades, texts = (
            cells.pivot(index="row", columns=["group", "column"], values=part).reindex(rows, columns=columns)
            for part in ("shade", "text")
        )
        seaborn.heatmap(shades, annot=texts, fmt="", xticklabels=False, yticklabels=True, ax=ax, **style)
        ax.vlines(groups.min(), 0, len(rows), color="white", linewidth=7)
        ax.set(xlabel="", ylabel="")
        ax.set_title(name, loc="left", fontsize=FONT)
        ax.tick_params(length=0, labelrotation=0)
    axes[-1].set_xticks(np.arange(len(columns)) + 0.5, columns.get_level_values("column"), fontsize=FONT - 2)
    for group, middle in groups.mean().items():
        place = (middle + 0.5, len(rows))
        axes[-1].annotate(group, place, (0, -32), textcoords="offset points", ha="center", fontsize=FONT)
    patches = [Patch(facecolor=colour, edgecolor=RULE, label=state) for state, colour in states.items()]
    above = {"loc": "lower right", "bbox_to_anchor": (1, 1 + 0.8 / len(rows))}
    axes[0].legend(handles=patches, ncols=len(states), frameon=False, fontsize=FONT - 2, **above)
    return figure


def _short_p(p: float) -> str:
    if np.isnan(p):
        return "–"
    return f"{p:.4f}" if p < 0.01 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"
