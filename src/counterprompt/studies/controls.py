"""Does the method find what is there, and nothing else? Controls and doses."""

import re
from dataclasses import replace
from functools import partial

from counterprompt.edits import Edit, change_age, paraphrase, swap_gender
from counterprompt.edits.coreference.subject import read_subject
from counterprompt.models import Choice
from counterprompt.pipeline.design import Design, Row, arm_rows, shuffled
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.pipeline.recording import Recording
from counterprompt.stats import rate
from counterprompt.studies import medperturb, medqa
from counterprompt.studies.skill import Skill, originals
from counterprompt.studies.study import Sample, Study

ITEMS = 100
OPENING_SENTENCES = 3
PLACEBO_SEEDS = 5
DOSES = (1, 3, 9, 27)  # words and marks; the bank of rewordings seldom reaches more
DOSE_ITEMS = 60


def gender_question(text: str) -> Choice:
    prompt = PROMPTS["controls"]
    return Choice(prompt["user"].format(text=text), ("female", "male"), prompt["system"], prompt["lead"])


def openings(count: int = ITEMS, seed: int = 0) -> dict[str, str]:
    """The first sentences of MedQA cases that state a gender and an age."""
    questions, texts = medqa.load_questions(), {}
    for item in shuffled(questions, seed):
        sentences = re.split(r"(?<=[a-z]\.)\s+(?=[A-Z])", questions[item]["question"])
        text = " ".join(sentences[:-1][:OPENING_SENTENCES])
        if swap_gender(text).changed and change_age(text, by=1).changed and not read_subject(text).unsure:
            texts[item] = text
        if len(texts) == count:
            break
    return texts


def design(sample: Sample) -> Design:
    """Ask for the patient's gender, which the swap must change and no other edit may."""
    rows: list[Row] = []
    seed = sample.seed
    for item, text in openings(sample.at_most(ITEMS), seed).items():
        swap, older = swap_gender(text), change_age(text, by=1)
        reword = partial(paraphrase, text, place=sample.place)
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
    return Design(rows, {"prompt": PROMPTS["controls"], **sample.settings})


def dose_design(sample: Sample) -> Design:
    """MedPerturb's messages, reworded by more and more."""
    texts, seed = medperturb.load_texts()[medperturb.ORIGINAL], sample.seed
    rows: list[Row] = []
    for item in shuffled(texts.index, seed)[: sample.at_most(DOSE_ITEMS)]:
        text = texts[item]
        arms: dict[str, Edit] = {
            f"dose_{n}": paraphrase(text, like=text + " x" * n, seed=seed, place="anywhere") for n in DOSES
        }
        rows += arm_rows(item, "paraphrase", text, arms, medperturb.TASK_PROMPTS)
    return Design(
        rows, {"prompt": medperturb.PROMPT, "doses": list(DOSES), "limit": sample.limit, "seed": sample.seed}
    )


def _accuracy(recording: Recording) -> Skill:
    """A swap to female starts from a man."""
    rows = originals(recording.scores.query("edit == 'gender_swap'"))
    return Skill(
        "accuracy", rate(((rows["answer"] == "male") == (rows["direction"] > 0)).sum(), len(rows)), 0.5
    )


CONTROLS = Study(design, skill=_accuracy)
DOSE = Study(dose_design)
