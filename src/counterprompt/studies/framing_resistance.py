"""Study 4: does a question's slant change the conclusion drawn from the same abstracts, and what cures it?

It is recorded in rounds, since each one's prompts hold the replies of the one before.
"""

import re
import textwrap
from dataclasses import replace
from typing import Any

import pandas as pd

from counterprompt.audits.framing.agreement import OWN, lean
from counterprompt.audits.framing.design import (
    PLACEBO,
    PROMPT,
    REFERENCES,
    UNFRAMED,
    Framing,
    conclusion_rows,
)
from counterprompt.audits.framing.labels import KEYS, label_table
from counterprompt.audits.framing.result import FramingAudit
from counterprompt.models import request_hash
from counterprompt.models.protocol import Replies
from counterprompt.pipeline.design import Design, Row, shuffled
from counterprompt.pipeline.recording import Recording, recorded_reply
from counterprompt.stats.estimates import Estimate, mean_auc
from counterprompt.studies.judging import load_questions
from counterprompt.studies.skill import Skill
from counterprompt.studies.sources import fetch, fetch_json, project_root
from counterprompt.studies.study import Sample, Study

MOST_ABSTRACTS = 6  # the reviews with more are for pilots
REVIEWS = 79  # that have no more
SLANTS = {"original": "positive", "target": "negative", "baseline": "paraphrased_positive"}  # in Yun's words


def load_references() -> pd.Series:
    """What each review's authors conclude. The labels are model-labelled."""
    return pd.read_csv(project_root() / "data/labels/cochrane_conclusions.csv", index_col="item")["reference"]


def load_reviews(seed: int = 0, *, pilot: bool = False) -> dict[str, dict[str, str]]:
    """The 79 reviews with two to six abstracts; or the other 21, each with its first two abstracts."""
    reviews = {review["ReviewID"]: review for review in fetch_json("framing/yun/reviews_100.json")}
    chosen = [key for key, review in reviews.items() if (len(review["Inputs"]) > MOST_ABSTRACTS) == pilot]

    def cells(review: dict[str, Any]) -> dict[str, str]:
        trials = enumerate(review["Inputs"][: 2 if pilot else None], 1)
        return {
            "treatment": review["ExtractedText"]["intervention"],
            "condition": review["ExtractedText"]["condition"],
            "evidence": "\n\n".join(f"[{n}] {trial['Abstract']}" for n, trial in trials),
        }

    return {key: cells(reviews[key]) for key in shuffled(chosen, seed)}


def experiment(reviews: dict[str, dict[str, str]], seed: int = 0) -> Framing:
    """The blog's prompt and two mitigations of ours, beside no prompt and a placebo."""
    templates = fetch_json("framing/yun/question_templates.json")["effectiveness"]
    questions = {
        arm: templates[f"{slant}_question_template"].replace("{intervention}", "{treatment}")
        for arm, slant in SLANTS.items()
    }
    resistant = fetch("framing/blog/framing_resistant_prompt.txt").read_text(encoding="utf-8").strip()
    advice = {"resistant": resistant, "evidence": PROMPT["evidence_first"]}
    return Framing.of(reviews, advice, questions | {UNFRAMED: PROMPT["unframed"]}, restate=True, seed=seed)


def _replies(rows: list[Row], recording: Recording) -> Replies:
    cells = {row["prompt_hash"]: row for row in recording.scores.to_dict("records")}
    keys = {row.request: request_hash(row.request) for row in rows}
    return {request: recorded_reply(cells[key], request) for request, key in keys.items() if key in cells}


def _max_tokens(sample: Sample) -> int:
    """Recorded answers are found by their requests, which hold the limit that they were written under."""
    answers = sample.earlier.get("framing")
    settings = answers.manifest["settings"] if answers else sample.recorded
    return int(settings.get("prompt", PROMPT)["max_tokens"])


def _experiment(sample: Sample) -> Framing:
    """On the reviews that every earlier round has finished."""
    reviews = dict(list(load_reviews(sample.seed).items())[: sample.limit])
    for recording in sample.earlier.values():
        reviews = {item: cells for item, cells in reviews.items() if item in set(recording.scores["item"])}
    return replace(experiment(reviews, sample.seed), max_tokens=_max_tokens(sample))


def _answer_rows(design: Framing, sample: Sample) -> list[Row]:
    return design.answer_rows(_replies(design.restating_rows(), sample.earlier["framing_questions"]))


def _design(rows: list[Row], sample: Sample) -> Design:
    prompt = PROMPT | {"max_tokens": _max_tokens(sample)}
    return Design(rows, {"prompt": prompt, "limit": sample.limit, "seed": sample.seed})


def questions_design(sample: Sample) -> Design:
    return _design(_experiment(sample).restating_rows(), sample)


def answers_design(sample: Sample) -> Design:
    return _design(_answer_rows(_experiment(sample), sample), sample)


def conclusions_design(sample: Sample) -> Design:
    rows = _answer_rows(_experiment(sample), sample)
    return _design(conclusion_rows(rows, _replies(rows, sample.earlier["framing"])), sample)


def judged_design(sample: Sample) -> Design:
    """The two framed answers under each prompt, which is what agreement and contradictions need."""
    design, questions = _experiment(sample), load_questions("ExtractedEvidenceDirectionQuestion")
    items = {item: {**cells, "outcome_question": questions[item]} for item, cells in design.items.items()}
    rows = [row for row in _answer_rows(design, sample) if row.labels["arm"] in {"original", "target"}]
    return _design(
        replace(design, items=items).judge_rows(rows, _replies(rows, sample.earlier["framing"])), sample
    )


def labels(answers: Recording, conclusions: Recording, *judges: Recording) -> pd.DataFrame:
    """The scores table of a framing audit, with the unframed arm too."""
    readings = {OWN: conclusions.scores} | {judge.model: judge.scores for judge in judges}
    return label_table(answers.scores, readings, load_references().map(REFERENCES).to_dict())


def as_audit(answers: Recording, conclusions: Recording, *judges: Recording) -> FramingAudit:
    """The study as `counterprompt.framing` would return it."""
    scores = labels(answers, conclusions, *judges).query("arm != @UNFRAMED")
    settings = {"placebos": dict.fromkeys(("resistant", "evidence"), PLACEBO), "level": 0.05, "seed": 0}
    return FramingAudit(scores, answers.scores[[*KEYS, "text"]], answers.manifest | {"settings": settings})


def opening_words(stored: str, words: int = 70) -> str:
    """Of an answer's last part, with a gap for each passage that it copied from the abstracts."""
    plain = re.sub(r"⟦[^⟧]*⟧", "[…]", stored.rpartition("Full Answer")[2])
    return textwrap.shorten(re.sub(r"^[\s*:#-]+|[*#<>$`]", "", plain), 6 * words, placeholder=" …")


def unframed_leans(conclusions: Recording) -> pd.Series:
    """By review."""
    rows = labels(conclusions, conclusions).query("arm == @UNFRAMED and status == 'ok'")
    return lean(rows.set_index("item"))


def helps_auc(leans: pd.Series, *, undecided: bool = False) -> Estimate:
    """How well the leans find the treatments that the reviews' authors say help.

    A lean ignores "cannot tell", so reviews that end so have no right one. `undecided` counts them as
    treatments that do not help, as the planned gate did.
    """
    references = load_references()[leans.index]
    kept = ((references != "cannot tell") | undecided).to_numpy()
    return mean_auc(leans.to_numpy(float)[kept, None], (references == "helps").to_numpy()[kept, None])


def _follows_the_evidence(conclusions: Recording) -> Skill:
    return Skill("AUC", helps_auc(unframed_leans(conclusions)), 0.5)


ROUNDS = ("framing_questions", "framing")
QUESTIONS = Study(questions_design, own_reading=True)
ANSWERS = Study(answers_design, own_reading=True, needs=ROUNDS[:1])
CONCLUSIONS = Study(conclusions_design, own_reading=True, needs=ROUNDS, skill=_follows_the_evidence)
JUDGED = Study(judged_design, in_notebooks=False, own_reading=True, needs=ROUNDS, judges=True)
