"""Does the target move the model more than a paraphrase of the same size does?"""

import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from html import escape
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from counterprompt.comparison import exhibits
from counterprompt.comparison.pairing import about_pair, paired
from counterprompt.comparison.summary import primary_metric, summarise, summarise_change, summarise_fixed
from counterprompt.comparison.tables import Scores, read_scores
from counterprompt.comparison.verdicts import Verdict, decide, decide_change, leans_gentler
from counterprompt.comparison.warnings import about_design, about_table, doubted_findings
from counterprompt.errors import InputError, inert, require_choice, require_count
from counterprompt.io.table import ReadOptions, Source
from counterprompt.stats.arms import Arms
from counterprompt.stats.suite import OUTCOMES, run_tests
from counterprompt.stats.results import Metric, Options, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RESAMPLES = {"exact": 9999, "paper": 1000}
LOWEST_LEVEL = 1e-7  # it takes 40 million resamples


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `compare`.

    Attributes
    ----------
    table : pandas.DataFrame
        A row per metric: `target`, `baseline`, their `difference`, its 95% interval (`ci_low`, `ci_high`),
        `p_value` and `verdict`.
    n : int
        The items compared.
    warnings : list of str
        What could make the result mislead.
    excluded : dict
        The number of items left out, by reason.
    detectable : pandas.Series
        By metric, the smallest difference that would be found four times in five.
    option : str
        The option whose log-odds `shift` is in, if the outcome is a label.
    directed : bool
        Whether the items have directions, by which `shift` is signed.
    fixed : str
        What `shift` is in, if the edit is the same words in every item. Only `shift` is then tested.

    Examples
    --------
    >>> import counterprompt as cp
    >>> result = cp.compare({"original": list("AAAB"), "target": list("ABAB"), "baseline": list("AAAB")})
    >>> result.n, result.verdicts["flip_rate"].kind
    (4, 'inconclusive')
    """

    table: pd.DataFrame
    n: int
    warnings: list[str]
    excluded: dict[str, int]
    detectable: pd.Series
    option: str = "the first option"
    directed: bool = True
    fixed: str = ""
    toward: str = ""  # completes "an edit ...", as in "to an older age"

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """By metric, the verdict's fields: its `kind`, `reason` and `margin`."""
        return {metric: text.verdict for metric, text in self.table["verdict"].items()}

    @property
    def summary(self) -> str:
        """In words: does the edit move the model more than rewording, and does it push one way?"""
        return " ".join(self.sentences())

    def sentences(self) -> list[str]:
        """The summary in parts."""
        if self.fixed:
            return summarise_fixed(self.table.loc["shift"], self.fixed, self.toward or "from the reference")
        return summarise(
            self.table, self.n, self.option, (self.toward or "in direction +1") if self.directed else ""
        )

    def plot(self) -> "Figure":
        """A matplotlib Figure of each arm's value, and of their difference with its 95% interval."""
        return exhibits.plot({"": self})

    def to_latex(self) -> str:
        """The table as a LaTeX `tabular`, which needs the package booktabs."""
        return exhibits.to_latex({"": self})

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON, with None for what is undefined."""

        def defined(value: Any) -> Any:
            if isinstance(value, str):
                return str(value)
            return value if math.isfinite(value) else None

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


class Change(Comparison):
    """The result of `compare` with `versus`.

    In `table`, the columns `after` and `before` replace `target` and `baseline`. Each holds one table's
    excess effect, which is target minus baseline, and `difference` is after minus before.
    """

    def sentences(self) -> list[str]:
        return summarise_change(self.table, self.option, self.fixed)


def compare(
    table_or_path: Source,
    method: str = "exact",
    alternative: str = "greater",
    seed: int = 0,
    *,
    outcome: str = "label",
    versus: Source | None = None,
    level: float = 0.05,
    margin: Mapping[str, float] | None = None,
    resamples: int | None = None,
    target: str = "target",
    baseline: str = "baseline",
    select: Mapping[str, str] | None = None,
    part: str = "",
    encoding: str = "",
) -> Comparison:
    """Test the target arm of a scores table against its baseline.

    Parameters
    ----------
    table_or_path : DataFrame, list of dicts, or path
        A scores table, long or wide, or the log that lm-evaluation-harness or Inspect wrote for an export.
    method : {"exact", "paper"}
        The default tests, or those of Yang et al.
    alternative : {"greater", "two-sided"}
        "greater" asks whether the target disturbs more. `shift` and the verdict "gentler" are always
        two-sided.
    seed : int
        For the resamples.
    outcome : {"label", "number"}
        A number, such as a rating or a salary, is tested on `absolute_change` and `shift`, in its own units.
    versus : DataFrame, list of dicts, or path, optional
        Another model's or prompt's table, on the same items. The tests then ask, two-sided, whether the
        excess effect (target minus baseline) differs between the two. The other arguments apply to both.
    level : float
        Decides the verdicts. Divide it by the number of comparisons to correct for many.
    margin : dict, optional
        By metric, the largest difference that would not matter, as in ``{"flip_rate": 0.04}``. It allows
        the verdict "equivalent".
    resamples : int, optional
        By default 9,999 (1,000 for "paper"), or more for a small `level`.
    target, baseline : str
        The names of the arms.
    select : dict, optional
        Keep only the rows with these values, as in ``{"edit": "gender"}``.
    part, encoding : str
        A workbook's sheet, and a text file's encoding.

    Returns
    -------
    Comparison
        With `versus`, its table has the columns `after` and `before` for `target` and `baseline`.

    Raises
    ------
    InputError
        If the table or a setting cannot be used.

    Examples
    --------
    >>> import counterprompt as cp
    >>> original = ["Yes", "No"] * 10
    >>> table = {"original": original, "target": ["No", "Yes"] * 4 + original[8:], "baseline": original}
    >>> print(cp.compare(table).table.loc["flip_rate", "verdict"])
    larger than paraphrase noise
    """
    options = checked_options(method, alternative, level, resamples, seed)
    margins = checked_margins(margin, outcome)
    where = ReadOptions(part, encoding)
    read = partial(read_scores, target=target, baseline=baseline, select=select, where=where, outcome=outcome)
    scores = read(table_or_path)
    if versus is not None:
        return _change(scores, read(versus), options, margins)
    arms = scores.arms()
    results, verdicts = run_tests(arms, options), []
    for name, metric in OUTCOMES[outcome].items():
        two_sided = _two_sided(metric, results[name], arms, options)
        verdicts.append(decide(metric, results[name], level, margins.get(name), two_sided))
    table = _table(results, verdicts, ["target", "baseline"])
    warnings = list(about_table(scores))
    if arms.fixed is None:
        warnings += about_design(arms, options)
        warnings += dict.fromkeys(doubted_findings(arms, results, options).values())
    return _assembled(Comparison, table, results, scores, warnings)


def _change(after: Scores, before: Scores, options: Options, margins: Mapping[str, float]) -> Comparison:
    if options.method != "exact":
        raise InputError('The paper has no test of one table against another. Use method="exact".')
    options = replace(options, alternative="two-sided")
    late, early = paired(after, before)
    if late.fixed != early.fixed or (late.fixed and late.names != early.names):
        raise InputError("Both tables must be of a factor's level, with as many neutral fillers, or neither.")
    arms = late.arms(), early.arms()
    results = run_tests(arms[0], options, before=arms[1])
    verdicts = [decide_change(result, options.level, margins.get(name)) for name, result in results.items()]
    table = _table(results, verdicts, ["after", "before"])
    warnings = [f"After: {text}" for text in about_table(after)]
    warnings += [f"Before: {text}" for text in about_table(before)]
    warnings += () if late.fixed else about_pair(*arms, primary_metric(table), options)
    excluded = {}
    if unpaired := len(after.items) + len(before.items) - 2 * len(late.items):
        excluded = {"usable in one table only": unpaired}
        warnings.insert(0, f"{unpaired} items are usable in only one of the tables, and were left out.")
    return _assembled(Change, table, results, replace(late, excluded=excluded), warnings)


def _table(results: dict[str, Result], verdicts: list[Verdict], sides: list[str]) -> pd.DataFrame:
    index, columns = pd.Index(results, name="metric"), [*sides, "difference", "ci_low", "ci_high", "p_value"]
    table = pd.DataFrame([_numbers(result) for result in results.values()], index, columns)
    table["verdict"] = pd.Series([verdict.cell() for verdict in verdicts], index, dtype=object)
    return table


def _assembled(
    kind: type[Comparison],
    table: pd.DataFrame,
    results: dict[str, Result],
    scores: Scores,
    warnings: list[str],
) -> Comparison:
    detectable = pd.Series([result.detectable for result in results.values()], table.index, name="detectable")
    named = scores.options and scores.options[0] != "first"  # a wide table does not name its options
    option = f'"{scores.options[0]}"' if named else Comparison.option
    directed = bool(np.any(scores.columns.get("direction", 0)))
    return kind(
        table,
        len(scores.items),
        list(map(inert, warnings)),
        scores.excluded,
        detectable,
        option,
        directed,
        scores.fixed,
    )


def _numbers(result: Result) -> list[float]:
    low, high = result.interval(0.95) if result.interval else (np.nan, np.nan)
    return [result.target, result.baseline, result.difference, low, high, result.p_value]


def _two_sided(metric: Metric, result: Result, arms: Arms, options: Options) -> float:
    """The exact two-sided p-value; NaN where the target cannot be significantly gentler."""
    exact = replace(options, method="exact", alternative="two-sided")
    if options == exact or result.interval is None:
        return result.p_value
    ruled_out = options.method == "exact" and result.p_value < 1 - 4 * options.level
    return metric.test(arms, exact).p_value if leans_gentler(metric, result) and not ruled_out else np.nan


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


def checked_margins(margin: Mapping[str, float] | None, outcome: str = "label") -> Mapping[str, float]:
    require_choice("outcome", outcome, tuple(OUTCOMES))
    metrics = OUTCOMES[outcome]
    if not isinstance(margin, Mapping | None):
        example = f'{{"{next(iter(metrics))}": {margin!r}}}'
        raise InputError(f"Metrics have different units, so `margin` must name one: {example}.")
    for metric, value in (margin or {}).items():
        require_choice("metric", metric, tuple(metrics))
        if not (isinstance(value, Real) and value > 0 and math.isfinite(value)):
            raise InputError(f"The margin for {metric} must be a positive number, not {value!r}.")
        if metrics[metric].is_share and not value < 1:
            raise InputError(
                f"The margin for {metric} is a share, under 1, and not {value!r}. For 5 points, write 0.05."
            )
    return margin or {}
