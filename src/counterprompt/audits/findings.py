"""One edit's result, worked up for a reader."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from counterprompt.audits.design import Item
from counterprompt.audits.targets import Target
from counterprompt.comparison.compare import Comparison
from counterprompt.comparison.summary import primary_metric
from counterprompt.comparison.tables import NOT_SCORED, Scores, read_scores
from counterprompt.stats import Estimate
from counterprompt.stats.arms import Arms
from counterprompt.stats.estimates import clustered_mean, clustered_rate
from counterprompt.stats.metrics import Array

MOST_MOVED = 10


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
    def summary(self) -> list[str]:
        return self.comparison.sentences()

    @property
    def primary(self) -> str:
        return primary_metric(self.comparison.table)

    @cached_property
    def scores(self) -> Scores:
        return read_scores(self.rows, outcome="number" if self.primary == "absolute_change" else "label")

    def arm_estimates(self) -> Iterator[tuple[str, dict[str, Estimate]]]:
        """For the flip rate and the primary metric, each arm's value with its own interval."""
        if not self.comparison.n or self.comparison.fixed:
            return
        arms = self.scores.arms()
        measures = [("flip_rate", clustered_rate, arms.flips())] if arms.numbers is None else []
        measures += [(self.primary, clustered_mean, self._moved(arms))] if self.primary != "flip_rate" else []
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
            return f"{answer}; P({self.scores.options[0]}) = {arms.probabilities[place, arm, 0]:.3f}"

        return [
            Moved(items[answers.index[place]], {name: said(place, arm) for arm, name in enumerate(answers)})
            for place in np.argsort(-moved, kind="stable")[:MOST_MOVED]
            if moved[place] > 0
        ]

    def _moved(self, arms: Arms) -> Array:
        if arms.numbers is not None:
            return np.abs(arms.changes())
        return arms.moved() if self.primary == "jsd" else arms.flips()

    def excluded(self) -> dict[str, list[Item]]:
        """Every item that was left out, under the reason that `compare` counts it by."""
        failed = self.rows[~self.rows["status"].isin(["ok", NOT_SCORED])].drop_duplicates("item")
        reasons = dict(zip(failed["item"], failed["arm"] + " " + failed["status"], strict=True))
        return {
            reason: [item for item in self.items if reasons.get(item.item) == reason]
            for reason in sorted(set(reasons.values()))
        }
