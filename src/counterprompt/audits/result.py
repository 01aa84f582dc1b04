"""A finished audit."""

import textwrap
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from counterprompt.audits.findings import Finding
from counterprompt.audits.folder import write_folder
from counterprompt.audits.methods import audit_methods
from counterprompt.audits.pages import render
from counterprompt.comparison.compare import Comparison
from counterprompt.errors import inert


@dataclass(frozen=True, eq=False)
class Audit:
    """`scores` is the long table. Each edit's verdicts are at the level divided by the number of edits."""

    scores: pd.DataFrame
    manifest: dict[str, Any]
    _findings: list[Finding]
    _inputs: tuple[Path, ...] = ()  # the files that were read, which `save` never replaces

    @property
    def comparisons(self) -> dict[str, Comparison]:
        return {finding.target.name: finding.comparison for finding in self._findings}

    @property
    def table(self) -> pd.DataFrame:
        """A row per edit and metric. `p_adjusted` is corrected for the number of edits."""
        table = pd.concat({edit: result.table for edit, result in self.comparisons.items()}, names=["edit"])
        table.insert(
            len(table.columns) - 1, "p_adjusted", (table["p_value"] * len(self._findings)).clip(upper=1)
        )
        return table

    @property
    def methods(self) -> str:
        return audit_methods(self.manifest, self._findings)

    def to_dict(self) -> dict[str, Any]:
        """The first edit's comparison, then every edit's under `edits`."""
        edits = {edit: result.to_dict() for edit, result in self.comparisons.items()}
        for test in (test for result in edits.values() for test in result["tests"].values()):
            test["p_adjusted"] = test["p_value"] and min(1.0, test["p_value"] * len(edits))
        first = next(iter(edits))
        return {**edits[first], "edit": first, "level": self.manifest["settings"]["level"], "edits": edits}

    def save(self, out: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write scores.csv, its manifest scores.json, texts.csv, tests.json and report.html."""
        texts = [
            {"item": item.item, "edit": finding.target.name, "arm": arm, "text": text}
            for finding in self._findings
            for item in finding.items
            for arm, text in {"original": item.original, **{a: e.text for a, e in item.arms.items()}}.items()
        ]
        report = render("audit", audit=self, findings=self._findings, whole=True)
        write_folder(
            Path(out).expanduser(),
            self.scores,
            self.manifest,
            pd.DataFrame(texts),
            self.to_dict(),
            report,
            inputs=self._inputs,
            overwrite=overwrite,
        )

    @property
    def _correction(self) -> str:
        edits, level = len(self._findings), self.manifest["settings"]["level"]
        if edits == 1:
            return ""
        return f"With {edits} edits, a result counts only if p ≤ {level:g}/{edits} = {level / edits:.2g}."

    def __repr__(self) -> str:
        parts = []
        for finding in self._findings:
            lines = [*finding.summary, *(f"Warning: {text}" for text in finding.comparison.warnings)]
            filled = [
                textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="    ") for line in lines
            ]
            parts.append("\n".join([f"Edit: {finding.target.name}", *filled]))
        return inert("\n\n".join(filter(None, [*parts, self._correction])))

    def _repr_html_(self) -> str:
        return render("audit", audit=self, findings=self._findings, whole=False)
