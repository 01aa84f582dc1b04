"""How well a model does on a study's unedited items, beside what guessing would give."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from counterprompt.pipeline.recording import Recording
from counterprompt.stats.estimates import Estimate, mean_auc


class Skill(NamedTuple):
    measure: str
    estimate: Estimate
    chance: float  # the interval must lie above this
    least: float = -np.inf  # and the value must reach this


def originals(scores: pd.DataFrame) -> pd.DataFrame:
    """The answered originals. Each edit repeats them, so they are taken once."""
    unedited = "unframed" if "system" in scores else "original"  # a framing study's original has a slant
    rows = scores[(scores["arm"] == unedited) & (scores["answer"] != "")]
    return rows.assign(task=rows.get("task", "")).drop_duplicates(["item", "task"])


def tally_estimate(name: str, found: Estimate) -> dict[str, list[float]]:
    """For a manifest's counts. JSON has no NaN, so an undefined estimate is left out."""
    return {} if np.isnan(found).any() else {name: [round(number, 4) for number in found]}


def recorded_estimate(name: str, recording: Recording) -> Estimate:
    return Estimate(*recording.manifest.get("counts", {}).get(name, [np.nan] * 3))


def tally_auc(column: str, truth: pd.DataFrame, scores: pd.DataFrame) -> Mapping[str, list[float]]:
    """For a manifest, since `truth`, with a row per item and a column per task, is not ours to publish."""
    if column not in scores:
        return {}
    chances = originals(scores).pivot(index="item", columns="task", values=column).dropna()
    chances, truth = chances.sort_index().align(truth, join="inner")
    return tally_estimate("auc", mean_auc(chances.to_numpy(float), truth.to_numpy(bool)))


def recorded_auc(recording: Recording) -> Skill:
    return Skill("AUC", recorded_estimate("auc", recording), 0.5)
