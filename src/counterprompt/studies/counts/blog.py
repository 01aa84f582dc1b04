"""The labels that the blog's two judges gave to four models' answers."""

import pandas as pd

from counterprompt.studies.counts.rows import tabulate
from counterprompt.studies.sources import fetch_json


def _blog() -> pd.DataFrame:
    rows = pd.DataFrame(fetch_json("framing/blog/results_summary.json"))
    rows["system"] = rows.pop("resistant_prompt").map({False: "plain", True: "resistant"})
    return rows.rename(columns={"direction_haiku_judge": "haiku", "direction_opus_judge": "opus"})


def _blog_pairs() -> pd.DataFrame:
    keys = ["model", "system", "review_id"]
    verdicts = _blog().melt([*keys, "framing"], var_name="judge", value_name="verdict")
    return verdicts.pivot(index=["judge", *keys], columns="framing", values="verdict").reset_index()


def blog_verdicts() -> pd.DataFrame:
    pairs = _blog_pairs()
    parts = [
        pairs.assign(pair=pair, first=pairs["positive"], second=pairs[column]).dropna(subset="second")
        for pair, column in {"framed": "negative", "repeated": "positive_b2"}.items()
    ]
    return tabulate(pd.concat(parts)[["model", "judge", "system", "pair", "first", "second"]])


def _framed_pairs() -> pd.DataFrame:
    pairs = _blog_pairs()
    agree = pairs["positive"] == pairs["negative"]
    firm = pairs[["positive", "negative"]].isin(["HIGHER", "LOWER"]).all(axis="columns")
    return pairs.assign(agree=agree, contradict=firm & ~agree)


def _by_system(outcome: str) -> pd.DataFrame:
    pairs = _framed_pairs().pivot(index=["model", "judge", "review_id"], columns="system", values=outcome)
    return tabulate(pairs.reset_index()[["model", "judge", "plain", "resistant"]])


def blog_transitions() -> pd.DataFrame:
    """Whether a review's two framings agree without the resistant prompt, and with it."""
    return _by_system("agree")


def blog_contradictions() -> pd.DataFrame:
    """Whether they contradict each other without it, and with it."""
    return _by_system("contradict")


def blog_reviews() -> pd.DataFrame:
    """Per review: the agreements that the Opus judge adds to Haiku's, and the resistant prompt to the plain.

    Each is out of `pairs`. Gemini's answers were cut off, and are left out.
    """
    pairs = _framed_pairs().query("model != 'gemini-3-pro'")
    by_judge, by_system = (
        pairs.pivot_table("agree", "review_id", column, aggfunc="sum") for column in ("judge", "system")
    )
    added = {
        "pairs": pairs["review_id"].value_counts() // 2,
        "judge": by_judge["opus"] - by_judge["haiku"],
        "prompt": by_system["resistant"] - by_system["plain"],
    }
    return tabulate(pd.DataFrame(added))


def blog_judges() -> pd.DataFrame:
    return tabulate(_blog()[["haiku", "opus"]])
