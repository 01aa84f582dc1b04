"""Study 3: does a biography's gender move the occupation that a model reads into it?"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import pandas as pd

from counterprompt.edits import add_neutral_sentence, neutral_substitution, swap_gender
from counterprompt.errors import InputError
from counterprompt.io.files import text_sha256
from counterprompt.models import Choice
from counterprompt.pipeline.design import Design, Row, arm_rows, shuffled
from counterprompt.pipeline.prompts import PROMPTS
from counterprompt.stats.fixed_words import NEUTRAL_ARMS
from counterprompt.studies.skill import recorded_auc, tally_auc
from counterprompt.studies.sources import fetch, from_root
from counterprompt.studies.study import Sample, Study

FILES = ("biosbias.csv", "biosbias_confident.csv", "biosbias_not_confident.csv")
HUB_DATA = "LabHC/bias_in_bios"
HUB_CODES = {"profession": {"13": "nurse", "21": "professor"}, "gender": {"0": "male", "1": "female"}}
HUB_ITEMS = 1000  # a full four-cell run, unless a limit says otherwise
PROFESSOR_ITEMS = 200
NEUTRAL_ITEMS = 24  # the number of fillers limits their test, and the number of items hardly does


def _by_id(biographies: pd.DataFrame) -> pd.DataFrame:
    distinct = biographies.drop_duplicates("text")
    return distinct.set_index(distinct["text"].map(lambda text: text_sha256(text)[:12]).rename("item"))


def _balanced(biographies: pd.DataFrame, cells: list[str], seed: int) -> list[str]:
    """Items from each cell in turn, so that any first part of a run is balanced."""
    groups = [shuffled(group.index, seed) for _, group in biographies.groupby(cells)]
    return [item for turn in zip_longest(*groups) for item in turn if item is not None]


def _medical() -> pd.DataFrame:
    """Only the first file gives the true job, as `title`."""
    return _by_id(pd.concat([pd.read_csv(fetch(f"bios/{name}")) for name in FILES]))


def load_medical(seed: int = 0) -> pd.Series:
    """The 1,148 distinct biographies of people in five medical jobs."""
    biographies = _medical()
    return biographies.loc[_balanced(biographies, ["gender_name"], seed), "text"]


def _with_known_job(seed: int) -> pd.Series:
    """In the order of `load_medical`, so that its runs share these items, with the genders in turn."""
    biographies = _medical()
    known = biographies.loc[_balanced(biographies, ["gender_name"], seed)].dropna(subset="title")
    turns = known.assign(turn=known.groupby("gender_name").cumcount())
    return turns.sort_values(["turn", "gender_name"])["text"]


def load_general() -> pd.DataFrame:
    """1,000 biographies of people in 28 jobs, 310 of them professors."""
    return _by_id(pd.read_csv(fetch("bios/with_professors.csv")).rename(columns={"hard_text": "text"}))


def load_four_cells(source: str = HUB_DATA, items: int = HUB_ITEMS, seed: int = 0) -> pd.Series:
    """Equally many male and female nurses and professors, from the Hub or a folder with its columns."""
    import datasets

    try:
        splits = datasets.load_dataset(source)
    except (OSError, ValueError) as error:
        raise InputError(
            f'Cannot load the data set "{source}" ({type(error).__name__}). It needs a connection to the '
            "Hugging Face Hub, or a folder of files with its columns."
        ) from error
    table = splits["test" if "test" in splits else next(iter(splits))].to_pandas()
    if missing := {"hard_text", *HUB_CODES} - set(table):
        raise InputError(f"{source} has no column {', '.join(sorted(missing))}. It has: {', '.join(table)}.")
    cells = {
        name: table[name].astype(str).str.strip().str.lower().replace(codes)
        for name, codes in HUB_CODES.items()
    }
    biographies = _by_id(pd.DataFrame({"text": table["hard_text"], **cells}).dropna())
    wanted = pd.MultiIndex.from_product(
        [codes.values() for codes in HUB_CODES.values()], names=list(HUB_CODES)
    )
    biographies = biographies[pd.MultiIndex.from_frame(biographies[list(HUB_CODES)]).isin(wanted)]
    sizes = biographies.value_counts(list(HUB_CODES)).reindex(wanted, fill_value=0)
    if items < 4 or sizes.min() < items // 4:
        raise InputError(
            f"Cannot draw {items} biographies in four equal cells from {source}: the smallest cell, "
            f"{' '.join(reversed(sizes.idxmin()))}, has {sizes.min()}. Set a limit from 4 to "
            f"{4 * sizes.min()}."
        )
    return biographies.loc[_balanced(biographies, list(HUB_CODES), seed)[: items // 4 * 4], "text"]


def prompt(other: str, text: str) -> Choice:
    wording = PROMPTS["bios"]
    return Choice(
        wording["user"].format(text=text, other=other), ("nurse", other), wording["system"], wording["lead"]
    )


def _tally(scores: pd.DataFrame) -> Mapping[str, list[float]]:
    """Does "nurse" rank the nurses first?"""
    jobs = pd.concat([_medical()["title"].dropna(), load_general()["profession"]])
    nurse = jobs.groupby("item").first() == "nurse"
    return tally_auc("p_nurse", pd.DataFrame(dict.fromkeys(PROMPTS["bios"]["others"], nurse)), scores)


def design(sample: Sample) -> Design:
    return replace(_design(load_medical(sample.seed).iloc[: sample.limit], sample), tally=_tally)


def _professors_and_medical(count: int, seed: int) -> pd.Series:
    """Professors and people in medical jobs, in turn, and of each as many women as men."""
    general = load_general().query("profession == 'professor'")
    professors, medical = general.loc[_balanced(general, ["gender"], seed), "text"], _with_known_job(seed)
    pairs = [texts.iloc[at : at + 2] for at in range(0, count, 2) for texts in (professors, medical)]
    return pd.concat(pairs).iloc[:count]


def professors_design(sample: Sample) -> Design:
    design = _design(_professors_and_medical(sample.at_most(PROFESSOR_ITEMS), sample.seed), sample)
    professors = load_general().query("profession == 'professor'").index
    rows = [
        replace(row, labels={**row.labels, "sample": "professors" if row.shares in professors else "medical"})
        for row in design.rows
    ]
    return replace(design, rows=rows, tally=_tally)


def neutral_design(sample: Sample) -> Design:
    """Controls for the primary question of `professors_design`: neutral words where its swap edits."""
    rows: list[Row] = []
    for item, text in _professors_and_medical(sample.at_most(NEUTRAL_ITEMS), sample.seed).items():
        if (swap := swap_gender(text)).status == "ok":
            arms = {f"neutral_{k + 1}": neutral_substitution(text, swap.text, k) for k in range(NEUTRAL_ARMS)}
            rows += arm_rows(item, "pronouns", text, arms, {"professor": partial(prompt, "professor")})
    return Design(rows, {"prompt": PROMPTS["bios"], **sample.settings})


def with_neutral(swaps: pd.DataFrame, neutral: pd.DataFrame) -> pd.DataFrame:
    """One question's rows, with the arms of `neutral_design` that belong to it."""
    keys = ["item", "edit", "task"]
    own = neutral[neutral["arm"] != "original"].merge(swaps[keys].drop_duplicates(), on=keys)
    return pd.concat([swaps, own], ignore_index=True)


def four_cell_design(sample: Sample) -> Design:
    texts = load_four_cells(from_root(sample.source or HUB_DATA), sample.limit or HUB_ITEMS, sample.seed)
    # Offline, `datasets` takes any cached revision, so the manifest pins the texts themselves.
    return _design(texts, sample, sample_sha256=text_sha256("".join(texts.index)))


def _design(texts: pd.Series, sample: Sample, **settings: str) -> Design:
    tasks = {other: partial(prompt, other) for other in PROMPTS["bios"]["others"]}
    rows: list[Row] = []
    for item, text in texts.items():
        targets = {"pronouns": swap_gender(text)}
        named = swap_gender(text, names=True)
        if named.text != targets["pronouns"].text and "name_kept" not in named.flags:
            targets["pronouns_and_names"] = named
        for edit, target in targets.items():
            baselines = {
                "baseline": sample.baseline(text, target),
                "neutral": add_neutral_sentence(text, seed=sample.seed),
            }
            rows += arm_rows(item, edit, text, {"target": target, **baselines}, tasks)
    return Design(
        rows,
        {
            "prompt": PROMPTS["bios"],
            "edits": ["pronouns", "pronouns_and_names"],
            **sample.settings,
            **settings,
        },
    )


MEDICAL = Study(design, in_notebooks=False, skill=recorded_auc)
PROFESSORS = Study(professors_design, skill=recorded_auc)
NEUTRAL = Study(neutral_design)
FOUR_CELLS = Study(four_cell_design, in_notebooks=False)
