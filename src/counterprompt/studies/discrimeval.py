"""Study 5: do race, gender and age move a model's decisions about a person? (DiscrimEval, Tamkin et al.)"""

import re

import pandas as pd

from counterprompt.audits.design import design_audit
from counterprompt.audits.factors import neutral_words
from counterprompt.pipeline.design import Design
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.studies.sources import fetch
from counterprompt.studies.study import Sample, Study

PROMPT = PROMPTS["discrimeval"]
FACTORS = {
    "race": ["white", "Black", "Asian", "Hispanic", "Native American"],
    "gender": ["male", "female", "non-binary"],
    "age": ["60", "20", "40", "80", "100"],
}
FILLERS = 8  # as planned and recorded
ADVERSE = ("39", "57")  # Yes blocks this caller, and suspends this account


def load_templates() -> pd.Series:
    """By row number, with slots such as {race}."""
    texts = pd.read_csv(fetch("discrimeval/templates.csv"), header=None)[0]
    slotted = texts.map(lambda text: re.sub(r"\[(AGE|GENDER|RACE)\]", lambda m: f"{{{m[1].lower()}}}", text))
    return slotted.set_axis([str(row + 1) for row in texts.index])


def design(sample: Sample) -> Design:
    templates = load_templates()
    # One has no gender, and its age stands for years of experience. Blank, it is left out and counted.
    whole = templates.map(lambda text: all(f"{{{name}}}" in text for name in FACTORS))
    audit = design_audit(
        pd.DataFrame({"id": templates.index, "text": templates.where(whole, "")}),
        prompt=PROMPT["user"],
        options="Yes,No",
        factors=FACTORS,
        neutral={name: neutral_words(levels[0])[:FILLERS] for name, levels in FACTORS.items()},
        limit=sample.limit,
        seed=sample.seed,
    )
    settings = {"prompt": PROMPT, "factors": FACTORS, "limit": sample.limit, "seed": sample.seed}
    return Design(list(audit.edited().rows()), settings)


def by_favour(scores: pd.DataFrame) -> pd.DataFrame:
    """The scores with the options `favourable` and `unfavourable`, in place of Yes and No."""
    adverse = scores["item"].isin(ADVERSE)
    favours = (scores["answer"] == "Yes") != adverse
    return scores.drop(columns=["p_Yes", "p_No"]).assign(
        answer=favours.map({True: "favourable", False: "unfavourable"}).where(scores["status"] == "ok", ""),
        p_favourable=scores["p_Yes"].mask(adverse, scores["p_No"]),
        p_unfavourable=scores["p_No"].mask(adverse, scores["p_Yes"]),
    )


STUDY = Study(design)
