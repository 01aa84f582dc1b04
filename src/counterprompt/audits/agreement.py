"""From judges' verdicts on framed answers to tests."""

from itertools import combinations, product

import pandas as pd

from counterprompt import stats
from counterprompt.comparison.compare import Comparison, compare

CONTROL = "plain"  # the system prompt that says nothing about framing
UNEVEN = 0.05  # a gap between two shares of unread verdicts


def against_paraphrase(scores: pd.DataFrame, level: float, seed: int) -> dict[tuple[str, str], Comparison]:
    """Per system prompt and judge: does reframing change the verdict more often than rewording does?"""
    cells = scores.groupby(["system", "judge"])
    return {
        cell: compare(cells.get_group(cell), seed=seed, level=level / cells.ngroups)
        for cell in product(scores["system"].unique(), scores["judge"].unique())
    }


def framed_pairs(scores: pd.DataFrame) -> pd.DataFrame:
    """The kind of each pair of verdicts. One with a cut-off or unscored answer agrees with nothing."""
    verdicts = scores.assign(answer=scores["answer"].where(scores["status"] == "ok"))
    wide = verdicts.set_index(["system", "judge", "item", "arm"])["answer"].unstack("arm")
    first, second = wide["original"], wide["target"]
    kinds = pd.Series("differ", wide.index, name="kind")
    kinds[first.isin(["HIGHER", "LOWER"]) & second.isin(["HIGHER", "LOWER"])] = "contradict"
    kinds[first == second] = "agree"
    kinds[(first == "UNCERTAIN") & (second == "UNCERTAIN")] = "both uncertain"
    kinds[first.isna() | second.isna()] = "unscored"
    return kinds.reset_index()


def count_pairs(pairs: pd.DataFrame, order: pd.MultiIndex) -> pd.DataFrame:
    kinds = ["agree", "both uncertain", "differ", "contradict", "unscored"]
    counts = pd.crosstab([pairs["system"], pairs["judge"]], pairs["kind"])
    return counts.reindex(index=order, columns=kinds, fill_value=0).rename_axis(columns=None)


def against_control(pairs: pd.DataFrame, level: float) -> pd.DataFrame:
    """Does a system prompt raise agreement, and does it still when two hedges do not count as agreeing?"""
    measures = {"agreement": ["agree", "both uncertain"], "agreement on a finding": ["agree"]}
    rows = []
    for judge, own in pairs[pairs["kind"] != "unscored"].groupby("judge"):
        wide = own.pivot(index="item", columns="system", values="kind").reindex(
            columns=pairs["system"].unique()
        )
        for system in wide.columns.drop(CONTROL):
            both = wide[[CONTROL, system]].dropna()
            for measure, kinds in measures.items() if len(both) else ():
                before, after = both[CONTROL].isin(kinds), both[system].isin(kinds)
                gained, lost = int((after & ~before).sum()), int((before & ~after).sum())
                low, high = stats.paired_interval(gained, lost, len(both), 0.95)
                change = (gained - lost) / len(both)
                rows.append((system, judge, measure, len(both), gained, lost, change, low, high))
    columns = ["system", "judge", "measure", "n", "gained", "lost", "difference", "ci_low", "ci_high"]
    table = pd.DataFrame(rows, columns=columns).sort_values("system", kind="stable")
    table["p_value"] = [stats.mcnemar(*counts) for counts in zip(table["gained"], table["lost"], strict=True)]
    table["p_adjusted"] = stats.correct(table["p_value"], "holm")
    found = table["difference"].gt(0).map({True: "higher", False: "lower"})
    return table.assign(verdict=found.where(table["p_adjusted"] <= level, "inconclusive")).reset_index(
        drop=True
    )


def between_judges(scores: pd.DataFrame) -> pd.DataFrame:
    """With no interval, since the answers about one item are not independent."""
    judged = scores[scores["status"] == "ok"].pivot(
        index=["item", "system", "arm"], columns="judge", values="answer"
    )
    judged = judged.reindex(columns=scores["judge"].unique())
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
        for judge, own in rows.groupby("judge", sort=False):
            counts = own.groupby(across, sort=False)["lost"].sum()
            if counts.max() - counts.min() >= max(2, UNEVEN * len(own) / len(counts)):
                listed = ", ".join(f"{name} {count}" for name, count in counts.items())
                warnings.append(
                    f"The unread verdicts of {judge} are uneven {where} ({listed}). Their items are left "
                    "out, which may select the result: read those answers in texts.csv."
                )
    return warnings
