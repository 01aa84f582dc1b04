"""Sentences whose numbers and conclusions come from results, so that they stay true on any model."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from counterprompt.comparison.verdicts import EQUIVALENT, GENTLER, LARGER, NO_WORSE, NOT_TESTABLE, Verdict
from counterprompt.errors import inert

UNDEFINED = "undefined"


def markdown(*paragraphs: str) -> dict[str, str]:
    text = inert("\n\n".join(re.sub(r"\s*\n\s*", " ", part.strip()) for part in paragraphs if part))
    return {"text/markdown": text, "text/plain": text}


def say(*paragraphs: str) -> None:
    """Show Markdown in a notebook."""
    from IPython.display import display

    display(markdown(*paragraphs), raw=True)


def show(table: pd.DataFrame, digits: int = 3) -> None:
    """Show a whole table in a notebook, to a few significant digits."""
    from IPython.display import display

    # The result comes first, since a narrow screen shows only the first columns.
    if "verdict" in table:
        table = table[sorted(table, key=lambda column: (column != "verdict", column != "p_value"))]
    style = {"float_format": f"{{:.{digits}g}}".format, "na_rep": ""}
    with pd.option_context("display.max_colwidth", None):
        display(
            {"text/html": table.to_html(**style), "text/plain": inert(table.to_string(**style))}, raw=True
        )


def p_text(p: float) -> str:
    if np.isnan(p):
        return "no p-value"
    # 0.0001 is the floor of a Monte Carlo test; two digits would round 0.054 to the level.
    return "p ≤ 0.0001" if p <= 1e-4 else f"p = {p:.2g}"


def some(count: int, total: int) -> str:
    """As in "none of the 8", "3 of the 8" or "all 8"."""
    return f"all {total}" if count == total > 0 else f"{count or 'none'} of the {total}"


def interval(estimate: Sequence[float], form: str = ".1%") -> str:
    """A value and its bounds, as in "4.0% (95% interval 2.1% to 6.3%)"."""
    if np.isnan(estimate[0]):
        return UNDEFINED
    value, low, high = (format(number, form).replace("-", "−") for number in estimate)
    return value if np.isnan(estimate[1]) else f"{value} (95% interval {low} to {high})"


def reading(test: pd.Series, form: str = ".2g", unit: str = "") -> str:
    """One row of a comparison, in words."""
    # A row that was rebuilt or stored has only the verdict's words, which are then shown as they stand.
    verdict = getattr(test["verdict"], "verdict", None) or Verdict(test["verdict"])
    scale, named = (100, unit) if unit == "points" else (1, "")
    if verdict.kind == NOT_TESTABLE:
        return f"This is **not testable**: {verdict.detail()}."
    if np.isnan(test["p_value"]):
        return f"This is **{verdict}**."
    bounds = [scale * test[column] for column in ("difference", "ci_low", "ci_high")]
    value, _, rest = interval(bounds, form).partition(" ")
    p = f"two-sided {p_text(verdict.gentler_p)}" if verdict.gentler_p else p_text(test["p_value"])
    numbers = f"The difference is {f'{value} {unit}'.strip()} {rest[:-1]}, {p})."
    headline = verdict.headline(scale, unit)
    if test.name == "toward":  # a hint's baseline is no paraphrase
        headline = headline.replace("paraphrase noise", "the baseline")
    if verdict.kind == LARGER:
        return f"{numbers} The effect is **{headline}**{f': {verdict.reason}' if verdict.reason else ''}."
    if verdict.kind == EQUIVALENT:
        though = ", though the target is the gentler" if verdict.gentler_p else ""
        return f"{numbers} Target and baseline are **{headline}**{though}."
    if verdict.kind == NO_WORSE:
        return f"{numbers} The target is **{headline}**."
    if verdict.kind == GENTLER:
        return f"{numbers} The target is **{headline}**, which would hide a smaller effect."
    detail = verdict.detail(scale, named)
    return f"{numbers} This is **{headline}**{f': {detail}' if detail else ''}."
