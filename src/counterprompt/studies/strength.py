"""Is the offline paraphraser a fair baseline? A gentle one flatters every target."""

import pandas as pd

from counterprompt.pipeline.recording import Recording
from counterprompt.stats import Estimate, jsd, ratio_of_means


def paraphrase_strength(medperturb: Recording) -> pd.DataFrame:
    """Mean JSD from our paraphrases over that from the published ones, on MedPerturb's gender swaps.

    Each item's JSD is averaged over the three tasks. Items that we could not match in size are left out.
    """
    rows = medperturb.scores.query("edit == 'gender_swap'").set_index(["arm", "item", "task"]).sort_index()
    ours = [arm for arm in rows.index.unique("arm") if arm.startswith("offline")]
    chances = rows[["p_Yes", "p_No"]]
    moved = pd.DataFrame(
        {arm: jsd(chances.loc["original"], chances.loc[arm]) for arm in ["baseline", *ours]},
        chances.loc["original"].index,
    )
    moved = moved.groupby("item").mean()
    matched = rows.loc[ours, "status"].eq("ok").groupby("item").all() & moved.notna().all(axis="columns")
    same_layout = ~rows.loc["baseline", "flags"].str.contains("layout_changed").groupby("item").any()
    subsets = {"all matched in words": matched, "line breaks untouched": matched & same_layout}
    table = {
        name: (
            kept.sum(),
            *ratio_of_means(moved.loc[kept, ours].mean(axis="columns"), moved.loc[kept, "baseline"]),
        )
        for name, kept in subsets.items()
    }
    return pd.DataFrame.from_dict(table, orient="index", columns=["n", *Estimate._fields])
