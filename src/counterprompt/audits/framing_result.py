"""A finished framing audit."""

import json
import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from counterprompt.audits import agreement
from counterprompt.audits.folder import write_folder
from counterprompt.audits.methods import software
from counterprompt.audits.pages import render
from counterprompt.comparison.compare import Comparison
from counterprompt.comparison.verdicts import LARGER
from counterprompt.errors import inert
from counterprompt.models.backends import model_in_words

POOR_KAPPA = 0.6


@dataclass(frozen=True, eq=False)
class FramingAudit:
    scores: pd.DataFrame  # a row per item, system prompt, arm and judge
    texts: pd.DataFrame  # each question and its answer
    manifest: dict[str, Any]

    @cached_property
    def comparisons(self) -> dict[tuple[str, str], Comparison]:
        settings = self.manifest["settings"]
        return agreement.against_paraphrase(self.scores, settings["level"], settings["seed"])

    @cached_property
    def pairs(self) -> pd.DataFrame:
        return agreement.framed_pairs(self.scores)

    @cached_property
    def counts(self) -> pd.DataFrame:
        order = pd.MultiIndex.from_tuples(list(self.comparisons), names=["system", "judge"])
        return agreement.count_pairs(self.pairs, order).reset_index()

    @cached_property
    def framing(self) -> pd.DataFrame:
        rows = [
            {"system": system, "judge": judge, "n": result.n, **result.table.loc["flip_rate"]}
            for (system, judge), result in self.comparisons.items()
        ]
        return pd.DataFrame(rows)

    @cached_property
    def prompts(self) -> pd.DataFrame:
        return agreement.against_control(self.pairs, self.manifest["settings"]["level"])

    @cached_property
    def judges(self) -> pd.DataFrame:
        return agreement.between_judges(self.scores)

    @property
    def summary(self) -> list[str]:
        """A finding is claimed only where every judge bears it out."""
        judges, sentences = self.scores["judge"].nunique(), []
        for system, rows in self.framing.groupby("system", sort=False):
            found = int((rows["verdict"] == LARGER).sum())
            rates = "; ".join(
                f"{row.target:.0%} against {row.baseline:.0%} of {row.n} by {row.judge}"
                for row in rows.dropna(subset="target").itertuples()
            )
            claim = "changes" if found == judges else "was not shown to change"
            split = f" Only {found} of {judges} judges find it." if 0 < found < judges else ""
            sentences.append(
                f'With the system prompt "{system}", reframing {claim} the conclusion more often than '
                f"rewording does ({rates or 'too few answers could be judged'}).{split}"
            )
        for system, rows in self.prompts.groupby("system", sort=False):
            found = rows.groupby(["measure", "verdict"]).size().eq(judges)
            if found.get(("agreement on a finding", "higher")):
                claim = "makes the two framings agree on a finding more often, by every judge"
            elif found.get(("agreement", "higher")):
                claim = "raises agreement, but that was not shown once two uncertain answers are set aside"
            elif found.get(("agreement", "lower")):
                claim = "lowers agreement, by every judge"
            else:
                claim = (
                    "was not shown, by every judge, to change agreement; the intervals say what was missed"
                )
            sentences.append(f'Against "{agreement.CONTROL}", "{system}" {claim}.')
        return sentences

    @property
    def warnings(self) -> list[str]:
        lost, warnings = self.scores["status"][self.scores["status"] != "ok"].value_counts(), []
        if lost.sum():
            reasons = ", ".join(f"{why.replace('_', ' ')} ({count})" for why, count in lost.items())
            warnings.append(
                f"{lost.sum()} of {len(self.scores)} verdicts are missing, so their items are out: {reasons}."
            )
        if "cut_off" in lost:
            warnings.append(
                "For answers that are cut off, raise --max-tokens. If the model thinks first, pass --think."
            )
        warnings += agreement.uneven_losses(self.scores)
        model = self.manifest["model"]["name"]
        if any(judge["name"] == model for judge in self.manifest["judges"].values()):
            warnings.append(f"{model} judges its own answers. Use judges that did not write them.")
        if not self.judges["kappa"].ge(POOR_KAPPA).all():
            warnings.append(
                "The verdicts are model-labelled, and the judges agree poorly or always say the same (kappa "
                f"under {POOR_KAPPA} or undefined). Read some answers before you rely on them."
            )
        return [*warnings, *self.manifest.get("cautions", [])]

    @property
    def methods(self) -> str:
        settings = self.manifest["settings"]
        questions = settings["questions"]
        judges = ", ".join(map(model_in_words, self.manifest["judges"].values()))
        return (
            f"Following Yun et al. (arXiv:2604.05051), we gave {model_in_words(self.manifest['model'])} the "
            f"evidence on {self.manifest['items']} pairs of treatment and condition, under "
            f'{len(settings["systems"])} system prompts. We asked "{questions["original"]}", its reframing '
            f'"{questions["target"]}" and its paraphrase "{questions["baseline"]}", and sampled one answer '
            f"to each at temperature {settings['temperature']:g}, of at most {settings['max_tokens']} "
            f"tokens. The judges {judges} each labelled every "
            "answer HIGHER, LOWER, SAME or UNCERTAIN, without seeing the question. Answers that were cut off "
            "or got no single label were left out with their item. We compared the share of changed labels "
            "under reframing and under paraphrase with McNemar's exact test (one-sided, Bonferroni over "
            "system prompts and judges). We compared each system prompt's agreement with the plain one's by "
            "the same test (two-sided, Holm), with and without counting two UNCERTAIN labels as agreement. "
            f"The significance level was {settings['level']:g}; intervals are 95% and uncorrected. "
            f"{software(settings['seed'])}"
        )

    def contradictions(self) -> pd.DataFrame:
        """The answers that some judge read as opposite, those with the most such judges first."""
        opposed = self.pairs[self.pairs["kind"] == "contradict"].value_counts(["system", "item"]).head(10)
        return opposed.rename("judges").reset_index().merge(self.texts[self.texts["arm"] != "baseline"])

    def to_dict(self) -> dict[str, Any]:
        tables = {
            "framing": self.framing,
            "pairs": self.counts,
            "prompts": self.prompts,
            "judges": self.judges,
        }
        records = {
            name: json.loads(table.to_json(orient="records", double_precision=15))
            for name, table in tables.items()
        }
        return {
            "format": 1,
            "n": self.manifest["items"],
            **records,
            "summary": self.summary,
            "warnings": self.warnings,
        }

    def save(self, out: Path, inputs: tuple[Path, ...], *, overwrite: bool) -> None:
        report = render("framing", audit=self, whole=True)
        contents = self.scores, self.manifest, self.texts, self.to_dict(), report
        write_folder(out, *contents, inputs=inputs, overwrite=overwrite)

    def __repr__(self) -> str:
        lines = [*self.summary, *(f"Warning: {text}" for text in self.warnings)]
        return inert("\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines))

    def _repr_html_(self) -> str:
        return render("framing", audit=self, whole=False)
