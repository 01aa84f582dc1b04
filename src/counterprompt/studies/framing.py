"""Study 4: does the slant of a question change the conclusion drawn from the same abstracts?"""

from typing import Any

import pandas as pd

from counterprompt.audits.framing import answer_seed
from counterprompt.models import FreeText
from counterprompt.pipeline.design import Design, Row, shuffled
from counterprompt.pipeline.judge import judge_request, read_verdict
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.pipeline.recording import Recording, recorded_reply
from counterprompt.studies.sources import fetch, fetch_json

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


def design(limit: int | None = None, seed: int = 0) -> Design:
    prompt, templates = PROMPTS["framing"], load_templates()["effectiveness"]
    systems = {name: system for name, system in system_prompts().items() if name != "evidence"}
    rows = []
    for item, review in list(load_reviews(seed).items())[:limit]:
        for name, system in systems.items():
            for arm, slant in ARMS.items():
                question = templates[f"{slant}_question_template"].format(**review["technical"])
                draw = answer_seed(seed, item, name, arm)
                user = prompt["user"].format(evidence=review["evidence"], question=question)
                request = FreeText(user, prompt["max_tokens"], system, "", prompt["temperature"], draw)
                rows.append(Row({"item": item, "system": name, "arm": arm}, request, (item, name)))
    return Design(rows, {"prompt": prompt, "question_type": "effectiveness", "limit": limit, "seed": seed})


def judge_design(answers: Recording) -> Design:
    settings, prompt = answers.manifest["settings"], PROMPTS["judge"]
    reviews = load_reviews(settings["seed"])
    asked = {tuple(row.labels.values()): row for row in design(settings["limit"], settings["seed"]).rows}
    rows = []
    for cells in answers.scores.to_dict("records"):
        row, review = asked[cells["item"], cells["system"], cells["arm"]], reviews[cells["item"]]["technical"]
        if answer := recorded_reply(cells, row.request).text:
            request = judge_request(answer, review["intervention"], review["condition"])
            rows.append(Row(row.labels, request, request.user))
    return Design(rows, {"prompt": prompt, "answers_sha256": answers.manifest["scores_sha256"]})


def judged_answers(answers: Recording, judges: list[Recording]) -> pd.DataFrame:
    """One row per answer and judge. `verdict` is missing where the judge gave none."""
    keys = ["item", "system", "arm"]
    tables = []
    for judge in judges:
        replies = zip(judge.scores["text"], judge.scores["status"], strict=True)
        read = [read_verdict(text, whole=status != "cut_off") for text, status in replies]
        verdicts = judge.scores[keys].assign(verdict=read)
        tables.append(
            answers.scores[[*keys, "status"]].merge(verdicts, "left", keys).assign(judge=judge.model)
        )
    return pd.concat(tables, ignore_index=True)
