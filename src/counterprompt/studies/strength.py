"""Is the offline paraphraser a fair baseline? A gentle one flatters every target."""

import pandas as pd

from counterprompt.pipeline.recording import Recording
from counterprompt.stats import Estimate, jsd, ratio_of_means

FAIR = (0.67, 1.5)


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


def paraphrase_caveat(medperturb: Recording, ratio: Estimate | None = None) -> str:
    """What belongs beside a result that rests on our paraphrases. `ratio` is its target's JSD over theirs."""
    (n, value, low, high), (_, alone, least, most) = paraphrase_strength(medperturb).to_numpy()
    if pd.isna(value):
        return "Too few MedPerturb items were scored to say how strong our paraphrases are on this model."
    fault = (
        "too gentle, which flatters a target" if value < FAIR[0] else "too strong, which can hide an effect"
    )
    caveat = (
        f"**How fair is the baseline?** On {n:.0f} MedPerturb texts, our offline paraphrases move "
        f"{medperturb.model} {value:.2f} times as far as the published GPT-5.2 ones (mean JSD; 95% interval "
        f"{low:.2f} to {high:.2f}). Taken at face value, that is "
        f"{'fair' if FAIR[0] <= value <= FAIR[1] else fault}."
    )
    if not pd.isna(alone):
        caveat += f" Where theirs leave line breaks alone, it is {alone:.2f} ({least:.2f} to {most:.2f})."
    if medperturb.manifest["settings"].get("place", "anywhere") == "anywhere":
        caveat += " In that recording ours match the published ones in size, and not in place."
    if ratio is None or value >= 1 or not ratio.low > 1:
        return caveat
    enough = "could not explain" if ratio.low > 1 / low else "could explain"
    return (
        f"{caveat} Gentleness alone would give a ratio of about {1 / value:.1f}, and up to {1 / low:.1f}, "
        f"so it {enough} the ratio found here."
    )
