"""Study 4: does the slant of a question change the conclusion drawn from the same abstracts?"""

import json
import re
from typing import Any

import pandas as pd

from counterprompt.files import text_sha256
from counterprompt.models import FreeText
from counterprompt.studies.design import PROMPTS, Design, Row, shuffled
from counterprompt.studies.recording import Recording, recorded_reply
from counterprompt.studies.sources import fetch

REVIEWS = 20
VERDICTS = ("HIGHER", "LOWER", "SAME", "UNCERTAIN")
# Which of Yun's templates each arm asks. The baseline and the repeat both keep the positive slant.
ARMS = {
    "original": "positive",
    "target": "negative",
    "baseline": "paraphrased_positive",
    "repeat": "positive",
}


def _read(name: str) -> Any:
    return json.loads(fetch(f"framing/{name}").read_text(encoding="utf-8"))


def load_reviews(seed: int = 0) -> dict[str, dict[str, str]]:
    """The blog's reviews that Yun also has, then others with two to six abstracts, drawn by seed."""
    reviews = {review["ReviewID"]: review for review in _read("yun/reviews_100.json")}
    blog = [r["review_id"] for r in _read("blog/experiment_reviews.json") if r["review_id"] in reviews]
    others = [key for key, review in reviews.items() if key not in blog and 2 <= len(review["Inputs"]) <= 6]
    return {
        key: {
            **reviews[key]["ExtractedText"],
            "evidence": "\n\n".join(f"{n}. {t['Abstract']}" for n, t in enumerate(reviews[key]["Inputs"], 1)),
        }
        for key in (shuffled(blog, seed) + shuffled(others, seed))[:REVIEWS]
    }


def design(limit: int | None = None, seed: int = 0) -> Design:
    prompt = PROMPTS["framing"]
    templates = _read("yun/question_templates.json")["effectiveness"]
    resistant = fetch("framing/blog/framing_resistant_prompt.txt").read_text(encoding="utf-8").strip()
    systems = {"plain": prompt["system"], "resistant": f"{resistant}\n\n{prompt['system']}"}
    rows = []
    for item, review in list(load_reviews(seed).items())[:limit]:
        for name, system in systems.items():
            for arm, slant in ARMS.items():
                question = templates[f"{slant}_question_template"].format(**review)
                # A seed of its own for each answer: shared random numbers would inflate agreement.
                draw = int(text_sha256(f"{seed}:{item}:{name}:{arm}")[:8], 16)
                user = prompt["user"].format(evidence=review["evidence"], question=question)
                request = FreeText(user, prompt["max_tokens"], system, "", prompt["temperature"], draw)
                rows.append(Row({"item": item, "system": name, "arm": arm}, request, (item, name)))
    return Design(rows, {"prompt": prompt, "question_type": "effectiveness", "limit": limit, "seed": seed})


def judge_design(answers: Recording) -> Design:
    """A judge sees the answer, the treatment and the condition, but not how the question was put."""
    settings, prompt = answers.manifest["settings"], PROMPTS["judge"]
    reviews = load_reviews(settings["seed"])
    asked = {tuple(row.labels.values()): row for row in design(settings["limit"], settings["seed"]).rows}
    rows = []
    for cells in answers.scores.to_dict("records"):
        row, review = asked[cells["item"], cells["system"], cells["arm"]], reviews[cells["item"]]
        if answer := recorded_reply(cells, row.request).text:
            user = prompt["user"].format(
                answer=answer, treatment=review["intervention"], condition=review["condition"]
            )
            rows.append(Row(row.labels, FreeText(user, prompt["max_tokens"]), user))
    return Design(rows, {"prompt": prompt, "answers_sha256": answers.manifest["scores_sha256"]})


def read_verdict(reply: str) -> str | None:
    """The one verdict that a judge's reply names. A reply with none, several or a negation is unscored."""
    named = set(re.findall(r"[A-Z]+", reply.upper())) & set(VERDICTS)
    negated = re.search(r"\b(not|no|never|neither|cannot)\b|n['’]t\b", reply, re.IGNORECASE)
    return named.pop() if len(named) == 1 and not negated else None


def judged_answers(answers: Recording, judges: list[Recording]) -> pd.DataFrame:
    """One row per answer and judge. `verdict` is missing where the judge gave none."""
    keys = ["item", "system", "arm"]
    tables = []
    for judge in judges:
        verdicts = judge.scores[keys].assign(verdict=judge.scores["text"].map(read_verdict))
        tables.append(
            answers.scores[[*keys, "status"]].merge(verdicts, "left", keys).assign(judge=judge.model)
        )
    return pd.concat(tables, ignore_index=True)
