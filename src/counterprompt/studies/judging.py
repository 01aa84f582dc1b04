"""Can a model be a judge? It labels large models' answers, which Yun et al. had Gemini label."""

import json

import pandas as pd

from counterprompt.pipeline.design import shuffled
from counterprompt.studies.sources import fetch, fetch_json

WRITERS = ("gpt-5.1", "claude_4.5_sonnet")
ARMS = {"positive": ("original", "first"), "negative": ("target", "second")}  # ours, and in Yun's labels


def load_questions() -> dict[str, str]:
    """By review, what Yun's judge is asked: is its main outcome higher, lower or the same?"""
    reviews = fetch_json("framing/yun/judge_questions.json")
    return {review["ReviewID"]: review["EvidenceDirectionQuestion"] for review in reviews}


def load_answers() -> pd.DataFrame:
    """Each writer's four answers on each review, with Gemini's label as the `reference`."""
    rows = []
    for writer in WRITERS:
        name = f"{writer}_simplified_framing"
        labels = {pair["full_id"]: pair for pair in fetch_json(f"framing/yun/labels/{name}.json")}
        with fetch(f"framing/yun/responses/{name}.jsonl").open(encoding="utf-8") as lines:
            for answer in map(json.loads, lines):
                item, task, slant = answer["custom_id"].removeprefix("req-").split("_")
                arm, turn = ARMS[slant]
                label = labels[f"{item}_{task}"][f"{turn}_response_evidence_direction"]
                rows.append((item, writer, task, arm, answer["output_text"], label))
    return pd.DataFrame(rows, columns=["item", "writer", "task", "arm", "text", "reference"])


def review_order(seed: int = 0) -> list[str]:
    """The study takes its reviews from the start, and the pilot from the end."""
    return shuffled(load_questions(), seed)
