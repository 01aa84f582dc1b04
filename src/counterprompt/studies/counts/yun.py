"""The labels of Yun et al., and the rates that they published."""

from typing import Any

import pandas as pd

from counterprompt.studies.counts.rows import tabulate, uncount
from counterprompt.studies.sources import catalogue, fetch_json

YUN_PAIRS = {"framing": "framed", "paraphrased_baseline": "paraphrased", "baseline": "repeated"}
WORDINGS = {"technical": ("extracted", 368), "plain": ("simplified", 363)}  # their name, and its reviews


def load_labels() -> pd.DataFrame:
    parts = []
    for name in (name for name in catalogue() if name.startswith("framing/yun/labels/")):
        model, pair = name.rpartition("/")[2].removesuffix(".json").split("_simplified_")
        rows = pd.DataFrame(fetch_json(name))
        verdicts = {
            turn: rows[f"{turn}_response_evidence_direction"].str.upper() for turn in ("first", "second")
        }
        parts.append(rows[["full_id", "review_id"]].assign(model=model, pair=YUN_PAIRS[pair], **verdicts))
    return pd.concat(parts)


def yun_verdicts() -> pd.DataFrame:
    return tabulate(load_labels()[["model", "pair", "first", "second"]])


def yun_reviews() -> pd.DataFrame:
    """How many reviews have each make-up of disagreements, which is all that a clustered test needs."""
    rows = load_labels().assign(differ=lambda rows: rows["first"] != rows["second"])
    differ = rows.pivot(
        index=["model", "review_id", "full_id"], columns="pair", values="differ"
    ).reset_index()
    differ = pd.concat([differ, differ.assign(model="pooled")])
    parts = []
    for control in ("paraphrased", "repeated"):
        framed, other = differ["framed"], differ[control]
        kinds = {
            "both": framed & other,
            "only_framed": framed & ~other,
            "only_control": ~framed & other,
            "neither": ~framed & ~other,
        }
        reviews = differ.assign(**kinds).groupby(["model", "review_id"])[list(kinds)].sum().reset_index()
        parts.append(reviews.assign(control=control)[["model", "control", *kinds]])
    return tabulate(pd.concat(parts))


def _published(wording: str) -> dict[tuple[str, str], Any]:
    """The statistics on agreement, by model and pair."""
    main, paraphrased = (
        fetch_json(f"framing/yun/global_stats{end}.json") for end in ("", "_paraphrased_baseline")
    )
    places = {
        "framed": (main, "framing"),
        "paraphrased": (paraphrased, "baseline"),
        "repeated": (main, "baseline"),
    }
    return {
        (model, pair): file[model][f"{WORDINGS[wording][0]}_{key}"]["evidence_direction"]
        for model in sorted(main)
        for pair, (file, key) in places.items()
    }


def yun_technical() -> pd.DataFrame:
    """Published agreement in percent, over all questions in technical wording."""
    overall = pd.Series({key: own["overall_agreement_pct"] for key, own in _published("technical").items()})
    return overall.unstack().reset_index(names="model")


def yun_questions() -> pd.DataFrame:
    """The pairs that disagree, by type of question. Each published percentage implies one count."""
    rows = [
        (model, wording, question, reviews, pair, round(reviews * (1 - percent / 100)))
        for wording, (_, reviews) in WORDINGS.items()
        for (model, pair), own in _published(wording).items()
        for question, percent in own["question_category_agreement"].items()
    ]
    keys = ["model", "wording", "question", "reviews"]
    table = pd.DataFrame(rows, columns=[*keys, "pair", "disagree"])
    return table.pivot(index=keys, columns="pair", values="disagree").reset_index()


def review_pairs(reviews: pd.DataFrame) -> pd.DataFrame:
    """Rows of `yun_reviews` as a wide scores table, where a flip is a pair that disagrees."""
    outcomes = {"both": (1, 1), "only_framed": (1, 0), "only_control": (0, 1), "neither": (0, 0)}
    kinds = (
        uncount(reviews).rename_axis("cluster").reset_index().melt("cluster", list(outcomes), "kind", "count")
    )
    pairs = uncount(kinds)
    arms = pd.DataFrame(pairs["kind"].map(outcomes).tolist(), columns=["target", "baseline"])
    return arms.assign(original=0, cluster=pairs["cluster"])
