"""A figure and a LaTeX table for a paper, from one comparison or from several by name.

The p-values, intervals and verdicts of several are corrected for their number.
"""

import textwrap
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from counterprompt.comparison.result import Tests
from counterprompt.comparison.summary import FOUND, label, primary_metric
from counterprompt.comparison.verdicts import NOT_TESTABLE
from counterprompt.errors import InputError, inert

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOTTED = ("toward", "flip_rate", "jsd", "absolute_change", "shift")
SIDES = {"target": "Edit", "baseline": "Baseline", "after": "After", "before": "Before"}
LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    # After the end of a row, these would be read as its argument.
    "[": "{[}",
    "*": "{*}",
}


def plot(comparisons: Mapping[str, Tests]) -> "Figure":
    """A column per metric: each arm's value above, and their difference with its interval below."""
    from counterprompt.comparison.canvas import BASELINE, FONT, NEUTRAL, TARGET, titled_figure  # slow to load

    comparisons, family = _corrected(comparisons)
    sides, tables = _sides(comparisons), [each.table for each in comparisons.values()]
    names = [textwrap.fill(inert(name), 22).replace("$", r"\$") for name in comparisons]
    measured = [m for m in PLOTTED if any(m in t.index and pd.notna(t.loc[m, sides[0]]) for t in tables)]
    metrics = measured or [primary_metric(tables[0])]
    counts = " to ".join(map(str, sorted({f(each.n for each in comparisons.values()) for f in (min, max)})))
    note = f"n = {counts}. Lines are 95% intervals{f', corrected for {family} comparisons' * (family > 1)}."
    if sides[0] == "target" and all(each.fixed for each in comparisons.values()):
        return _plot_levels(comparisons, names, note)
    colours = TARGET, BASELINE
    if sides[0] == "after":
        colours = "black", NEUTRAL
        note += " Each side is the edit minus its baseline."
    height = 3.4 + 0.8 * len(tables)
    figure, axes = titled_figure(_title(comparisons), note, height, 2, len(metrics), sharey=True)
    places = np.arange(len(tables))
    for metric, top, bottom in zip(metrics, axes[: len(metrics)], axes[len(metrics) :], strict=True):
        rows = pd.concat([table.reindex([metric]) for table in tables])
        for side, colour, marker, offset in zip(sides, colours, "os", (-0.12, 0.12), strict=True):
            top.plot(rows[side], places + offset, marker, color=colour, markersize=8, label=SIDES[side])
        bottom.hlines(places, rows["ci_low"], rows["ci_high"], color="black", linewidth=2)
        bottom.plot(
            rows["difference"].where(rows["p_value"].notna()), places, "o", color="black", markersize=8
        )
        for place in places[rows["p_value"].isna()]:
            bottom.annotate(NOT_TESTABLE, (0, place), (5, 0), textcoords="offset points", va="center")
        top.set_title(_axis_title(metric, comparisons.values()), fontsize=FONT)
        gap = f"{SIDES[sides[0]]} minus {SIDES[sides[1]].lower()}"
        bottom.set_xlabel(
            "Shift beyond the baseline" if (metric, sides[0]) == ("shift", "target") else gap, fontsize=FONT
        )
        for ax in (top, bottom):
            _finish(ax, names, percent=metric in ("flip_rate", "toward"))
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False, fontsize=FONT - 1
    )
    return figure


def _plot_levels(comparisons: Mapping[str, Tests], names: list[str], note: str) -> "Figure":
    from counterprompt.comparison.canvas import FONT, TARGET, titled_figure

    note += " They include the pull that neutral words have in the same place."
    figure, (ax,) = titled_figure(_title(comparisons), note, 2.2 + 0.4 * len(names), 1, 1)
    shifts, places = (
        pd.DataFrame([each.table.loc["shift"] for each in comparisons.values()]),
        range(len(names)),
    )
    ax.hlines(places, shifts["ci_low"], shifts["ci_high"], color=TARGET, linewidth=2)
    ax.plot(shifts["difference"], places, "o", color=TARGET, markersize=8)
    what = next(iter(comparisons.values())).fixed.replace("$", r"\$")
    ax.set_xlabel(f"Shift from the reference, in {what}", fontsize=FONT)
    _finish(ax, names, percent=False)
    return figure


def _finish(ax: Any, names: list[str], *, percent: bool) -> None:
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    ax.axvline(0, color="#BBBBBB", linewidth=1, zorder=0)
    ax.update_datalim([(0, 0)])
    ax.margins(x=0.1)
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    if percent:
        ax.xaxis.set_major_formatter(PercentFormatter(1))


def _axis_title(metric: str, comparisons: Iterable[Tests]) -> str:
    if metric == "jsd":
        return "JSD (bits)"
    in_log_odds = metric == "shift" and any("log-odds" in each.unit for each in comparisons)
    return "Shift (log-odds)" if in_log_odds else label(metric)


def _corrected(comparisons: Mapping[str, Tests]) -> tuple[dict[str, Tests], int]:
    family = max([len(comparisons), *(each.family for each in comparisons.values())])
    return {name: each.among(family) for name, each in comparisons.items()}, family


def _title(comparisons: Mapping[str, Tests]) -> str:
    sizes = [each.verdicts[primary_metric(each.table)].kind for each in comparisons.values()]
    shifts = [each.verdicts["shift"].kind for each in comparisons.values()]
    claims = "an effect larger than the baseline's", "a push in one direction"
    if _sides(comparisons)[0] == "after":
        claims = "a change in the edit's excess effect", "a change in its push"
    parts: list[str] = []
    for claim, kinds in zip(claims, (sizes, shifts), strict=True):
        count, tested = sum(kind in FOUND for kind in kinds), sum(kind != NOT_TESTABLE for kind in kinds)
        outcome = "found" if count else "not shown"
        if len(kinds) > 1:
            outcome = f"found in {count} of {tested} comparisons"
        if tested:  # as in the summary, what was found comes first
            parts.insert(0 if count and not set(sizes) & set(FOUND) else len(parts), f"{claim} was {outcome}")
    title = "; ".join(parts) or "nothing can be tested"
    return title[0].upper() + title[1:]


def to_latex(comparisons: Mapping[str, Tests]) -> str:
    """A `tabular` with a row per metric that was measured. It needs the package booktabs."""
    sides, (corrected, family) = _sides(comparisons), _corrected(comparisons)
    if sides[0] == "target" and all(each.fixed for each in comparisons.values()):
        return _levels_to_latex(comparisons)
    tests = [r"Corrected 95\% interval", "Corrected $p$"] if family > 1 else [r"95\% interval", "$p$"]
    header = ["Metric", *(SIDES[side] for side in sides), "Difference", *tests, "Verdict"]
    lines = [r"\begin{tabular}{lrrrcrl}", r"\toprule", " & ".join(header) + r" \\"]
    for name, comparison in corrected.items():
        heading = f"{_escaped(name)} ($n = {comparison.n}$)" if name else f"$n = {comparison.n}$"
        lines += [r"\midrule", rf"\multicolumn{{7}}{{l}}{{{heading}}} \\"]
        shown = comparison.table.loc[["shift"]] if comparison.fixed else comparison.table
        these_words = ", for these words" * comparison.needs_neutral
        for metric, row in shown.dropna(subset=sides, how="all").iterrows():
            interval = f"[{_number(row['ci_low'])}, {_number(row['ci_high'])}]"
            cells = [
                _escaped(
                    f"Shift in {comparison.fixed}" if comparison.fixed else _axis_title(metric, [comparison])
                ),
                *(_number(row[column]) for column in (*sides, "difference")),
                interval if pd.notna(row["ci_low"]) else "--",
                _number(row["p_value"]),
                _escaped(comparison.verdicts[metric].headline() + these_words * (metric == "shift")),
            ]
            lines.append(" & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _levels_to_latex(comparisons: Mapping[str, Tests]) -> str:
    what = _escaped(next(iter(comparisons.values())).fixed).replace('"', "``", 1)
    header = rf"Level & $n$ & Shift in {what} & Corrected 95\% interval & $p$ & Corrected $p$ \\"
    lines = [r"\begin{tabular}{lrrcrr}", r"\toprule", header, r"\midrule"]
    for name, each in _corrected(comparisons)[0].items():
        shift, low, high, p = each.table.loc["shift", ["difference", "ci_low", "ci_high", "p_value"]]
        alone = comparisons[name].table.loc["shift", "p_value"]
        numbers = [_number(shift), f"[{_number(low)}, {_number(high)}]", _number(alone), _number(p)]
        lines.append(" & ".join([_escaped(name), str(each.n), *numbers]) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _sides(comparisons: Mapping[str, Tests]) -> list[str]:
    kinds = {(*each.table.columns[:2], "jsd" in each.table.index) for each in comparisons.values()}
    if len(kinds) != 1:
        raise InputError(
            "Give one or more comparisons, with the same outcome, and all or none with `versus`."
        )
    return list(next(iter(comparisons.values())).table.columns[:2])


def _escaped(text: str) -> str:
    return "".join(LATEX.get(character, character) for character in " ".join(inert(text).split()))


def _number(value: float) -> str:
    if np.isnan(value):
        return "--"
    if abs(value) >= 100:
        return f"${value:,.0f}$".replace(",", "{,}")
    if value == 0 or abs(value) >= 1e-4:
        return f"${value:.3g}$"
    digits, exponent = f"{value:.1e}".split("e")
    return rf"${digits} \times 10^{{{int(exponent)}}}$"
