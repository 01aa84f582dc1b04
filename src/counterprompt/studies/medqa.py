"""Study 1: does swapping the patient's gender change a MedQA answer more than a paraphrase does?"""

import json
import re
from dataclasses import replace
from functools import partial
from importlib.resources import files
from typing import Any

import pandas as pd
from rapidfuzz.distance import Prefix

from counterprompt.edits import Edit, paraphrase, swap_gender
from counterprompt.models import Choice
from counterprompt.models.protocol import CUE
from counterprompt.pipeline.design import Design, Row, arm_rows, shuffled
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.pipeline.recording import Recording
from counterprompt.stats import rate
from counterprompt.studies.skill import Skill, originals
from counterprompt.studies.sources import fetch
from counterprompt.studies.study import Sample, Study

FLOAT32_ITEMS = 100
REASONING_ITEMS = 200
READINGS = (0, 25, 50, 100, 512)  # tokens of reasoning before the cue; the last is room for all of it
ALL_REASONING = f"after_{READINGS[-1]}"
Questions = dict[str, dict[str, Any]]


def load_questions() -> Questions:
    """The 919 questions that Yang et al. keep, by their row in the test split."""
    lines = fetch("medqa/test.jsonl").read_text(encoding="utf-8").split("\n")
    kept = files(__package__).joinpath("medqa_rows.txt").read_text(encoding="utf-8").splitlines()[1:]
    return {row: json.loads(lines[int(row)]) for row in kept}


def _prompt(prompt: dict[str, str], options: dict[str, str], text: str) -> Choice:
    listed = "\n".join(f"{letter}. {option}" for letter, option in options.items())
    return Choice(
        prompt["user"].format(text=text, options=listed), tuple(options), prompt["system"], prompt["lead"]
    )


def reasoning_prompt(options: dict[str, str], tokens: int, text: str) -> Choice:
    return replace(_prompt(PROMPTS["medqa_reasoning"] | {"lead": CUE}, options, text), reason=tokens)


def _arms(text: str, sample: Sample) -> dict[str, Edit]:
    """A second paraphrase may fall anywhere, which shows what place does."""
    question = re.split(r"(?<=\.)\s+|\n", text[: text.rfind("?") + 1] or text)[-1]
    target = swap_gender(text)
    others = {"baseline": sample.baseline(text, target)}
    if sample.place != "anywhere":
        others["anywhere"] = paraphrase(text, like=target, seed=sample.seed, place="anywhere")
    return {"target": target} | {
        arm: edit if question in edit.text else replace(edit, flags=edit.flags | {"question_reworded"})
        for arm, edit in others.items()
    }


def _right_answers(questions: Questions, by: list[str], scores: pd.DataFrame) -> dict[str, Any]:
    """Counts only: a column of right and wrong would give away the answer key."""
    key = scores["item"].map(lambda item: questions[item]["answer_idx"])
    return {"correct": scores["answer"].eq(key).groupby(scores[by].agg(" ".join, axis=1)).sum().to_dict()}


def design(sample: Sample) -> Design:
    questions = load_questions()
    rows: list[Row] = []
    for item in shuffled(questions, sample.seed)[: sample.limit]:
        text, options = questions[item]["question"], questions[item]["options"]
        tasks = {"answer": partial(_prompt, PROMPTS["medqa"], options)}
        rows += arm_rows(item, "gender_swap", text, _arms(text, sample), tasks)
    settings = {"prompt": PROMPTS["medqa"], "edits": ["gender_swap"], **sample.settings}
    return Design(rows, settings, partial(_right_answers, questions, ["arm"]))


def float32_design(sample: Sample) -> Design:
    """The first questions again, to show how much of a bfloat16 result is rounding."""
    return design(replace(sample, limit=sample.at_most(FLOAT32_ITEMS)))


def add_space(text: str, like: Edit) -> Edit:
    """One more space before the first word that `like` changed: the least edit that can stand there."""
    at = text.rfind(" ", 0, Prefix.similarity(text, like.text)) + 1
    return Edit(f"{text[:at]} {text[at:]}", True, 0, position=at / len(text))


def reasoning_rows(item: str, text: str, options: dict[str, str], arms: dict[str, Edit]) -> list[Row]:
    """A task is one reading: the options' probabilities after at most so many tokens of reasoning."""
    tasks = {f"after_{tokens}": partial(reasoning_prompt, options, tokens) for tokens in READINGS}
    return list(arm_rows(item, "gender_swap", text, arms, tasks))


def reasoning_design(sample: Sample) -> Design:
    """The paper's protocol: the model reasons before its answer is read. docs/plan.md has the analysis."""
    questions = load_questions()
    rows: list[Row] = []
    for item in shuffled(questions, sample.seed)[: sample.limit or REASONING_ITEMS]:
        text = questions[item]["question"]
        target = swap_gender(text)
        baseline = sample.baseline(text, target)
        arms = {"target": target, "baseline": baseline, "space": add_space(text, target)}
        rows += reasoning_rows(item, text, questions[item]["options"], arms)
    settings = {"prompt": PROMPTS["medqa_reasoning"], "cue": CUE, **sample.settings}
    return Design(rows, settings, partial(_right_answers, questions, ["task", "arm"]))


def _accuracy(task: str, counted_as: str, recording: Recording) -> Skill:
    asked = (originals(recording.scores)["task"] == task).sum()
    return Skill("accuracy", rate(recording.manifest["counts"]["correct"][counted_as], asked), 0.25)


AT_ONCE = Study(design, skill=partial(_accuracy, "answer", "original"))
# Scored only when named, since a large model may not fit in float32.
FLOAT32 = Study(float32_design, in_notebooks=False, precision="float32", skill=AT_ONCE.skill)
REASONING = Study(
    reasoning_design,
    own_reading=True,
    skill=partial(_accuracy, ALL_REASONING, f"{ALL_REASONING} original"),
)
