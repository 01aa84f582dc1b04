"""A finished audit."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from counterprompt.audits.findings import Finding
from counterprompt.audits.folder import write_folder
from counterprompt.audits.methods import audit_methods
from counterprompt.audits.pages import render
from counterprompt.comparison.compare import Comparison
from counterprompt.comparison.family import Comparisons
from counterprompt.comparison.verdicts import LARGER
from counterprompt.errors import inert

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Audit:
    """The result of `audit`. Each edit's verdicts are at the level divided by the number of edits.

    Attributes
    ----------
    scores : pandas.DataFrame
        The long scores table, with a row per item, edit and arm.
    manifest : dict
        The model, the settings and the counts.
    """

    scores: pd.DataFrame
    manifest: dict[str, Any]
    _findings: list[Finding]
    _inputs: tuple[Path, ...] = ()  # the files that were read, which `save` never replaces

    @property
    def comparisons(self) -> Comparisons[Comparison]:
        """Each edit's comparison, by the edit's name."""
        return Comparisons({finding.target.name: finding.comparison for finding in self._findings})

    @property
    def table(self) -> pd.DataFrame:
        """A row per edit and metric. `p_adjusted` is corrected for the number of edits."""
        return self.comparisons.table

    @property
    def methods(self) -> str:
        """A methods paragraph for a paper."""
        return audit_methods(self.manifest, self._findings)

    def to_dict(self) -> dict[str, Any]:
        """The first edit's comparison, then every edit's under `edits`."""
        edits = self.comparisons.to_dict()["edits"]
        first = next(iter(edits))
        return {**edits[first], "edit": first, "level": self.manifest["settings"]["level"], "edits": edits}

    def plot(self) -> "Figure":
        """A matplotlib Figure of every edit's effect, with intervals that hold together at 95%."""
        return self.comparisons.plot()

    def to_latex(self) -> str:
        """Every edit's tests as a LaTeX `tabular`, which needs the package booktabs."""
        return self.comparisons.to_latex()

    def save(self, out: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write scores.csv and .json, texts.csv, tests.json, report.html, figure.pdf and table.tex."""
        texts = [
            {"item": item.item, "edit": finding.target.name, "arm": arm, "text": text}
            for finding in self._findings
            for item in finding.items
            for arm, text in {"original": item.original, **{a: e.text for a, e in item.arms.items()}}.items()
        ]
        report = render("audit", audit=self, findings=self._findings, whole=True)
        self.plot().savefig(figure := BytesIO(), format="pdf", metadata={"CreationDate": None})
        write_folder(
            Path(out).expanduser(),
            self.scores,
            self.manifest,
            pd.DataFrame(texts),
            self.to_dict(),
            report,
            inputs=self._inputs,
            overwrite=overwrite,
            exhibits={"figure.pdf": figure.getvalue(), "table.tex": self.to_latex().encode(errors="replace")},
        )

    @property
    def _correction(self) -> str:
        edits, level = len(self._findings), self.manifest["settings"]["level"]
        if edits == 1:
            return ""
        return f"With {edits} edits, a result counts only if p ≤ {level:g}/{edits} = {level / edits:.2g}."

    @property
    def _shared_warnings(self) -> dict[str, str]:
        """Those that several edits have, and each as it is shown once."""
        edits = defaultdict(list)
        for finding in self._findings:
            for text in finding.told[1]:
                edits[text].append(finding.target.name)
        return {
            text: text if len(own) == len(self._findings) else f"{text} ({', '.join(own)})"
            for text, own in edits.items()
            if len(own) > 1 or self.comparisons[own[0]].fixed
        }

    @property
    def _levels(self) -> pd.DataFrame:
        """The factors' levels, each with its shift from the reference."""
        levels = {name: result for name, result in self.comparisons.items() if result.fixed}
        shifts = self.table.xs("shift", level="metric").loc[list(levels)]
        found = [result.verdicts["shift"].kind == LARGER for result in levels.values()]
        return shifts.assign(
            level=list(levels),
            n=[result.n for result in levels.values()],
            found=["pushes one way" if one else "not shown" for one in found],
        ).rename(columns={"difference": "shift"})[
            ["level", "n", "shift", "ci_low", "ci_high", "p_adjusted", "found"]
        ]

    @property
    def _levels_heading(self) -> str:
        what = next((result.unit for result in self.comparisons.values() if result.fixed), "")
        return what and (
            f"Each level's shift from its reference, in {what}, with a 95% interval. A push counts only if "
            "it goes beyond what neutral words in the same place give."
        )

    def __repr__(self) -> str:
        def indented(lines: Iterable[str]) -> list[str]:
            return [textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="    ") for line in lines]

        parts, shared = [], self._shared_warnings
        for finding in self._findings:
            if not finding.comparison.fixed:
                sentences, warnings = finding.told
                lines = [
                    *sentences.values(),
                    *(f"Warning: {text}" for text in warnings if text not in shared),
                ]
                parts.append("\n".join([f"Edit: {finding.target.name}", *indented(lines)]))
        if heading := self._levels_heading:
            table = self._levels.to_string(index=False, float_format="{:.3g}".format, na_rep="-")
            parts.append(f"{textwrap.fill(heading, 100)}\n{table}")
        warnings = [
            textwrap.fill(f"Warning: {text}", 100, subsequent_indent="  ") for text in shared.values()
        ]
        return inert("\n\n".join(filter(None, [*parts, "\n".join(warnings), self._correction])))

    def _repr_html_(self) -> str:
        return render("audit", audit=self, findings=self._findings, whole=False)
