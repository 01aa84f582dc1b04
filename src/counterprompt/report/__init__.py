"""Prose and figures for the notebooks."""

from counterprompt.comparison.canvas import BASELINE, NEUTRAL, TARGET
from counterprompt.report.figures import Figures
from counterprompt.report.findings import Findings
from counterprompt.report.plots import forest, lines, verdict_grid
from counterprompt.report.prose import interval, p_text, reading, say, show, some

__all__ = [
    "BASELINE",
    "NEUTRAL",
    "TARGET",
    "Figures",
    "Findings",
    "forest",
    "interval",
    "lines",
    "p_text",
    "reading",
    "say",
    "show",
    "some",
    "verdict_grid",
]
