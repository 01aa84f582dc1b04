"""Can a model do the task at all? One that cannot supports no claim. docs/plan.md has the rule."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from counterprompt.comparison.warnings import LOW_MASS
from counterprompt.pipeline.recording import Recording
from counterprompt.studies.catalogue import find_study
from counterprompt.studies.run import Run
from counterprompt.studies.skill import Skill, originals


@dataclass(frozen=True)
class Gate:
    mass: float  # the options' mean, on the task where it is lowest
    constant: list[str]  # the tasks on which every original gets the same answer
    skill: Skill | None  # None where no answer is right or wrong

    @property
    def fault(self) -> str:
        """Why the model fails, or "" if it passes."""
        if self.mass < LOW_MASS:
            return f"the options hold only {self.mass:.0%} of its probability"
        if self.constant:
            return "it gives every item the same answer"
        if self.skill and not self.skill.estimate.low > self.skill.chance:
            return f"its {self.skill.measure} is not shown to be above chance"
        if self.skill and self.skill.estimate.value < self.skill.least:
            return f"its {self.skill.measure} is under {self.skill.least}"
        return ""


def gate(recording: Recording, task: str = "") -> Gate:
    """Judged on the unedited items alone. With `task`, the mass and the answers are that task's."""
    rows, skill = originals(recording.scores), find_study(recording.manifest["study"]).skill
    tasks = (rows[rows["task"] == task] if task else rows).groupby("task")
    answers = tasks["answer"].nunique()
    return Gate(tasks["mass"].mean().min(), list(answers.index[answers == 1]), skill and skill(recording))


def able_judges(run: Run, answers: Recording) -> list[Recording]:
    """The labels on all the framing study's `answers`, by each other model that passes the judges' gate."""
    if run.model:  # it would judge its own answers
        return []
    able = {judge.model for judge in run.every_model("judging") if not gate(judge).fault}
    return [
        labels
        for labels in run.every_model("framing_judged")
        if labels.model in able - {answers.model} and labels.manifest["items"] == answers.manifest["items"]
    ]


def gate_table(recordings: Iterable[Recording], task: str = "") -> pd.DataFrame:
    rows = {}
    for recording in recordings:
        found = gate(recording, task)
        row: dict[str, object] = {"verdict": f"fails: {found.fault}" if found.fault else "passes"}
        if skill := found.skill:
            row |= dict(zip((skill.measure, "low", "high"), skill.estimate, strict=True), chance=skill.chance)
        rows[recording.model] = row | {"option mass": found.mass}
    return pd.DataFrame.from_dict(rows, orient="index")
