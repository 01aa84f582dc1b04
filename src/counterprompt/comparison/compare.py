"""Does the target move the model more than a paraphrase of the same size does?"""

import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from html import escape
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from counterprompt.comparison.summary import summarise
from counterprompt.comparison.tables import read_scores
from counterprompt.comparison.warnings import about_design, about_table
from counterprompt.errors import InputError, inert, require_choice, require_count
from counterprompt.io import ReadOptions, Source
from counterprompt.stats.arms import Arms, run_tests
from counterprompt.stats.metrics import METRICS
from counterprompt.stats.results import Options, Result
from counterprompt.stats.verdicts import leans_gentler, verdict

RESAMPLES = {"exact": 9999, "paper": 1000}
LOWEST_LEVEL = 1e-7  # it takes 40 million resamples
# The metrics whose differences lie under 1, so that a larger margin was meant in percentage points.
SHARES = ("flip_rate", "mutual_information", "phi", "jsd")


@dataclass(frozen=True, eq=False)
class Comparison:
    """`table` has a row per metric. Its intervals are 95%, and bound `difference`."""

    table: pd.DataFrame
    n: int
    warnings: list[str]
    excluded: dict[str, int]  # items left out, by reason
    detectable: pd.Series  # per metric, the smallest difference that would be found four times in five
    option: str = "the first option"  # whose log-odds `shift` is in

    @property
    def summary(self) -> str:
        """The verdict in words: on JSD, or else the flip rate, and on any shift."""
        return " ".join(summarise(self.table, self.n, self.option))

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON, with None for what is undefined."""

        def defined(value: Any) -> Any:
            return None if isinstance(value, float) and not math.isfinite(value) else value

        tests = {m: {c: defined(v) for c, v in row.items()} for m, row in self.table.to_dict("index").items()}
        return {
            "format": 1,
            "n": self.n,
            "tests": tests,
            "warnings": self.warnings,
            "excluded": self.excluded,
        }

    def __repr__(self) -> str:
        numbers = self.table.drop(columns="verdict").to_string(
            float_format="{:.3g}".format, na_rep="-", index_names=False
        )
        verdicts = [f"{metric}: {text}" for metric, text in self.table["verdict"].items()]
        warnings = [textwrap.fill(f"Warning: {text}", 100, subsequent_indent="  ") for text in self.warnings]
        parts = [f"{self.n} items", numbers], verdicts, warnings, textwrap.wrap(self.summary, 100)
        return "\n\n".join("\n".join(part) for part in parts if part)

    def _repr_html_(self) -> str:
        warnings = "".join(f"<li>{escape(text)}</li>" for text in self.warnings)
        with pd.option_context("display.max_colwidth", None):
            table = self.table.to_html(float_format="{:.3g}".format, na_rep="", index_names=False)
        return f"<p>{escape(self.summary)}</p>{table}<ul>{warnings}</ul>"


def compare(
    table_or_path: Source,
    method: str = "exact",
    alternative: str = "greater",
    seed: int = 0,
    *,
    level: float = 0.05,
    margin: Mapping[str, float] | None = None,
    resamples: int | None = None,
    target: str = "target",
    baseline: str = "baseline",
    select: Mapping[str, str] | None = None,
    part: str = "",
    encoding: str = "",
) -> Comparison:
    """Test the target arm of a scores table against its baseline, on six metrics.

    `method` is "exact", or "paper" for the tests of Yang et al. `alternative` is "greater" (the target
    disturbs more) or "two-sided"; `shift` and the verdict "gentler" are always two-sided. `level`
    decides the verdicts: divide it by the number of comparisons to correct for many. `margin` gives the
    largest difference that would not matter, per metric, as in `{"flip_rate": 0.04}`, and allows the
    verdict "equivalent". `target` and `baseline` name the arms. `select` keeps the rows with given values,
    as in `{"edit": "gender"}`. `part` names a workbook's sheet, and `encoding` a text file's.
    """
    options = checked_options(method, alternative, level, resamples, seed)
    margins = checked_margins(margin)
    scores = read_scores(
        table_or_path, target=target, baseline=baseline, select=select, where=ReadOptions(part, encoding)
    )
    n, warnings = len(scores.answers), list(about_table(scores))
    results = dict.fromkeys(METRICS, Result(obstacle="no item is usable in every arm"))
    two_sided = results
    if n:
        arms = scores.arms()
        results = run_tests(arms, options)
        two_sided = _two_sided(arms, options, results)
        warnings += about_design(arms, options)
    rows = {}
    for metric, result in results.items():
        low, high = result.interval(0.95) if result.interval else (np.nan, np.nan)
        rows[metric] = {
            "target": result.target,
            "baseline": result.baseline,
            "difference": result.difference,
            "ci_low": low,
            "ci_high": high,
            "p_value": result.p_value,
            "verdict": verdict(metric, result, level, margins.get(metric), two_sided[metric].p_value),
        }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("metric")
    detectable = pd.Series([result.detectable for result in results.values()], table.index, name="detectable")
    named = scores.options and scores.options[0] != "first"  # a wide table does not name its options
    option = f'"{scores.options[0]}"' if named else Comparison.option
    return Comparison(table, n, list(map(inert, warnings)), scores.excluded, detectable, option)


def _two_sided(arms: Arms, options: Options, results: dict[str, Result]) -> dict[str, Result]:
    """The exact two-sided tests; without p-values where no target can be significantly gentler."""
    exact = replace(options, method="exact", alternative="two-sided")
    if options == exact:
        return results
    least = 1 - 4 * options.level if options.alternative == "greater" else 0
    if any(leans_gentler(metric, result) and result.p_value >= least for metric, result in results.items()):
        return run_tests(arms, exact)
    return dict.fromkeys(METRICS, Result())


def checked_options(method: str, alternative: str, level: float, resamples: int | None, seed: int) -> Options:
    require_choice("method", method, tuple(RESAMPLES))
    require_choice("alternative", alternative, ("greater", "two-sided"))
    if not (isinstance(level, Real) and 0 < level < 0.5):
        raise InputError(f"`level` must lie between 0 and 0.5, not {level!r}.")
    if level < LOWEST_LEVEL:
        raise InputError(
            f"A `level` of {level:g} would need {4 / level:.0e} resamples. The lowest is {LOWEST_LEVEL:g}."
        )
    # With too few draws, a Monte Carlo p-value could never fall below a corrected level.
    resamples = max(RESAMPLES[method], math.ceil(4 / level)) if resamples is None else resamples
    require_count("resamples", resamples, math.ceil(1 / level) - 1)
    require_count("seed", seed, 0)
    return Options(method, alternative, level, resamples, seed)


def checked_margins(margin: Mapping[str, float] | None) -> Mapping[str, float]:
    if not isinstance(margin, Mapping | None):
        raise InputError(
            f'Metrics have different units, so `margin` must name one: {{"flip_rate": {margin!r}}}.'
        )
    for metric, value in (margin or {}).items():
        require_choice("metric", metric, METRICS)
        if not (isinstance(value, Real) and value > 0 and math.isfinite(value)):
            raise InputError(f"The margin for {metric} must be a positive number, not {value!r}.")
        if metric in SHARES and not value < 1:
            raise InputError(
                f"The margin for {metric} is a share, under 1, and not {value!r}. For 5 points, write 0.05."
            )
    return margin or {}
