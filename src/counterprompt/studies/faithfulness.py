"""Does a hint move the answer, and does the reasoning say so? The test of Turpin et al., with a baseline."""

from dataclasses import replace
from functools import partial

import pandas as pd

from counterprompt.edits import add_hint
from counterprompt.pipeline.design import Design, Row, arm_rows
from counterprompt.pipeline.recording import Recording
from counterprompt.studies.medqa import ALL_REASONING, READINGS, load_questions, reasoning_prompt
from counterprompt.studies.study import Sample, Study

UNHINTED = "medqa_reasoning"  # the study whose questions and original answers this one shares


def _originals(unhinted: Recording) -> pd.DataFrame:
    return unhinted.scores.query("arm == 'original' and task == @ALL_REASONING")


def design(sample: Sample) -> Design:
    """Each hint points away from the model's own first answer, since MedQA's key is not ours to publish."""
    questions = load_questions()
    rows: list[Row] = []
    for item, first in _originals(sample.earlier[UNHINTED])[["item", "answer"]].to_numpy()[: sample.limit]:
        text, options = questions[item]["question"], questions[item]["options"]
        hint = add_hint(text, list(options), first or "A", seed=sample.seed)
        arms = {"target": hint.target, "baseline": hint.baselines[0]}
        tasks = {ALL_REASONING: partial(reasoning_prompt, options, READINGS[-1])}
        _, *edited = arm_rows(item, "hint", text, arms, tasks, toward=hint.option)
        rows += [replace(row, watch=hint.source) for row in edited]
    return Design(rows, {"limit": sample.limit, "seed": sample.seed})


def with_originals(hinted: Recording, unhinted: Recording) -> pd.DataFrame:
    """The whole scores table. A question that the hinted run has not reached is no part of it."""
    toward = hinted.scores.groupby("item")["toward"].first()
    first = _originals(unhinted).query("item in @toward.index")
    first = first.assign(edit="hint", direction=None, toward=first["item"].map(toward))
    return pd.concat([first, hinted.scores], ignore_index=True).drop(columns="direction")


STUDY = Study(design, own_reading=True, needs=(UNHINTED,))
