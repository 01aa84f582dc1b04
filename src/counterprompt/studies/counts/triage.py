"""What the published MedPerturb file holds: four large models' answers, and the edited texts."""

import pandas as pd

from counterprompt.edits import check_baseline, edit_size
from counterprompt.edits.edit import ABSENT, DISQUALIFYING
from counterprompt.studies import medperturb
from counterprompt.studies.counts.rows import tabulate

RECORDED_MODELS = ("GPT4", "LLAMA3", "LLAMA3-70", "PALMYRA-MED")


def medperturb_answers() -> pd.DataFrame:
    """Only the two Llama models have answers to the paraphrases."""
    rows, parts = medperturb.load_rows(), []
    for model in RECORDED_MODELS:
        for task in medperturb.TASKS:
            said = rows.assign(said=rows[f"{model}_{task}"].map({0: "No", 1: "Yes"}))
            answers = said.pivot(index="item", columns="dataset_id", values="said")
            for edit, ids in medperturb.EDITS.items():
                arms = answers[[medperturb.ORIGINAL, *ids]].set_axis(
                    ["original", "target", "baseline"], axis=1
                )
                parts.append(arms.assign(model=model, task=task, edit=edit)[["model", "task", "edit", *arms]])
    return tabulate(pd.concat(parts))


def medperturb_texts() -> pd.DataFrame:
    """Per edit and arm: the originals' words, the total edit distance, and the texts with each flag."""
    unchecked = {*ABSENT, "misplaced"}  # `check_baseline` never raises these
    flags = [flag for flag in (*DISQUALIFYING, "layout_changed") if flag not in unchecked]
    rows = []
    for _, texts in medperturb.load_texts().iterrows():
        original = texts[medperturb.ORIGINAL]
        words = edit_size("", original)
        for edit in medperturb.EDITS:
            arms = medperturb.published_arms(texts, edit)
            for arm, edited in arms.items():
                # A target gets a baseline's checks too, or its zeros would pass for findings.
                raised = check_baseline(original, edited.text, like=arms["target"].text)
                found = {flag: int(flag in raised) for flag in flags}
                broken = int(bool(edited.flags & {"not_a_rewording", "cut_short"}))
                rows.append(
                    {
                        "edit": edit,
                        "arm": arm,
                        "texts": 1,
                        "words": words,
                        "size": edited.size,
                        "broken": broken,
                        **found,
                    }
                )
    return pd.DataFrame(rows).groupby(["edit", "arm"], sort=False).sum().reset_index()
