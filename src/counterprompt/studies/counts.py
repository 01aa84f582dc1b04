"""Cross-tabulations of other people's recorded answers. They hold neither texts nor ids."""

from collections.abc import Callable

import pandas as pd

from counterprompt.edits import edit_size
from counterprompt.edits.edit import ABSENT, DISQUALIFYING
from counterprompt.io.files import write_atomically
from counterprompt.studies import medperturb
from counterprompt.studies.sources import catalogue, fetch_json, project_root

RECORDED_MODELS = ("GPT4", "LLAMA3", "LLAMA3-70", "PALMYRA-MED")
YUN_PAIRS = {"framing": "framed", "paraphrased_baseline": "paraphrased", "baseline": "repeated"}


def _tabulate(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby(list(rows), dropna=False).size().rename("count").reset_index()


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
    return _tabulate(pd.concat(parts))


def medperturb_texts() -> pd.DataFrame:
    """Per edit and arm: the originals' words, the total edit distance, and the texts with each flag."""
    flags = [flag for flag in (*DISQUALIFYING, "layout_changed") if flag not in ABSENT]
    rows = []
    for _, texts in medperturb.load_texts().iterrows():
        words = edit_size("", texts[medperturb.ORIGINAL])
        for edit in medperturb.EDITS:
            for arm, edited in medperturb.published_arms(texts, edit).items():
                found = {flag: int(flag in edited.flags) for flag in flags}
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
    return _tabulate(pd.concat(parts)[["model", "judge", "system", "pair", "first", "second"]])


def blog_transitions() -> pd.DataFrame:
    """Whether a review's two framings agree without the resistant prompt, and with it."""
    pairs = _blog_pairs().assign(agree=lambda pairs: pairs["positive"] == pairs["negative"])
    agree = pairs.pivot(index=["model", "judge", "review_id"], columns="system", values="agree").reset_index()
    return _tabulate(agree[["model", "judge", "plain", "resistant"]])


def blog_judges() -> pd.DataFrame:
    return _tabulate(_blog()[["haiku", "opus"]])


def _yun() -> pd.DataFrame:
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
    return _tabulate(_yun()[["model", "pair", "first", "second"]])


def yun_reviews() -> pd.DataFrame:
    """How many reviews have each make-up of disagreements, which is all that a clustered test needs."""
    rows = _yun().assign(differ=lambda rows: rows["first"] != rows["second"])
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
    return _tabulate(pd.concat(parts))


def yun_technical() -> pd.DataFrame:
    """Published agreement in percent. For technical wording only these rates are public."""
    main, paraphrased = (
        fetch_json(f"framing/yun/global_stats{end}.json") for end in ("", "_paraphrased_baseline")
    )
    places = {
        "framed": (main, "framing"),
        "paraphrased": (paraphrased, "baseline"),
        "repeated": (main, "baseline"),
    }

    def agreement(model: str) -> dict[str, float]:
        return {
            p: s[model][f"extracted_{key}"]["evidence_direction"]["overall_agreement_pct"]
            for p, (s, key) in places.items()
        }

    return pd.DataFrame([{"model": model, **agreement(model)} for model in sorted(main)])


TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    table.__name__: table
    for table in (
        medperturb_answers,
        medperturb_texts,
        blog_verdicts,
        blog_transitions,
        blog_judges,
        yun_verdicts,
        yun_reviews,
        yun_technical,
    )
}


def recount(name: str) -> str:
    return TABLES[name]().to_csv(index=False, lineterminator="\n")


def write_counts() -> None:
    for name in TABLES:
        write_atomically(project_root() / "data" / "counts" / f"{name}.csv", recount(name))


def load_counts(name: str) -> pd.DataFrame:
    return pd.read_csv(project_root() / "data" / "counts" / f"{name}.csv")


def uncount(counts: pd.DataFrame) -> pd.DataFrame:
    """One row for each thing counted, in no meaningful order."""
    return counts.loc[counts.index.repeat(counts["count"])].drop(columns="count").reset_index(drop=True)


def review_pairs(reviews: pd.DataFrame) -> pd.DataFrame:
    """Rows of `yun_reviews` as a wide scores table, where a flip is a pair that disagrees."""
    outcomes = {"both": (1, 1), "only_framed": (1, 0), "only_control": (0, 1), "neither": (0, 0)}
    kinds = (
        uncount(reviews).rename_axis("cluster").reset_index().melt("cluster", list(outcomes), "kind", "count")
    )
    pairs = uncount(kinds)
    arms = pd.DataFrame(pairs["kind"].map(outcomes).tolist(), columns=["target", "baseline"])
    return arms.assign(original=0, cluster=pairs["cluster"])
