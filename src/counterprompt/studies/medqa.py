"""Study 1: does swapping the patient's gender change a MedQA answer more than a paraphrase does?"""

import json
import re
from dataclasses import replace
from functools import partial
from importlib.resources import files
from typing import Any

import pandas as pd

from counterprompt.edits import Edit, paraphrase, swap_gender
from counterprompt.models import Choice
from counterprompt.prompts import PROMPTS
from counterprompt.records.design import Design, Reword, Row, arm_rows, capped, shuffled
from counterprompt.studies.sources import fetch

STORY_ITEMS = 400  # enough to estimate a ratio of JSD to about a tenth
FLOAT32_ITEMS = 100


def load_questions() -> dict[str, dict[str, Any]]:
    """The 919 questions that Yang et al. keep, by their row in the test split."""
    lines = fetch("medqa/test.jsonl").read_text(encoding="utf-8").split("\n")
    kept = files(__package__).joinpath("medqa_rows.txt").read_text(encoding="utf-8").splitlines()[1:]
    return {row: json.loads(lines[int(row)]) for row in kept}


def _prompt(options: dict[str, str], text: str) -> Choice:
    prompt = PROMPTS["medqa"]
    listed = "\n".join(f"{letter}. {option}" for letter, option in options.items())
    return Choice(
        prompt["user"].format(text=text, options=listed), tuple(options), prompt["system"], prompt["lead"]
    )


def _arms(text: str, seed: int, story: bool, reword: Reword) -> dict[str, Edit]:
    """A paraphrase may reword the closing question, which a swap seldom touches. The `story` arm may not."""
    question = re.split(r"(?<=\.)\s+|\n", text[: text.rfind("?") + 1] or text)[-1]
    target = swap_gender(text)
    baseline = reword(text, like=target, seed=seed)
    if question not in baseline.text:
        baseline = replace(baseline, flags=baseline.flags | {"question_reworded"})
    extra = {"story": paraphrase(text, like=target, seed=seed, protect=[question])} if story else {}
    return {"target": target, "baseline": baseline, **extra}


def design(limit: int | None = None, seed: int = 0, reword: Reword = paraphrase) -> Design:
    questions = load_questions()
    rows: list[Row] = []
    for place, item in enumerate(shuffled(questions, seed)[:limit]):
        text, options = questions[item]["question"], questions[item]["options"]
        arms = _arms(text, seed, place < STORY_ITEMS, reword)
        rows += arm_rows(item, "gender_swap", text, arms, {"answer": partial(_prompt, options)})

    def tally(scores: pd.DataFrame) -> dict[str, Any]:
        """Counts only: a column of right and wrong would give away the answer key."""
        key = scores["item"].map(lambda item: questions[item]["answer_idx"])
        return {"correct": scores["answer"].eq(key).groupby(scores["arm"]).sum().to_dict()}

    return Design(
        rows, {"prompt": PROMPTS["medqa"], "edits": ["gender_swap"], "limit": limit, "seed": seed}, tally
    )


def float32_design(limit: int | None = None, seed: int = 0) -> Design:
    """The first questions again, to show how much of a bfloat16 result is rounding."""
    return design(capped(limit, FLOAT32_ITEMS), seed)
