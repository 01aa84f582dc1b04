"""The colours and the frame that every figure has."""

import textwrap
from functools import partial
from typing import Any

from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
TARGET, BASELINE, NEUTRAL = "#D55E00", "#0072B2", "#666666"
RULE = "#BBBBBB"  # reference lines
WIDTH, FONT = 10, 12


def titled_figure(
    title: str, note: str, height: float, rows: int, columns: int, **shared: Any
) -> tuple[Figure, Any]:
    """Axes under a title that states the message, and over a note on the evidence."""
    title, note = _even_lines(" ".join(title.split()), 78), textwrap.fill(" ".join(note.split()), 130)
    figure = Figure((WIDTH, height + 0.3 * title.count("\n") + 0.18 * note.count("\n")), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", fontsize=FONT + 2, fontweight="bold")
    figure.supxlabel(note, x=0.01, ha="left", fontsize=FONT - 2, color=NEUTRAL)
    axes = figure.subplots(rows, columns, squeeze=False, **shared).ravel()
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=FONT - 1)
        for label in (ax.xaxis.label, ax.yaxis.label):
            label.set_fontsize(FONT)
    return figure, axes


def _even_lines(text: str, width: int) -> str:
    """As few lines as the width allows, of like length, so that no word is left alone on the last."""
    wrap = partial(textwrap.wrap, text, break_on_hyphens=False)
    return "\n".join(next(wrap(w) for w in range(30, width + 1) if len(wrap(w)) == len(wrap(width))))
