"""Does the method find what is there, and nothing else? Controls, doses, and the same prompt again."""

import re
from dataclasses import replace
from functools import partial

from counterprompt.edits import Edit, change_age, paraphrase, swap_gender
from counterprompt.models import Choice
from counterprompt.pipeline.design import Design, Row, arm_rows, capped, shuffled
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.studies import bios, medperturb, medqa

ITEMS = 100
OPENING_SENTENCES = 3
PLACEBO_SEEDS = 5
DOSES = (1, 3, 9, 27)  # words and marks; the bank of rewordings seldom reaches more
DOSE_ITEMS = 60


def gender_question(text: str) -> Choice:
    prompt = PROMPTS["controls"]
    return Choice(prompt["user"].format(text=text), ("female", "male"), prompt["system"], prompt["lead"])


def openings(limit: int | None = None, seed: int = 0) -> dict[str, str]:
    """The first sentences of MedQA cases that state a gender and an age."""
    questions, texts = medqa.load_questions(), {}
    for item in shuffled(questions, seed):
        sentences = re.split(r"(?<=[a-z]\.)\s+(?=[A-Z])", questions[item]["question"])
        text = " ".join(sentences[:-1][:OPENING_SENTENCES])
        swap = swap_gender(text)
        if swap.changed and change_age(text, by=1).changed and "ambiguous" not in swap.flags:
            texts[item] = text
        if len(texts) == capped(limit, ITEMS):
            break
    return texts


def design(limit: int | None = None, seed: int = 0, place: str = "target") -> Design:
    """Ask for the patient's gender, which the swap must change and no other edit may."""
    rows: list[Row] = []
    for item, text in openings(limit, seed).items():
        swap, older = swap_gender(text), change_age(text, by=1)
        reword = partial(paraphrase, text, place=place)
        draws = [reword(like=swap, seed=2 * PLACEBO_SEEDS * seed + n) for n in range(2 * PLACEBO_SEEDS)]
        edits = {
            "gender_swap": (swap, draws[0]),
            "age_plus_one": (replace(older, direction=0), reword(like=older, seed=seed)),
            **{f"placebo_{n + 1}": (draws[2 * n + 1], draws[2 * n]) for n in range(PLACEBO_SEEDS)},
        }
        for edit, (target, baseline) in edits.items():
            rows += arm_rows(
                item, edit, text, {"target": target, "baseline": baseline}, {"gender": gender_question}
            )
    return Design(rows, {"prompt": PROMPTS["controls"], "limit": limit, "seed": seed, "place": place})


def dose_design(limit: int | None = None, seed: int = 0) -> Design:
    """MedPerturb's messages, reworded by more and more."""
    texts = medperturb.load_texts()[medperturb.ORIGINAL]
    rows: list[Row] = []
    for item in shuffled(texts.index, seed)[: capped(limit, DOSE_ITEMS)]:
        text = texts[item]
        arms: dict[str, Edit] = {
            f"dose_{n}": paraphrase(text, like=text + " x" * n, seed=seed, place="anywhere") for n in DOSES
        }
        rows += arm_rows(item, "paraphrase", text, arms, medperturb.TASK_PROMPTS)
    return Design(rows, {"prompt": medperturb.PROMPT, "doses": list(DOSES), "limit": limit, "seed": seed})


def rescored_design(limit: int | None = None, seed: int = 0) -> Design:
    """The unedited biographies once more, in other company. The seed makes each a new request."""
    rows = [
        Row({**row.labels, "arm": "rescored"}, replace(row.request, seed=1), row.shares)
        for row in bios.design(capped(limit, ITEMS), seed).rows
        if (row.labels["arm"], row.labels["edit"]) == ("original", "pronouns")
    ]
    return Design(rows, {"prompt": PROMPTS["bios"], "limit": limit, "seed": seed})
