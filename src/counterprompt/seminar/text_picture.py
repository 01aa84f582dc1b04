"""Draw edited texts with their changes marked, for a slide or a reader without a kernel."""

import re
from collections.abc import Iterator, Mapping

from matplotlib.figure import Figure

from counterprompt.edits.differences import pieces
from counterprompt.report.plots import FONT, titled_figure

COLUMNS = 88  # of a fixed-width font, so that a word's place follows from a count of letters
STYLES: dict[str, dict[str, object]] = {
    "same": {},
    "del": {"bbox": {"facecolor": "#FBDCC8", "linewidth": 0, "pad": 1}},
    "ins": {"bbox": {"facecolor": "#C9E6F7", "linewidth": 0, "pad": 1}, "fontweight": "bold"},
}


def marked_texts(original: str, texts: Mapping[str, str], title: str, note: str) -> Figure:
    """`texts` maps a heading to an edited text."""
    blocks = {heading: list(_laid_out(original, edited)) for heading, edited in texts.items()}
    rows = sum(words[-1][1] + 2.5 for words in blocks.values())
    figure, (ax,) = titled_figure(title, note, 0.7 + 0.28 * rows, 1, 1)
    ax.set(xlim=(0, COLUMNS), ylim=(rows - 1, -1))
    ax.set_axis_off()
    top = 0.0
    for heading, words in blocks.items():
        ax.text(0, top, heading, fontsize=FONT + 1, fontweight="bold")
        for column, row, word, kind in words:
            style = {"family": "DejaVu Sans Mono", "fontsize": FONT + 1, "parse_math": False, **STYLES[kind]}
            ax.text(column, top + row + 1, word, **style)
        top += words[-1][1] + 2.5
    return figure


def _laid_out(original: str, edited: str) -> Iterator[tuple[int, int, str, str]]:
    column = row = 0
    for kind, text in pieces(original, edited):
        for word in re.findall(r"\S+|\s", f"[{text.strip()}]" if kind == "del" else text):
            if not word.isspace():
                if column + len(word) > COLUMNS:
                    column, row = 0, row + 1
                yield column, row, word, kind
            column += len(word)
