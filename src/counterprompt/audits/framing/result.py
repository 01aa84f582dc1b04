"""A finished framing audit."""

import json
import textwrap
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from counterprompt.audits.folder import write_folder
from counterprompt.audits.framing import agreement, wording
from counterprompt.audits.pages import render
from counterprompt.errors import inert


@dataclass(frozen=True, eq=False)
class FramingAudit:
    """The result of `framing`. Printing it gives the findings in words.

    Attributes
    ----------
    scores : pandas.DataFrame
        A row per item, system prompt, arm and reader. The column `judge` names the reader.
    texts : pandas.DataFrame
        Each question and its answer.
    manifest : dict
        The models, the prompts and the settings.
    """

    scores: pd.DataFrame
    texts: pd.DataFrame
    manifest: dict[str, Any]
    _inputs: tuple[Path, ...] = ()

    @cached_property
    def by_item(self) -> pd.DataFrame:
        """Each measure, with a row per system prompt, reader and item."""
        systems = self.scores["system"].unique()
        return agreement.item_measures(self.scores).reindex(systems, level="system")

    @cached_property
    def table(self) -> pd.DataFrame:
        """The mean pull, agreement, contradictions, hedges and accuracy, by system prompt and reader."""
        return self.by_item.groupby(["system", "judge"], sort=False).mean()

    @cached_property
    def prompts(self) -> pd.DataFrame:
        """The test of each measure, for each system prompt against none and against its placebo."""
        settings = self.manifest["settings"]
        return agreement.against_controls(self.by_item, settings.get("placebos", {}), settings["level"])

    @cached_property
    def framing(self) -> pd.DataFrame:
        """How often reframing and rewording change the label, by system prompt and reader."""
        settings = self.manifest["settings"]
        comparisons = agreement.against_paraphrase(self.scores, settings["level"], settings["seed"])
        return pd.DataFrame(
            {"system": system, "judge": judge, "n": result.n, **result.table.loc["flip_rate"]}
            for (system, judge), result in comparisons.items()
        )

    @cached_property
    def counts(self) -> pd.DataFrame:
        """How many framed pairs agree, differ and contradict each other, by system prompt and reader."""
        order = pd.MultiIndex.from_frame(self.framing[["system", "judge"]])
        return agreement.count_pairs(agreement.framed_pairs(self.scores), order).reset_index()

    @cached_property
    def judges(self) -> pd.DataFrame:
        """How well each two judges agree."""
        return agreement.between_judges(self.scores)

    @property
    def summary(self) -> list[str]:
        """A sentence on the framing, and one on each system prompt."""
        level = self.manifest["settings"]["level"]
        on_framing = wording.on_framing(self.by_item, self.framing, self.unit, level)
        return [on_framing, *wording.on_prompts(self.by_item, self.prompts, self.unit, level)]

    @property
    def unit(self) -> str:
        """What the pull is in, which is "log-odds", or "points" for a model that gives only labels."""
        return "log-odds" if agreement.has_probabilities(self.scores) else "points"

    @property
    def warnings(self) -> list[str]:
        """What could make the result mislead."""
        return wording.warnings(self.scores, self.judges, self.manifest)

    @property
    def methods(self) -> str:
        """A paragraph for a paper."""
        return wording.methods(self.manifest, self.unit)

    def contradictions(self) -> pd.DataFrame:
        """Up to ten pairs of answers that were read as opposite, those with the most such readers first."""
        pairs = agreement.framed_pairs(self.scores)
        opposed = pairs[pairs["kind"] == "contradict"].value_counts(["system", "item"]).head(10)
        return opposed.rename("judges").reset_index().merge(self.texts[self.texts["arm"] != "baseline"])

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON, with None for what is undefined."""
        tables = {
            "measures": self.table.reset_index(),
            "framing": self.framing,
            "pairs": self.counts,
            "prompts": self.prompts,
            "judges": self.judges,
        }
        records = {
            name: json.loads(table.to_json(orient="records", double_precision=15))
            for name, table in tables.items()
        }
        said = {"summary": self.summary, "warnings": self.warnings}
        return {"format": 1, "n": self.manifest["items"], "unit": self.unit, **records, **said}

    def save(self, out: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the scores, the texts, the tests and report.html into the folder `out`."""
        report = render("framing", audit=self, whole=True)
        contents = self.scores, self.manifest, self.texts, self.to_dict(), report
        write_folder(Path(out).expanduser(), *contents, inputs=self._inputs, overwrite=overwrite)

    def __repr__(self) -> str:
        lines = [*self.summary, *(f"Warning: {text}" for text in self.warnings)]
        return inert("\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines))

    def _repr_html_(self) -> str:
        return render("framing", audit=self, whole=False)
