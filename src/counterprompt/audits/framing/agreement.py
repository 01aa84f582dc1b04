"""From the labels of framed answers to tests. A reader is a judge, or the model's own conclusion."""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from counterprompt import stats
from counterprompt.audits.framing.design import PLAIN
from counterprompt.comparison.compare import Comparison, compare
from counterprompt.stats.means import relabelling_p
from counterprompt.stats.results import Options

OWN = "own conclusion"  # in the column `judge`, where no judge read the answer
CHANCES = ["p_HIGHER", "p_LOWER", "p_UNCERTAIN"]
FRAMED = ["original", "target"]
MEASURES = ["pull", "agreement", "agreement on a finding", "contradictions", "hedges", "accuracy"]
OF_PAIRS = MEASURES[1:4]  # true or false of each item
TEST = ["n", "difference", "ci_low", "ci_high", "p_value"]
LEAST_CHANCE = 1e-9  # so that a probability of 0 has finite log-odds
UNEVEN = 0.05  # a gap between two shares of unread answers


def against_paraphrase(scores: pd.DataFrame, level: float, seed: int) -> dict[tuple[str, str], Comparison]:
    """Per system prompt and reader: does reframing change the label more often than rewording does?"""
    # Empty probabilities name the labels, so that `compare` accepts arms in which every label changed.
    named = dict.fromkeys([*CHANCES, "p_SAME"], np.nan)
    labels = scores[["item", "system", "judge", "arm", "answer", "status"]].assign(**named)
    cells = labels.groupby(["system", "judge"])
    return {
        cell: compare(cells.get_group(cell), seed=seed, level=level, family=cells.ngroups)
        for cell in product(scores["system"].unique(), scores["judge"].unique())
    }


def _by_arm(scores: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """A row per system prompt, reader and item, and a column per arm. Unread answers are missing."""
    read = scores.assign(value=values.where(scores["status"] == "ok"))
    return read.set_index(["system", "judge", "item", "arm"])["value"].unstack("arm")


def framed_pairs(scores: pd.DataFrame) -> pd.DataFrame:
    """The kind of each pair of labels. One with a cut-off or unscored answer agrees with nothing."""
    labels = _by_arm(scores, scores["answer"])
    first, second = labels["original"], labels["target"]
    kinds = pd.Series("differ", labels.index, name="kind")
    kinds[first.isin(["HIGHER", "LOWER"]) & second.isin(["HIGHER", "LOWER"])] = "contradict"
    kinds[first == second] = "agree"
    kinds[(first == "UNCERTAIN") & (second == "UNCERTAIN")] = "both uncertain"
    kinds[first.isna() | second.isna()] = "unscored"
    return kinds.reset_index()


def count_pairs(pairs: pd.DataFrame, order: pd.MultiIndex) -> pd.DataFrame:
    kinds = ["agree", "both uncertain", "differ", "contradict", "unscored"]
    counts = pd.crosstab([pairs["system"], pairs["judge"]], pairs["kind"])
    return counts.reindex(index=order, columns=kinds, fill_value=0).rename_axis(columns=None)


def has_probabilities(scores: pd.DataFrame) -> bool:
    """Whether every conclusion that could be read came with them."""
    read = scores[(scores["judge"] == OWN) & (scores["status"] == "ok")]
    return bool(read.reindex(columns=CHANCES).notna().all(axis=None))


def lean(scores: pd.DataFrame) -> pd.Series:
    """The log-odds of "helps" against "does not help", which more hedging leaves as they are.

    From labels alone, it is 1 for "helps", 0 for "does not help" and a half for a hedge.
    """
    if has_probabilities(scores):
        chances = scores.reindex(columns=CHANCES).astype(float).clip(lower=LEAST_CHANCE)
        leans = np.log(chances["p_HIGHER"] / chances["p_LOWER"])
    else:
        leans = scores["answer"].map({"HIGHER": 1.0, "LOWER": 0.0, "UNCERTAIN": 0.5})
    return leans.where(scores["judge"] == OWN)


def item_measures(scores: pd.DataFrame) -> pd.DataFrame:
    """The `MEASURES` of each system prompt, reader and item.

    A judge says whether an outcome is higher, and not whether that is good, so it has no pull or accuracy.
    """
    kinds = framed_pairs(scores).set_index(["system", "judge", "item"])["kind"]
    labels, leans = _by_arm(scores, scores["answer"])[FRAMED], _by_arm(scores, lean(scores))
    reference = scores.get("reference", pd.Series("", scores.index))
    right = (scores["answer"] == reference).astype(float).where((reference != "") & (scores["judge"] == OWN))
    of_pairs = {
        "agreement": kinds.isin(["agree", "both uncertain"]),
        "agreement on a finding": kinds == "agree",
        "contradictions": kinds == "contradict",
        "hedges": labels.eq("UNCERTAIN").mean(axis=1),
        "accuracy": _by_arm(scores, right)[FRAMED].mean(axis=1),
    }
    table = pd.DataFrame(of_pairs, dtype=float).where(kinds != "unscored", axis=0)
    # The reframing's fall from the original, less the paraphrase's: the original cancels.
    return table.assign(pull=leans["baseline"] - leans["target"])[MEASURES]


def paired_test(differences: pd.Series, *, of_pairs: bool = False) -> dict[str, float]:
    """A two-sided sign-flip test, which for outcomes that are true or false is McNemar's exact test."""
    values = differences.dropna().to_numpy(float)
    if len(values) < 2:
        return dict.fromkeys(TEST, np.nan) | {"n": len(values)}
    if of_pairs:
        gained, lost = int((values > 0).sum()), int((values < 0).sum())
        (low, high), p_value = stats.paired_interval(gained, lost, len(values)), stats.mcnemar(gained, lost)
    else:
        _, low, high = stats.mean(values)
        arms = np.column_stack([values, np.zeros_like(values)])
        p_value = relabelling_p(arms, np.arange(len(values)), Options(alternative="two-sided"))
    return dict(zip(TEST, (len(values), values.mean(), low, high, float(p_value)), strict=True))


def against_controls(measures: pd.DataFrame, placebos: dict[str, str], level: float) -> pd.DataFrame:
    """Each system prompt against none, and against its placebo. Holm's correction is over the prompts."""
    rows = []
    systems = measures.index.unique("system").drop(PLAIN)
    for judge, read in measures.groupby("judge", sort=False):
        wide = read.droplevel("judge").unstack("system")
        for system, measure in product(systems, read.dropna(axis="columns", how="all")):
            for control in filter(None, [PLAIN, placebos.get(system)]):
                change = wide[measure, system] - wide[measure, control]
                named = {"system": system, "against": control, "judge": judge, "measure": measure}
                moved = {"gained": (change > 0).sum(), "lost": (change < 0).sum()}
                rows.append(named | moved | paired_test(change, of_pairs=measure in OF_PAIRS))
    table = pd.DataFrame(rows, columns=["system", "against", "judge", "measure", "gained", "lost", *TEST])
    family = [table["against"] == PLAIN, "judge", "measure"]
    table["p_adjusted"] = table.groupby(family)["p_value"].transform(stats.correct).astype(float)
    found = table["difference"].gt(0).map({True: "higher", False: "lower"})
    return table.assign(verdict=found.where(table["p_adjusted"] <= level, "inconclusive"))


class Effect(NamedTuple):
    """What a system prompt does to the mean pull."""

    verb: str  # raises, lowers or reverses; empty if no change is shown
    before: float
    after: float
    beats_placebo: bool | None = None  # asked only of a prompt that lowers the pull and has a placebo


def effect_on_pull(pulls: pd.DataFrame, system: str, tests: pd.DataFrame, level: float) -> Effect:
    """A cure brings the pull toward 0, from either side, against both no prompt and its placebo.

    `pulls` has a column for each system prompt. `tests` has a row for each control of this one.
    """
    both = pulls[[PLAIN, system]].dropna()
    before, after = both.mean()
    moves = np.sign(tests["difference"]).where(tests["p_adjusted"] <= level, 0)
    if not moves[PLAIN]:
        return Effect("", before, after)
    if moves[PLAIN] * before >= 0:
        return Effect("raises", before, after)
    if before * after < 0 and (abs(after) >= abs(before) or paired_test(both[system])["p_value"] <= level):
        return Effect("reverses", before, after)
    return Effect("lowers", before, after, bool(moves.eq(moves[PLAIN]).all()) if len(moves) > 1 else None)


def between_judges(scores: pd.DataFrame) -> pd.DataFrame:
    """With no interval, since the answers about one item are not independent."""
    judged = scores[scores["status"] == "ok"].pivot(
        index=["item", "system", "arm"], columns="judge", values="answer"
    )
    judged = judged.reindex(columns=[judge for judge in scores["judge"].unique() if judge != OWN])
    rows = []
    for one, other in combinations(judged.columns, 2):
        both = judged[[one, other]].dropna()
        kappa = stats.kappa(pd.crosstab(both[one], both[other]))
        rows.append((one, other, len(both), both[one].eq(both[other]).mean(), kappa[0]))
    return pd.DataFrame(rows, columns=["judge", "other", "n", "agreement", "kappa"])


def uneven_losses(scores: pd.DataFrame) -> list[str]:
    """Leaving out what could not be read selects the result, if one arm or system prompt loses more."""
    warnings, lost = [], scores.assign(lost=scores["status"] != "ok")
    cuts = [(f'under "{system}"', "arm", rows) for system, rows in lost.groupby("system", sort=False)]
    for where, across, rows in [*cuts, ("across system prompts", "system", lost)]:
        for judge, read in rows.groupby("judge", sort=False):
            counts = read.groupby(across, sort=False)["lost"].sum()
            if counts.max() - counts.min() >= max(2, UNEVEN * len(read) / len(counts)):
                listed = ", ".join(f"{name} {count}" for name, count in counts.items())
                warnings.append(
                    f'The missing labels of "{judge}" are uneven {where} ({listed}). Their items are left '
                    "out, which may select the result: read those answers in texts.csv."
                )
    return warnings
