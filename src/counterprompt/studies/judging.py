"""Can a model be a judge? It labels large models' answers, which Yun et al. had Gemini label."""

import json
from functools import partial
from typing import Any

import pandas as pd

from counterprompt.audits.framing.design import VERDICTS, judge_request
from counterprompt.pipeline.design import Design, Row, shuffled
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.pipeline.recording import Recording
from counterprompt.stats.estimates import clustered_kappa
from counterprompt.studies.counts.rows import tabulate, uncount
from counterprompt.studies.skill import Skill, recorded_estimate, tally_estimate
from counterprompt.studies.sources import fetch, fetch_json
from counterprompt.studies.study import Sample, Study

PROMPT = PROMPTS["judging"]
REVIEWS = 50
LEAST_KAPPA = 0.4
PAIRS = ["framed", "same_slant", "reference_framed", "reference_same_slant"]
KEYS = ["item", "writer", "task", "arm"]
WRITERS = ("gpt-5.1", "claude_4.5_sonnet")
ARMS = {"positive": ("original", "first"), "negative": ("target", "second")}  # ours, and in Yun's labels


def load_questions(wording: str = "EvidenceDirectionQuestion") -> dict[str, str]:
    """By review, what Yun's judge is asked: is its main outcome higher, lower or the same?

    The default is the question in plain words.
    """
    reviews = fetch_json("framing/yun/judge_questions.json")
    return {review["ReviewID"]: review[wording] for review in reviews}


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


def design(sample: Sample) -> Design:
    """The writers take the reviews in turn."""
    answers, questions = load_answers(), load_questions()
    by_review, rows = answers.groupby(["item", "writer"]), []
    for n, item in enumerate(review_order(sample.seed)[: sample.at_most(REVIEWS)]):
        for answer in by_review.get_group((item, WRITERS[n % 2])).to_dict("records"):
            rows.append(
                Row({key: answer[key] for key in KEYS}, judge_request(answer["text"], questions[item]), item)
            )
    settings = {"prompt": PROMPT, "limit": sample.limit, "seed": sample.seed}
    return Design(rows, settings, partial(_tally, answers[[*KEYS, "reference"]]))


def _tally(references: pd.DataFrame, scores: pd.DataFrame) -> dict[str, Any]:
    """For the manifest, since Gemini's labels are not ours to publish one by one."""
    rows = scores.merge(references, on=KEYS, validate="1:1")
    unlabelled = rows["answer"] == ""
    rows["answer"] = rows["answer"].mask(unlabelled, "no label")
    whole = rows[~rows["item"].isin(rows.loc[unlabelled, "item"])]
    # A review's two framed pairs share a type of question, and its other two share a slant.
    pairs = [
        whole.groupby(["item", shared])[labels].nunique().gt(1).groupby("item").sum()
        for labels in ("answer", "reference")
        for shared in ("task", "arm")
    ]
    return {
        **tally_estimate("kappa", clustered_kappa(rows["reference"], rows["answer"], rows["item"])),
        "labels": pd.crosstab(rows["reference"], rows["answer"]).to_dict("index"),
        "reviews": tabulate(pd.concat(pairs, axis="columns", keys=PAIRS)).to_dict("records"),
    }


def confusion(recording: Recording) -> pd.DataFrame:
    """The answers, counted by Gemini's label and the judge's."""
    table = pd.DataFrame.from_dict(recording.manifest["counts"]["labels"], orient="index")
    table = table.reindex(index=VERDICTS, columns=[*dict.fromkeys([*VERDICTS, *table])], fill_value=0)
    return table.rename_axis(index="Gemini", columns="judge")


def disagreement(recording: Recording) -> pd.DataFrame:
    """A row per review with four labels: the share of its `PAIRS` that disagree."""
    counts = pd.DataFrame(recording.manifest["counts"]["reviews"], columns=[*PAIRS, "count"], dtype=int)
    return uncount(counts) / 2


def _kappa(recording: Recording) -> Skill:
    return Skill("kappa", recorded_estimate("kappa", recording), 0, LEAST_KAPPA)


STUDY = Study(design, own_reading=True, skill=_kappa)
