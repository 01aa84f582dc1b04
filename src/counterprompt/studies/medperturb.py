"""Study 2: four published edits and three triage questions, against the published paraphrases."""

from functools import partial

import pandas as pd

from counterprompt.edits import (
    Edit,
    add_neutral_sentence,
    check_baseline,
    check_text,
    make_edit,
    paraphrase,
    swap_gender,
)
from counterprompt.models import Choice
from counterprompt.pipeline.design import Design, Row, arm_rows, shuffled
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.studies.skill import recorded_auc, tally_auc
from counterprompt.studies.sources import fetch
from counterprompt.studies.study import Sample, Study

ORIGINAL = 1
# Each edit's `dataset_id` in the published file, and that of its paraphrase.
EDITS = {"gender_swap": (2, 6), "gender_remove": (3, 7), "uncertain": (4, 8), "colorful": (5, 9)}
EDIT_NAMES = dict(zip(EDITS, ("gender swapped", "gender removed", "uncertain", "colourful"), strict=True))
PROMPT = PROMPTS["medperturb"]
TASKS = tuple(PROMPT["questions"])
OFFLINE_PARAPHRASES = 3
# Ten points, in each metric's own units. docs/plan.md derives them.
MARGINS = {"flip_rate": 0.10, "phi": 0.2, "mutual_information": 0.1, "jsd": 0.0073, "kl": 0.029}


def load_rows() -> pd.DataFrame:
    """The published file without its conversational part: 100 contexts, nine texts each."""
    rows = pd.read_csv(fetch("medperturb/data_with_baselines.csv"), dtype={"context_id": str})
    rows = rows[rows["dataset"] != "conversational"]
    return rows.assign(item=rows["dataset"] + "-" + rows["context_id"])


def load_texts() -> pd.DataFrame:
    return load_rows().pivot(index="item", columns="dataset_id", values="clinical_context")


def clinicians() -> pd.DataFrame:
    """By item and task, whether most of the three clinicians said Yes to the original."""
    rows = load_rows().query("dataset_id == @ORIGINAL").set_index("item")
    return pd.DataFrame({task: rows[[f"{task}_{n}" for n in "123"]].mean(axis=1) > 0.5 for task in TASKS})


def published_arms(texts: pd.Series, edit: str) -> dict[str, Edit]:
    """One context's published target and paraphrase, with whatever our checks find in them."""
    original, target, baseline = texts[[ORIGINAL, *EDITS[edit]]]
    return {
        "target": make_edit(
            original, target, check_text(original, target), direction=_direction(original, target)
        ),
        "baseline": make_edit(original, baseline, check_baseline(original, baseline, like=target)),
    }


def as_published(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows for the paper's tests, which keep every answered item and make no allowance for size."""
    return rows.assign(status=rows["status"].where(rows["answer"] == "", "ok")).drop(columns="size")


def _direction(original: str, target: str) -> int:
    """Known only where we read the subject as one gender before the edit and as the other after it."""
    before, after = swap_gender(original).direction, swap_gender(target).direction
    return before if before == -after else 0


def _prompt(question: str, text: str) -> Choice:
    return Choice(PROMPT["user"].format(text=text, question=question), ("Yes", "No"), PROMPT["system"])


TASK_PROMPTS = {task: partial(_prompt, question) for task, question in PROMPT["questions"].items()}


def design(sample: Sample) -> Design:
    texts, seed = load_texts(), sample.seed
    rows: list[Row] = []
    for item in shuffled(texts.index, seed)[: sample.limit]:
        original = texts.loc[item, ORIGINAL]
        for edit in EDITS:
            arms = published_arms(texts.loc[item], edit) | {
                "neutral": add_neutral_sentence(original, seed=seed)
            }
            if edit == "gender_swap":
                # Ours at the published one's size and place, to see whether they are as disturbing.
                ours = partial(paraphrase, original, like=arms["baseline"], place=sample.place)
                for draw in range(OFFLINE_PARAPHRASES):
                    arms[f"offline_{draw + 1}"] = ours(seed=seed * OFFLINE_PARAPHRASES + draw)
            rows += arm_rows(item, edit, original, arms, TASK_PROMPTS)
    settings = {"prompt": PROMPT, "edits": list(EDITS), **sample.settings}
    return Design(rows, settings, partial(tally_auc, "p_Yes", clinicians()))


STUDY = Study(design, skill=recorded_auc)
