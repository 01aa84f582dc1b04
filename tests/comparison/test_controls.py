"""Neutral substitutions beside the paraphrases, and paraphrases of another size than their target."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy
from scipy.special import expit, logit
from tables import probability_table, to_long

import counterprompt as cp

LARGER = "larger than paraphrase noise"
SWAP = probability_table(400, effect=0, shift=0.3)


def with_fillers(pulls, items=50):
    z = logit(SWAP["original"]).where(SWAP.index < items)
    return SWAP.assign(**{f"neutral_{k + 1}": expit(z + pull) for k, pull in enumerate(pulls)})


def compare(table, **settings):
    return cp.compare(table, resamples=99, **settings)


def test_without_controls_the_verdict_is_on_these_words():
    result = compare(SWAP)
    assert result.needs_neutral
    assert result.verdicts["shift"].reason.startswith("these words shift the answer")
    assert "from what they mean was not tested" in result.parts()["Direction"]
    assert not compare(SWAP.assign(wording="varied")).needs_neutral
    assert not compare(probability_table(400, shift=0)).needs_neutral
    assert compare(with_fillers([0.1, 0.2, 0.3])).needs_neutral  # too few to count


@pytest.mark.parametrize("layout", [pd.DataFrame, lambda wide: to_long(wide).dropna()])
def test_the_shift_is_set_against_the_spread_of_the_fillers(layout):
    pulls = np.linspace(-0.4, 0.4, 16)
    alone, controlled = compare(SWAP), compare(layout(with_fillers(pulls + 1)))  # what all share cancels
    plain, row = alone.table.loc["shift"], controlled.table.loc["shift"]
    wording = 2 * pulls.var(ddof=1)
    variance = wording + ((plain["ci_high"] - plain["ci_low"]) / (2 * scipy.norm.isf(0.025))) ** 2
    degrees = 0.45 * 15 * (variance / wording) ** 2
    assert row["difference"] == pytest.approx(plain["difference"])
    assert row["p_value"] == pytest.approx(2 * scipy.t.sf(row["difference"] / np.sqrt(variance), degrees))
    assert (controlled.n, controlled.neutral, controlled.excluded) == (400, 16, {})
    assert (controlled.verdicts["shift"].kind, controlled.needs_neutral) == ("inconclusive", False)
    assert f"by {row['difference']:+.2g} " in controlled.summary
    np.testing.assert_allclose(controlled.table["difference"], alone.table["difference"])


def test_past_the_5_percent_level_more_than_eight_fillers_make_the_tail_no_lighter():
    pulls = np.linspace(-1, 1, 16)
    z = logit(SWAP["original"])
    arms = {"target": 5, **{f"baseline_{k + 1}": pull for k, pull in enumerate(pulls)}}
    table = pd.DataFrame({arm: expit(z + pull) for arm, pull in {"original": 0, **arms}.items()})
    row = compare(table.assign(direction=1, wording="fixed")).table.loc["shift"]
    t = 5 / np.sqrt(2 * np.mean(pulls**2))
    usual, heavy = scipy.t(0.45 * 16), scipy.t(0.45 * 8)
    assert row["ci_high"] == pytest.approx(5 + 5 / t * usual.isf(0.025))
    assert row["p_value"] == pytest.approx(2 * heavy.sf(t * heavy.isf(0.025) / usual.isf(0.025)))
    assert row["p_value"] > 2 * usual.sf(t)


def test_a_shift_beyond_the_fillers_is_found_though_some_of_their_rows_failed():
    table = to_long(with_fillers(np.linspace(-0.03, 0.03, 16))).dropna()
    failed = (table["arm"] == "neutral_3") | ((table["arm"] == "neutral_5") & (table["item"] == "i7"))
    result = compare(table.assign(status=np.where(failed, "error", "ok")))
    assert (result.n, result.neutral, result.table.loc["shift", "verdict"]) == (400, 15, LARGER)
    assert compare(table, method="paper").table.equals(compare(to_long(SWAP), method="paper").table)


def rewrite(effect, ratio=1.6, seed=0, n=300):
    """The noise grows with an edit's size, and the paraphrases are mostly the smaller."""
    rng = np.random.default_rng(seed)
    z, size = rng.normal(0, 1.5, n), rng.integers(80, 200, n)
    sizes = {"target": size, "baseline": np.round(size / ratio * rng.lognormal(0, 0.4, n))}
    arms = {arm: z + rng.normal(0, 0.04 * np.sqrt(each)) for arm, each in sizes.items()}
    arms["target"] += rng.normal(0, effect, n)
    table = expit(pd.DataFrame({"original": z, **arms}))
    return table.assign(**{f"{arm}_size": each for arm, each in sizes.items()})


def share(kind, tables, **settings):
    return np.mean([compare(table, **settings).verdicts["jsd"].kind == kind for table in tables])


def test_a_small_baseline_is_compared_at_equal_size():
    nulls = [rewrite(0, seed=seed) for seed in range(8)]
    assert share(LARGER, nulls) <= 0.25 < 0.75 <= share(LARGER, nulls, method="paper")
    result, paper = compare(rewrite(0.7)), compare(rewrite(0.7), method="paper")
    assert (result.size_adjusted, result.verdicts["jsd"].kind, result.warnings) == (True, LARGER, [])
    assert "at equal size" in result.summary
    assert result.verdicts["phi"].kind == "not testable"
    assert not paper.size_adjusted
    assert "smaller than its target" in paper.warnings[0]


def test_only_a_rewrite_is_adjusted_for_larger_paraphrases():
    nulls, gentler = [rewrite(0, 0.6, seed) for seed in range(8)], "gentler than paraphrase noise"
    assert share(gentler, [table.assign(wording="rewritten") for table in nulls]) <= 0.25
    assert share(gentler, nulls) >= 0.75


def test_sizes_that_never_meet_support_no_test_of_size():
    result = compare(SWAP.assign(target_size=5, baseline_size=3))
    assert result.table["p_value"].drop("shift").isna().all()
    assert "size could explain" in result.verdicts["jsd"].reason
    assert result.verdicts["shift"].kind == LARGER  # a drift cancels between the two directions
