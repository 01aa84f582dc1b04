"""Verdicts and warnings."""

import numpy as np
import pytest
from scipy.stats import binom
from tables import flip_table, probability_table, to_long

import counterprompt as cp
from counterprompt import stats


def flip_verdict(table, **settings):
    return cp.compare(table, **settings).table.loc["flip_rate", "verdict"]


def test_the_four_verdicts():
    published = flip_table(both=67, only_target=70, only_baseline=63, neither=719)
    assert flip_verdict(flip_table(only_target=9, neither=50)) == "larger than paraphrase noise"
    assert flip_verdict(published, margin={"flip_rate": 0.04}) == "equivalent within ±0.04"
    assert flip_verdict(published, margin={"flip_rate": 0.02}).startswith(
        "inconclusive: a difference under about 0.032"
    )
    assert cp.compare(published).table.loc["jsd", "verdict"].startswith("not testable: not every answer has")


def test_a_gentler_target_is_never_called_larger():
    table = probability_table(300, effect=2, shift=0).rename(
        columns={"target": "baseline", "baseline": "target"}
    )
    result = cp.compare(table, alternative="two-sided").table.drop("shift")
    assert (result["p_value"] < 0.01).all()
    assert result["verdict"].equals(cp.compare(table).table["verdict"].drop("shift"))
    assert result["verdict"].str.startswith("inconclusive: the paraphrase disturbs more").all()


def test_the_level_decides_the_verdict():
    table = flip_table(only_target=6, neither=50)
    assert flip_verdict(table).startswith("larger")
    assert flip_verdict(table, level=0.05 / 12).startswith("inconclusive")


def test_a_detectable_difference_is_found_four_times_in_five():
    excess = stats.detectable_difference(100, 0.20)
    b, c, _ = np.random.default_rng(0).multinomial(100, [0.1 + excess / 2, 0.1 - excess / 2, 0.8], 20_000).T
    assert (binom.sf(b - 1, b + c, 0.5) <= 0.05).mean() == pytest.approx(0.8, abs=0.01)


def test_the_pairs_needed_give_that_power():
    n = stats.pairs_needed(0.30, 0.05, tail=0.025)
    b, c, _ = np.random.default_rng(0).multinomial(n, [0.30, 0.05, 0.65], 20_000).T
    assert 0.79 < (2 * binom.sf(b - 1, b + c, 0.5) <= 0.05).mean() < 0.83
    assert stats.pairs_needed(0.1, 0.1) is None


@pytest.mark.parametrize("method", ["exact", "paper"])
def test_a_constant_arm_supports_no_claim(method):
    result = cp.compare(flip_table(neither=40).assign(target="No"), method)
    rows = result.table.loc[["mutual_information", "phi"]]
    assert rows["p_value"].isna().all()
    assert (rows["verdict"] == "not testable: the target arm is constant").all()
    np.testing.assert_equal(rows.loc["phi", "target"], 0 if method == "paper" else np.nan)
    assert any("constant in the target arm" in warning for warning in result.warnings)


def test_one_direction_shows_each_arms_shift_and_no_test():
    result = cp.compare(probability_table().assign(direction=1))
    shift = result.table.loc["shift"]
    assert np.isfinite([shift["target"], shift["baseline"]]).all()
    assert np.isnan(shift["p_value"])
    assert "one way" in shift["verdict"]


SOUND = to_long(probability_table(400)).assign(size=5, mass=0.9, model="a", run="1", precision="float32")
IS_BASELINE = SOUND["arm"] == "baseline"


def test_a_sound_design_draws_no_warning():
    assert cp.compare(SOUND).warnings == []


@pytest.mark.parametrize(
    ("table", "phrase"),
    [
        (SOUND.assign(size=np.where(IS_BASELINE, 3, 5)), "smaller than its target"),
        (SOUND.assign(mass=0.2), "For 400 of 400 items the options held under 50%"),
        (SOUND.assign(model=np.where(IS_BASELINE, "b", "a")), "different models"),
        (SOUND.assign(run=np.where(IS_BASELINE, "2", "1")), "different runs"),
        (SOUND.assign(precision=np.where(IS_BASELINE, "bfloat16", "float32")), "different precisions"),
        (SOUND.assign(direction=-1), "same direction"),
        (SOUND.assign(cluster=SOUND["item"].str[-1] < "5"), "too few clusters"),
        (SOUND.assign(cluster=SOUND["item"].str[-1]), "only 10 clusters"),
        (flip_table(only_target=4, neither=90), "too few discordant pairs"),
        ((100 * probability_table()[["original", "target", "baseline"]]).round(), "different answers"),
        (probability_table(12), "intervals are rough"),
    ],
)
def test_design_warnings(table, phrase):
    assert any(phrase in warning for warning in cp.compare(table).warnings)
