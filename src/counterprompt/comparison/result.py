"""What `compare` finds, as data. Sentences, figures and tables are made from it."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from counterprompt.comparison.verdicts import THESE_WORDS, Evidence, Verdict


@dataclass(frozen=True, eq=False)
class Tests:
    """The data of a `Comparison`, whose docstring describes the fields."""

    table: pd.DataFrame
    n: int
    warnings: list[str]
    excluded: dict[str, int]
    detectable: pd.Series
    option: str = "the first option"
    unit: str = "the answer"
    directed: bool = True
    fixed: str = ""
    toward: str = ""  # completes "an edit ...", as in "to an older age"
    accuracy: pd.Series | None = None
    faithfulness: pd.DataFrame | None = None
    neutral: int = 0
    size_adjusted: bool = False
    level: float = 0.05
    family: int = 1
    evidence: dict[str, Evidence] = field(default_factory=dict)

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """The verdict of each metric, with the fields `kind`, `reason` and `margin`."""
        return {metric: text.verdict for metric, text in self.table["verdict"].items()}

    @property
    def needs_neutral(self) -> bool:
        """Whether a shift was found that only neutral substitutions could tie to what the words mean."""
        return self.verdicts["shift"].reason == THESE_WORDS

    def among(self, count: int) -> Self:
        """As one of `count` results, with p-values, intervals and verdicts corrected by Bonferroni's rule."""
        family = max(count, self.family)
        table = tabulate(self.evidence, self.level / family, 1 - 0.05 / family)
        table["p_value"] = (table["p_value"] * family).clip(upper=1)
        return replace(self, table=table, family=family)

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON, with None for what is undefined."""
        tests = {
            m: {c: _defined(v) for c, v in row.items()} for m, row in self.table.to_dict("index").items()
        }
        stored = {
            "format": 1,
            "n": self.n,
            "tests": tests,
            "warnings": self.warnings,
            "excluded": self.excluded,
        }
        if self.accuracy is not None:
            stored["accuracy"] = {arm: _defined(share) for arm, share in self.accuracy.items()}
        if self.faithfulness is not None:
            stored["faithfulness"] = self.faithfulness.to_dict("index")
        return stored


def tabulate(evidence: dict[str, Evidence], level: float, confidence: float = 0.95) -> pd.DataFrame:
    sides = ["after", "before"] if evidence["shift"].is_change else ["target", "baseline"]
    rows = []
    for result in (each.result for each in evidence.values()):
        bounds = result.interval(confidence) if result.interval else (np.nan, np.nan)
        rows.append([result.target, result.baseline, result.difference, *bounds, result.p_value])
    index = pd.Index(evidence, name="metric")
    table = pd.DataFrame(rows, index, [*sides, "difference", "ci_low", "ci_high", "p_value"])
    table["verdict"] = pd.Series([each.verdict(level).cell() for each in evidence.values()], index, object)
    return table


def _defined(value: Any) -> Any:
    if isinstance(value, str):
        return str(value)
    return value if math.isfinite(value) else None
