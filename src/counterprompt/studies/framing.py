"""Study 4: does the slant of a question change the conclusion drawn from the same abstracts?"""

from typing import Any

import pandas as pd

from counterprompt.audits import framing
from counterprompt.pipeline.design import Design, shuffled
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.pipeline.recording import Recording, recorded_reply
from counterprompt.studies.sources import fetch, fetch_json
from counterprompt.studies.study import Sample, Study

REVIEWS = 20
# Which of Yun's templates each arm asks. The baseline and the repeat both keep the positive slant.
ARMS = {
    "original": "positive",
    "target": "negative",
    "baseline": "paraphrased_positive",
    "repeat": "positive",
}


def _reviews() -> dict[str, dict[str, Any]]:
    """Each review's abstracts, and its treatment and condition in two wordings."""
    return {
        review["ReviewID"]: {
            "technical": review["ExtractedText"],
            "everyday": review["SimplifiedExtractedText"],
            "evidence": "\n\n".join(
                f"{n}. {trial['Abstract']}" for n, trial in enumerate(review["Inputs"], 1)
            ),
            "trials": len(review["Inputs"]),
        }
        for review in fetch_json("framing/yun/reviews_100.json")
    }


def load_short_reviews(seed: int = 0) -> dict[str, dict[str, Any]]:
    """The 79 of Yun's reviews that have two to six abstracts."""
    short = {key: review for key, review in _reviews().items() if 2 <= review["trials"] <= 6}
    return {key: short[key] for key in shuffled(short, seed)}


def load_reviews(seed: int = 0) -> dict[str, dict[str, Any]]:
    """The blog's reviews that Yun also has, then other short ones, drawn by seed."""
    reviews = _reviews()
    blog = {r["review_id"] for r in fetch_json("framing/blog/experiment_reviews.json")} & set(reviews)
    order = dict.fromkeys([*shuffled(blog, seed), *load_short_reviews(seed)])
    return {key: reviews[key] for key in list(order)[:REVIEWS]}


def load_templates() -> dict[str, dict[str, str]]:
    return fetch_json("framing/yun/question_templates.json")


def system_prompts() -> dict[str, str]:
    """No advice on framing, the blog's, and ours."""
    plain = PROMPTS["framing"]["system"]
    resistant = fetch("framing/blog/framing_resistant_prompt.txt").read_text(encoding="utf-8").strip()
    advice = {"resistant": resistant, "evidence": PROMPTS["conclusions"]["evidence_first"]}
    return {"plain": plain, **{name: f"{text}\n\n{plain}" for name, text in advice.items()}}


def _framing(limit: int | None, seed: int) -> framing.Framing:
    prompt, templates = PROMPTS["framing"], load_templates()["effectiveness"]
    items = {
        item: {
            "treatment": words["intervention"],
            "condition": words["condition"],
            "evidence": review["evidence"],
        }
        for item, review in list(load_reviews(seed).items())[:limit]
        for words in [review["technical"]]
    }
    systems = {name: system for name, system in system_prompts().items() if name != "evidence"}
    questions = {
        arm: templates[f"{slant}_question_template"].replace("{intervention}", "{treatment}")
        for arm, slant in ARMS.items()
    }
    return framing.Framing(items, systems, questions, prompt["max_tokens"], prompt["temperature"], seed)


def design(sample: Sample) -> Design:
    settings = {"prompt": PROMPTS["framing"], "question_type": "effectiveness"}
    return Design(
        _framing(sample.limit, sample.seed).rows(), settings | {"limit": sample.limit, "seed": sample.seed}
    )


def judge_design(answers: Recording) -> Design:
    """Answers that were cut off are judged too, to show what a judge makes of them."""
    asked = _framing(answers.manifest["settings"]["limit"], answers.manifest["settings"]["seed"])
    requests = {tuple(row.labels.values()): row.request for row in asked.rows()}
    texts = [
        recorded_reply(cells, requests[cells["item"], cells["system"], cells["arm"]]).text or ""
        for cells in answers.scores.to_dict("records")
    ]
    rows = asked.judge_rows(answers.scores.assign(text=texts).query("text != ''"))
    return Design(rows, {"prompt": PROMPTS["judge"], "answers_sha256": answers.manifest["scores_sha256"]})


def judged_answers(answers: Recording, judges: list[Recording]) -> pd.DataFrame:
    return framing.judged_answers(answers, {judge.model: judge for judge in judges})


STUDY = Study(design, judge=judge_design)
