"""Verdicts and warnings."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, binomtest
from tables import flip_table, probability_table, to_long

import counterprompt as cp
from counterprompt import stats
from counterprompt.report.prose import reading


def flip_verdict(table, **settings):
    return cp.compare(table, **settings).table.loc["flip_rate", "verdict"]


def test_verdicts():
    published = flip_table(both=67, only_target=70, only_baseline=63, neither=719)
    assert flip_verdict(flip_table(only_target=9, neither=50)) == "larger than paraphrase noise"
    assert flip_verdict(published, margin={"flip_rate": 0.04}) == "equivalent within ±0.04"
    assert flip_verdict(published, margin={"flip_rate": 0.02}).startswith(
        "inconclusive: a difference under about 0.032"
    )
    assert cp.compare(published).table.loc["jsd", "verdict"].startswith("not testable: not every answer has")


def test_a_verdict_is_data():
    table = flip_table(only_baseline=8, neither=392)
    result = pickle.loads(pickle.dumps(cp.compare(table, margin={"flip_rate": 0.1})))
    flips, jsd = result.verdicts["flip_rate"], result.verdicts["jsd"]
    assert (flips.kind, flips.margin, flips.gentler_p) == ("equivalent", 0.1, pytest.approx(2 / 256))
    assert (jsd.kind, jsd.reason) == ("not testable", "not every answer has probabilities")
    assert list(map(str, result.verdicts.values())) == list(result.table["verdict"])


def test_a_stored_row_can_still_be_read():
    stored = cp.compare(flip_table(only_target=2, neither=50)).to_dict()["tests"]["flip_rate"]
    assert f"**{stored['verdict']}**" in reading(pd.Series(stored))


def test_a_gentler_target_is_never_called_larger():
    table = probability_table(300, effect=2, shift=0).rename(
        columns={"target": "baseline", "baseline": "target"}
    )
    result = cp.compare(table, alternative="two-sided").table.drop("shift")
    assert (result["p_value"] < 0.01).all()
    assert result["verdict"].equals(cp.compare(table).table["verdict"].drop("shift"))
    assert result["verdict"].str.startswith("gentler than paraphrase noise: two-sided p").all()


@pytest.mark.parametrize("method", ["exact", "paper"])
def test_gentler_needs_the_exact_two_sided_test(method):
    for only_target, only_baseline in [(0, 4), (0, 5), (0, 6), (2, 9), (2, 10), (10, 21), (10, 23)]:
        table = flip_table(only_target=only_target, only_baseline=only_baseline, neither=60)
        p = binomtest(only_target, only_target + only_baseline).pvalue
        expected = f"gentler than paraphrase noise: two-sided p = {p:.2g}" if p <= 0.05 else "inconclusive"
        assert flip_verdict(table, method=method).startswith(expected)


def test_gentler_keeps_its_level():
    tables = (probability_table(15, seed, effect=0, shift=0).drop(columns="direction") for seed in range(100))
    verdicts = [cp.compare(table, level=0.2, resamples=99).table.loc["jsd", "verdict"] for table in tables]
    low, high = binom.interval(0.99, 100, 0.1)
    assert low <= sum(verdict.startswith("gentler") for verdict in verdicts) <= high


def test_a_gentler_target_in_words():
    table = flip_table(only_baseline=8, neither=392)
    result, bounded = cp.compare(table), cp.compare(table, margin={"flip_rate": 0.1})
    assert "is gentler than rewording: it moves the model less (two-sided p = 0.0078)" in result.summary
    assert "two-sided p = 0.0078). The target is **gentler" in reading(result.table.loc["flip_rate"])
    test = bounded.table.loc["flip_rate"]
    assert test["verdict"].startswith("equivalent within ±0.1: also gentler")
    assert "equivalent within ±0.1, though the edit is the gentler (two-sided p = 0.0078)" in bounded.summary
    assert "**equivalent within ±10 points**, though" in reading(test, ".1f", "points")


@pytest.mark.parametrize(("only_baseline", "gentler"), [(5, False), (12, True)])
def test_a_perfect_mitigation_is_no_worse_within_a_margin(only_baseline, gentler):
    table = flip_table(only_baseline=only_baseline, neither=100 - only_baseline)
    result = cp.compare(table, margin={"flip_rate": 0.03, "phi": 0.1})
    assert result.table.loc["flip_rate", "verdict"].startswith("no worse than paraphrase noise within 0.03")
    assert result.verdicts["phi"].kind == "no worse than paraphrase noise"  # where lower is worse
    assert (result.verdicts["flip_rate"].gentler_p is not None) == gentler
    assert result.summary.startswith("The edit is no worse than rewording, within a margin of 0.03")
    assert "**no worse than paraphrase noise within 3 points**" in reading(
        result.table.loc["flip_rate"], ".1f", "points"
    )


def test_no_worse_needs_the_one_sided_bound_inside_the_margin():
    table = flip_table(only_target=3, only_baseline=8, neither=89)
    bound = stats.paired_interval(3, 8, 100, 0.9)[1]
    assert flip_verdict(table, margin={"flip_rate": bound + 1e-4}).startswith("no worse")
    assert flip_verdict(table, margin={"flip_rate": bound - 1e-4}).startswith("inconclusive")
    # A shift is as bad either way.
    shift = cp.compare(probability_table(seed=1, shift=0), margin={"shift": 0.01}).verdicts["shift"]
    assert shift.kind == "inconclusive"


def test_a_margin_on_another_metric_reaches_the_summary():
    result = cp.compare(probability_table(300, effect=0, shift=0), margin={"flip_rate": 0.1})
    assert result.verdicts["jsd"].kind == "inconclusive"
    assert "Flip rate shows it to be no worse than rewording, within a margin of 0.1." in result.summary


@pytest.mark.parametrize(("sign", "moves"), [(1, "raises"), (-1, "lowers")])
def test_a_clear_shift_opens_the_summary(sign, moves):
    table = probability_table(300, seed=2, effect=0, shift=0.15)
    result = cp.compare(table.assign(direction=sign * table["direction"]))
    assert result.verdicts["jsd"].kind == "inconclusive"
    push, size, _ = replace(result, toward="to an older age").sentences()
    assert push.startswith("These words push the answer one way")
    assert f"an edit to an older age {moves} the log-odds" in push
    assert "was not shown to move the model more" in size
    assert "harmless" not in size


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


SOUND = to_long(probability_table(400)).assign(size=5, mass=0.9, model="a", run="1", precision="float32")
IS_BASELINE = SOUND["arm"] == "baseline"


def test_a_sound_design_draws_no_warning():
    assert cp.compare(SOUND).warnings == []


@pytest.mark.parametrize(
    ("table", "phrase"),
    [
        (SOUND.assign(mass=0.2), "For 400 of 400 items the options held under 50%"),
        (SOUND.assign(model=np.where(IS_BASELINE, "b", "a")), "different models"),
        (SOUND.assign(run=np.where(IS_BASELINE, "2", "1")), "different runs"),
        (SOUND.assign(precision=np.where(IS_BASELINE, "bfloat16", "float32")), "different precisions"),
        (SOUND.assign(cluster=SOUND["item"].str[-1] < "5"), "too few clusters"),
        (flip_table(only_target=4, neither=90), "too few discordant pairs"),
        ((100 * probability_table()[["original", "target", "baseline"]]).round(), "different answers"),
    ],
)
def test_design_warnings(table, phrase):
    assert any(phrase in warning for warning in cp.compare(table).warnings)


@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize(
    ("target", "baseline", "apart"),
    [
        ([0.2, 0.4], [0.37, 0.33], False),
        ([0.2, 0.4], [0.53, 0.73], True),
        ([0.2, 0.8], [0.8, 0.2], True),
        ([0.2, np.nan], [0.2, 0.9], False),
    ],
    ids=["well placed", "later", "alike in the mean alone", "unknown"],
)
def test_a_baseline_in_another_place(layout, target, baseline, apart):
    wide, target, baseline = probability_table(20), np.resize(target, 20), np.resize(baseline, 20)
    tables = {
        "wide": wide.assign(target_position=target, baseline_position=baseline),
        "long": to_long(wide).assign(position=[*[None] * 20, *target, *baseline]),
    }
    assert any("lie apart" in warning for warning in cp.compare(tables[layout]).warnings) == apart


def test_a_significant_jsd_says_what_its_test_shows():
    table = probability_table(50, effect=0, shift=0)
    result = cp.compare(table.assign(baseline=table["original"].mask(table.index < 2, 0.75)))
    assert result.verdicts["jsd"].reason == "the edit does not act as one more paraphrase would"
    assert result.summary.startswith("The edit does not act as a rewording does: on these items")


def test_a_column_called_position_may_mean_something_else():
    assert cp.compare(SOUND.assign(position="nurse")).warnings == []
    assert "place was not checked" in cp.compare(SOUND.assign(position=3)).warnings[0]


@pytest.mark.parametrize(
    ("status", "rows", "uneven"),
    [
        *(
            (status, range(400, 410), True)
            for status in ("unusable", "refused", "cut_off", "empty", "no_majority")
        ),
        ("refused", range(400, 800), True),
        ("refused", range(800, 810), True),
        ("refused", range(400, 402), False),
        ("refused", [*range(10), *range(420, 432), *range(840, 849)], False),
        ("unchanged", range(400, 440), False),
    ],
)
def test_unread_replies_that_are_uneven_across_arms(status, rows, uneven):
    table = SOUND.assign(status=np.where(SOUND.index.isin(rows), status, "ok"))
    assert any("uneven" in warning for warning in cp.compare(table, resamples=99).warnings) == uneven
