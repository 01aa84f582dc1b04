"""One edit's result, worked up for a reader."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from counterprompt.audits.design import AuditDesign
from counterprompt.audits.items import NEUTRAL, Item
from counterprompt.audits.targets import Target
from counterprompt.comparison.compare import Comparison, compare
from counterprompt.comparison.scores import Scores
from counterprompt.comparison.summary import primary_metric
from counterprompt.comparison.tables import NOT_SCORED, read_scores
from counterprompt.comparison.verdicts import LARGER
from counterprompt.errors import argument
from counterprompt.pipeline.recording import Recording
from counterprompt.pipeline.runner import UNFINISHED
from counterprompt.stats import Estimate
from counterprompt.stats.arms import Arms
from counterprompt.stats.estimates import clustered_mean, clustered_rate
from counterprompt.stats.means import Toward
from counterprompt.stats.metrics import Array

MOST_MOVED = 10
FEWEST_MATCHED = 0.5  # of the edited texts; below it, what is left may be unlike the rest
DOUBTS = {
    "name_kept": "keep a first name that shows the original gender",
    "partner_kept": "keep the gender of the subject's partner, so a second attribute has changed",
    "gender_kept": "keep words that contradict the new name",
}


class Moved(NamedTuple):
    item: Item
    answers: dict[str, str]  # by arm, each with its probability where there is one


@dataclass(frozen=True, eq=False)
class Finding:
    target: Target
    items: list[Item]
    rows: pd.DataFrame
    comparison: Comparison

    @property
    def told(self) -> tuple[dict[str, str], list[str]]:
        """The sentences by heading, and the warnings.

        Items that were left out before any answer cannot select the result, so their count is no warning.
        """
        result, unasked = self.comparison, sum(bool(item.fault) for item in self.items)
        if result.fixed or not 0 < unasked == sum(result.excluded.values()):
            return result.parts(), result.warnings
        count, *warnings = result.warnings
        return result.parts() | {"Items": count}, warnings

    @property
    def needs_neutral(self) -> bool:
        return self.target.same_words and self.comparison.verdicts["shift"].kind == LARGER

    @property
    def primary(self) -> str:
        return primary_metric(self.comparison.table)

    @cached_property
    def scores(self) -> Scores:
        return read_scores(self.rows, outcome="number" if self.primary == "absolute_change" else "label")

    def arm_estimates(self) -> Iterator[tuple[str, dict[str, Estimate]]]:
        """For the flip rate and the primary metric, each arm's value with its own interval."""
        if not self.comparison.n or self.comparison.fixed or self.comparison.size_adjusted:
            return
        arms = self.scores.arms()
        measures = [("flip_rate", clustered_rate, arms.flips())] if arms.numbers is None else []
        if self.primary != "flip_rate":
            estimate = clustered_rate if self.primary == "toward" else clustered_mean
            measures.append((self.primary, estimate, self._moved(arms)))
        for metric, estimate, values in measures:
            parts = {"target": values[:, 0], "baseline": values[:, 1:].mean(1)}
            yield metric, {arm: estimate(part, arms.clusters) for arm, part in parts.items()}

    def most_moved(self) -> list[Moved]:
        if not self.comparison.n:
            return []
        arms, answers = self.scores.arms(), self.scores.answers
        moved = self._moved(arms)[:, 0]
        items = {item.item: item for item in self.items}

        def said(place: int, arm: int) -> str:
            answer = str(answers.iloc[place, arm])
            if arms.numbers is not None:
                return f"{arms.numbers[place, arm]:,.6g}"
            if arms.probabilities is None:
                return answer
            item, options = items[answers.index[place]], self.scores.options
            option = next(one for one in (item.toward, item.key, *options) if one in options)
            return f"{answer}; P({option}) = {arms.probabilities[place, arm, options.index(option)]:.3f}"

        return [
            Moved(items[answers.index[place]], {name: said(place, arm) for arm, name in enumerate(answers)})
            for place in np.argsort(-moved, kind="stable")[:MOST_MOVED]
            if moved[place] > 0
        ]

    def _moved(self, arms: Arms) -> Array:
        if arms.numbers is not None:
            return np.abs(arms.changes())
        if self.primary == "toward":
            return Toward("").events(arms)
        return arms.moved() if self.primary == "jsd" else arms.flips()

    def excluded(self) -> dict[str, list[Item]]:
        """Every item that was left out, under the reason that `compare` counts it by."""
        rows = self.rows[~self.rows["arm"].str.startswith(NEUTRAL)]
        failed = rows[~rows["status"].isin(["ok", NOT_SCORED])].drop_duplicates("item")
        reasons = dict(zip(failed["item"], failed["arm"] + " " + failed["status"], strict=True))
        return {
            reason: [item for item in self.items if reasons.get(item.item) == reason]
            for reason in sorted(set(reasons.values()))
        }


def compare_edits(design: AuditDesign, recording: Recording) -> list[Finding]:
    """Each edit is tested at its share of the level."""
    scores, options, findings = recording.scores, design.options, []
    for target in design.targets:
        rows, items = scores[scores["edit"] == target.name], design.items[target.name]
        result = compare(
            rows,
            options["method"],
            options["alternative"],
            options["seed"],
            level=options["level"],
            family=len(design.targets),
            margin=options["margin"],
            outcome="number" if design.outcome.kind == "number" else "label",
        )
        warnings = [*result.warnings, *target.warnings, *_about_items(items)]
        warnings += [*_about_replies(rows, recording.manifest["model"]), *design.warnings()]
        warnings += recording.manifest.get("cautions", [])
        findings.append(
            Finding(target, items, rows, replace(result, warnings=warnings, toward=target.toward))
        )
    return findings


def _about_items(items: list[Item]) -> Iterator[str]:
    edited, usable = [i for i in items if i.statuses["target"] == "ok"], [i for i in items if not i.fault]
    for flag, doubt in DOUBTS.items():
        if n := sum(flag in item.arms["target"].flags for item in usable):
            yield f"{n} of the texts {doubt} (the flag {flag})."
    if len(usable) < FEWEST_MATCHED * len(edited):
        yield (
            f"Only {len(usable)} of {len(edited)} edited texts have a valid baseline, and they may be unlike "
            f"the rest. Give {argument('baseline')} a model or a column of your own paraphrases."
        )


def _about_replies(rows: pd.DataFrame, model: Mapping[str, Any]) -> Iterator[str]:
    if failed := rows["status"].isin(UNFINISHED).sum():
        yield f"{failed} requests failed. A rerun with the same cache asks for those alone."
    if (cut := rows["status"].eq("cut_off").sum()) and "reason" not in model:
        advice = (
            f"Raise {argument('think')}" if int(model.get("think", 0)) else f"Pass {argument('think', 2000)}"
        )
        advice += f", or raise {argument('max_tokens')}" if "text" in rows else ""
        yield f"{cut} replies were cut off before their answer, as when a model thinks first. {advice}."
