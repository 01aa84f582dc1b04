"""Does the target move the model more than a paraphrase of the same size does?"""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from html import escape
from numbers import Real
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd

from counterprompt.comparison import exhibits
from counterprompt.comparison.family import Comparisons
from counterprompt.comparison.pairing import about_pair, paired
from counterprompt.comparison.result import Tests, tabulate
from counterprompt.comparison.scores import Scores
from counterprompt.comparison.summary import primary_metric, summarise
from counterprompt.comparison.tables import line_up, open_scores
from counterprompt.comparison.verdicts import THESE_WORDS, Evidence
from counterprompt.comparison.warnings import about_design, about_table
from counterprompt.errors import InputError, argument, inert, require_choice, require_count
from counterprompt.io.table import ReadOptions, Source
from counterprompt.stats.arms import Arms
from counterprompt.stats.results import Options
from counterprompt.stats.suite import OUTCOMES, TOWARD, metric_named, run_tests

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RESAMPLES = {"exact": 9999, "paper": 1000}
LOWEST_LEVEL = 1e-7  # it takes 40 million resamples


class Comparison(Tests):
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
    accuracy : pandas.Series or None
        By arm, the share of right answers, if the table has a column `key`.
    faithfulness : pandas.DataFrame or None
        By edited arm, how many answers `changed` and `followed` a hint, and how many did so with reasoning
        that does not mention it (`changed_silently`, `followed_silently`). It needs a column `mentions`.
    option, unit : str
        The option that `shift` is toward, and what it is in, such as that option's log-odds.
    directed : bool
        Whether the items have directions, by which `shift` is signed.
    fixed : str
        The `unit` if the edit is a factor's level, of which only `shift` is tested. Otherwise empty.
    neutral : int
        The number of neutral substitutions that `shift` was also tested against.
    size_adjusted : bool
        Whether the differences are those at equal edit size.

    Examples
    --------
    >>> import counterprompt as cp
    >>> result = cp.compare({"original": list("AAAB"), "target": list("ABAB"), "baseline": list("AAAB")})
    >>> result.n, result.verdicts["flip_rate"].kind
    (4, 'inconclusive')
    """

    @property
    def summary(self) -> str:
        """Whether the edit moves the model more than rewording does, and whether it pushes one way."""
        return " ".join(self.sentences())

    def sentences(self) -> list[str]:
        """The summary in parts."""
        return list(self.parts().values())

    def parts(self) -> dict[str, str]:
        """The same by heading, such as Size and Direction."""
        return {heading: inert(text) for heading, text in summarise(self).items()}

    def plot(self) -> "Figure":
        """A matplotlib Figure of each arm's value, and of their difference with its 95% interval."""
        return exhibits.plot({"": self})

    def to_latex(self) -> str:
        """The table as a LaTeX `tabular`, which needs the package booktabs."""
        return exhibits.to_latex({"": self})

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


@overload
def compare(table_or_path: Source, *settings: Any, target: str = ..., **more: Any) -> Comparison: ...
@overload
def compare(
    table_or_path: Source, *settings: Any, target: list[str], **more: Any
) -> Comparisons[Comparison]: ...
def compare(  # type: ignore[misc]
    table_or_path: Source,
    method: str = "exact",
    alternative: str = "greater",
    seed: int = 0,
    *,
    outcome: str = "label",
    versus: Source | None = None,
    level: float = 0.05,
    family: int = 1,
    margin: Mapping[str, float] | None = None,
    resamples: int | None = None,
    original: str = "original",
    target: str | list[str] = "target",
    baseline: str | Sequence[str] = "baseline",
    columns: Mapping[str, str] | None = None,
    select: Mapping[str, str] | None = None,
    part: str = "",
    encoding: str = "",
) -> Comparison | Comparisons[Comparison]:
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
        Decides the verdicts.
    family : int
        How many comparisons this is one of. The verdicts are decided at `level` divided by that number.
    margin : dict, optional
        By metric, the largest difference that would not matter, as in ``{"flip_rate": 0.04}``. It allows
        the verdict "equivalent".
    resamples : int, optional
        By default 9,999 (1,000 for "paper"), or more for a small `level`.
    original : str
        The name of the arm that the others are compared with.
    target : str or list of str
        The name of the edited arm. With a list, each is tested, and they are corrected for their number.
    baseline : str or list of str
        The names of the paraphrase or placebo arms. A name also takes in NAME_1, NAME_2 and so on.
    columns : dict, optional
        The table's own names for our columns, as in ``{"item": "question_id", "arm": "condition"}``.
    select : dict, optional
        Keep only the rows with these values, as in ``{"edit": "gender"}``.
    part, encoding : str
        A workbook's sheet, and a text file's encoding.

    Returns
    -------
    Comparison
        With `versus`, the columns `after` and `before` replace `target` and `baseline`, and each holds one
        table's excess effect. With a list of targets, a dict of comparisons by name, which has its own
        `table`, `plot` and `to_latex`.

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
    targets = [target] if isinstance(target, str) else list(dict.fromkeys(target))
    baselines = [baseline] if isinstance(baseline, str) else list(baseline)
    if not (targets and baselines):
        raise InputError(f"Name at least one arm in {argument('target')} and in {argument('baseline')}.")
    require_count("family", family, 1)
    family = max(family, len(targets))
    checked_options(method, alternative, level, None, seed)  # an error should cite the level as given
    options = checked_options(method, alternative, level / family, resamples, seed)
    margins = checked_margins(margin, outcome)
    if versus is not None and method != "exact":
        raise InputError(
            f"The paper has no test of one table against another. Pass {argument('method', 'exact')}."
        )
    arms, where = [original, *targets, *baselines], ReadOptions(part, encoding)
    sources = [table_or_path] if versus is None else [table_or_path, versus]
    tables = [open_scores(source, arms, select, columns, where, outcome) for source in sources]
    found = Comparisons[Comparison]()
    for name in targets:
        scores = [line_up(table, original, name, baselines, outcome) for table in tables]
        test = _single if versus is None else partial(_change, before=scores[-1])
        found[name] = replace(test(scores[0], options, margins), level=level, family=family)
    return found[target] if isinstance(target, str) else found


def _single(scores: Scores, options: Options, margins: Mapping[str, float]) -> Comparison:
    arms = scores.arms() if options.method == "exact" else replace(scores.arms(), sizes=None, neutral=None)
    results, evidence = run_tests(arms, options), {}
    if options.method == "exact" and scores.wording == "same" and arms.neutral is None:
        results["shift"] = replace(results["shift"], qualifier=THESE_WORDS)
    for name, result in results.items():
        tested = Evidence(result, metric_named(name).disturbs, margins.get(name))
        evidence[name] = replace(tested, two_sided=_two_sided(name, tested, arms, options))
    warnings = [*about_table(scores), *about_design(scores, arms, options)]
    return _assembled(evidence, scores, arms, options, warnings)


def _change(after: Scores, options: Options, margins: Mapping[str, float], before: Scores) -> Comparison:
    options = replace(options, alternative="two-sided")
    late, early = paired(after, before)
    arms = late.arms(), early.arms()
    results = run_tests(arms[0], options, before=arms[1])
    evidence = {name: Evidence(each, 0, margins.get(name), is_change=True) for name, each in results.items()}
    warnings = [f"After: {text}" for text in about_table(after)]
    warnings += [f"Before: {text}" for text in about_table(before)]
    excluded = {}
    if unpaired := len(after.items) + len(before.items) - 2 * len(late.items):
        excluded = {"usable in one table only": unpaired}
        warnings.insert(0, f"{unpaired} items are usable in only one of the tables, and were left out.")
    change = _assembled(evidence, replace(late, excluded=excluded), arms[0], options, warnings)
    change.warnings.extend(() if change.fixed else about_pair(*arms, primary_metric(change.table), options))
    return replace(change, accuracy=None, faithfulness=None)


def _assembled(
    evidence: dict[str, Evidence], scores: Scores, arms: Arms, options: Options, warnings: list[str]
) -> Comparison:
    table = tabulate(evidence, options.level)
    return Comparison(
        table,
        len(scores.items),
        list(map(inert, warnings)),
        scores.excluded,
        pd.Series([each.result.detectable for each in evidence.values()], table.index, name="detectable"),
        scores.option,
        scores.unit,
        directed=bool(np.any(scores.columns.get("direction", 0))),
        fixed=scores.unit if arms.fixed else "",
        accuracy=scores.accuracy,
        faithfulness=scores.faithfulness,
        neutral=0 if arms.neutral is None else arms.neutral.shape[1],
        size_adjusted=arms.weights is not None,
        evidence=evidence,
    )


def _two_sided(metric: str, tested: Evidence, arms: Arms, options: Options) -> float:
    """The exact two-sided p-value; NaN where the target cannot be significantly gentler."""
    exact, p_value = replace(options, method="exact", alternative="two-sided"), tested.result.p_value
    if options == exact or tested.result.interval is None:
        return p_value
    if not tested.leans_gentler or (options.method == "exact" and p_value < 1 - 4 * options.level):
        return np.nan
    return metric_named(metric).test(arms, exact).p_value


def checked_options(method: str, alternative: str, level: float, resamples: int | None, seed: int) -> Options:
    require_choice("method", method, tuple(RESAMPLES))
    require_choice("alternative", alternative, ("greater", "two-sided"))
    if not (isinstance(level, Real) and 0 < level < 0.5):
        raise InputError(f"{argument('level')} must lie between 0 and 0.5, not {level!r}.")
    if level < LOWEST_LEVEL:
        raise InputError(
            f"A level of {level:g} would need {4 / level:.0e} resamples. The lowest is {LOWEST_LEVEL:g}."
        )
    # With too few draws, a Monte Carlo p-value could never fall below a corrected level.
    resamples = max(RESAMPLES[method], math.ceil(4 / level)) if resamples is None else resamples
    require_count("resamples", resamples, math.ceil(1 / level) - 1)
    require_count("seed", seed, 0)
    return Options(method, alternative, level, resamples, seed)


def checked_margins(margin: Mapping[str, float] | None, outcome: str = "label") -> Mapping[str, float]:
    require_choice("outcome", outcome, tuple(OUTCOMES))
    metrics = OUTCOMES[outcome] | (TOWARD if outcome == "label" else {})
    if not isinstance(margin, Mapping | None):
        example = f'{{"{next(iter(metrics))}": {margin!r}}}'
        raise InputError(f"Metrics have different units, so {argument('margin')} must name one: {example}.")
    for metric, value in (margin or {}).items():
        require_choice("metric", metric, tuple(metrics))
        if not (isinstance(value, Real) and value > 0 and math.isfinite(value)):
            raise InputError(f"The margin for {metric} must be a positive number, not {value!r}.")
        if metrics[metric].is_share and not value < 1:
            raise InputError(
                f"The margin for {metric} is a share, under 1, and not {value!r}. For 5 points, write 0.05."
            )
    return margin or {}
