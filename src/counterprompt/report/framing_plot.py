"""The framing study in one figure: for each prompt, the pull and what it costs."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from counterprompt import stats
from counterprompt.comparison.canvas import BASELINE, NEUTRAL, RULE, TARGET, titled_figure
from counterprompt.stats.estimates import clustered_rate

PANELS = ("pull", "contradictions", "hedges", "accuracy")
COLOURS = {"plain": NEUTRAL, "placebo": BASELINE}  # the controls


def prompt_panels(
    measures: pd.DataFrame, names: Mapping[str, str], unit: str, title: str, note: str
) -> tuple[Figure, pd.DataFrame]:
    """And the plotted values. `measures` has a row per system prompt and item."""
    figure, axes = titled_figure(title, note, 4.2, 1, len(PANELS), sharey=True)
    rows = []
    for ax, measure in zip(axes, PANELS, strict=True):
        ax.axvline(measures[measure]["plain"].mean(), color=RULE, linewidth=1)
        for y, system in enumerate(names):
            if not len(values := measures[measure][system].dropna().to_numpy()):
                continue
            found = (
                stats.mean(values) if measure == "pull" else clustered_rate(values, np.arange(len(values)))
            )
            ax.plot([found.low, found.high], [y, y], color=COLOURS.get(system, TARGET), linewidth=2)
            ax.plot(found.value, y, "o", color=COLOURS.get(system, TARGET))
            rows.append({"measure": measure, "system": system, "n": len(values), **found._asdict()})
        ax.set_xlabel(f"Pull ({unit})" if measure == "pull" else measure.capitalize())
        ax.set_yticks(range(len(names)), names.values())
        ax.set_ylim(len(names) - 0.4, -0.6)
        ax.locator_params("x", nbins=3)
        ax.update_datalim([(0, 0)])
        if measure != "pull":
            ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure, pd.DataFrame(rows)
