"""Outcomes that are ratings or amounts."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy
from scipy.special import softmax
from tables import interval_with_unseen_item, melted, rating_table
from typer.testing import CliRunner

import counterprompt as cp
from counterprompt.cli import app


def compare(table, *settings, **more):
    return cp.compare(table, *settings, outcome="number", **more)


def test_a_penalty_is_found_and_a_placebo_is_not():
    penalty, placebo = (compare(rating_table(200, shift=shift)) for shift in (-0.7, 0))
    assert list(penalty.table.index) == ["absolute_change", "shift"]
    assert penalty.table.loc["shift", "difference"] == pytest.approx(-0.7, abs=0.2)
    assert penalty.table.loc["shift", "p_value"] < 0.001
    assert "it lowers the answer by 0." in penalty.summary
    assert (placebo.table["p_value"] > 0.05).all()
    assert penalty.warnings == placebo.warnings == []


def test_added_spread_is_a_change_and_no_shift():
    kinds = {name: verdict.kind for name, verdict in compare(rating_table(200, effect=1.5)).verdicts.items()}
    assert kinds == {"absolute_change": "larger than paraphrase noise", "shift": "inconclusive"}


@pytest.mark.parametrize("layout", [pd.DataFrame, melted])
def test_against_scipy(layout):
    table = rating_table(12, shift=0.8) + np.random.default_rng(0).random((12, 3))
    exact, paper = (compare(layout(table), method).table for method in ("exact", "paper"))
    changes = table[["target", "baseline"]].sub(table["original"], axis=0)
    for name, values, side in [
        ("absolute_change", changes.abs(), "greater"),
        ("shift", changes, "two-sided"),
    ]:
        pair = values["target"], values["baseline"]
        flipped = scipy.permutation_test(
            (pair[0] - pair[1],), np.mean, permutation_type="samples", alternative=side
        )
        assert list(exact.loc[name].iloc[:3]) == pytest.approx([*values.mean(), flipped.statistic])
        p_value, bounds = flipped.pvalue, interval_with_unseen_item(pair[0] - pair[1])
        if name == "shift":  # the target's own change must agree, one-sided
            own = scipy.permutation_test(
                (pair[0],), np.mean, permutation_type="samples", alternative="greater"
            )
            both = (
                scipy.ttest_rel(*pair).confidence_interval(),
                scipy.ttest_1samp(pair[0], 0).confidence_interval(0.9),
            )
            p_value, bounds = max(p_value, own.pvalue), (np.min(both), np.max(both))
        assert list(exact.loc[name].iloc[3:6]) == pytest.approx([*bounds, p_value])
        assert paper.loc[name, "p_value"] == pytest.approx(scipy.ttest_rel(*pair, alternative=side).pvalue)


@pytest.mark.parametrize("direction", [0, 1, [1, 1, 1, -1] * 50])
def test_a_drift_of_the_paraphrases_is_no_shift(direction):
    table = rating_table(200).assign(direction=direction, baseline=lambda rows: rows["baseline"] - 1)
    assert compare(table, "paper").table.loc["shift", "p_value"] < 0.001
    shift = compare(table).table.loc["shift"]
    assert shift["ci_low"] < 0 < shift["ci_high"]
    assert shift["p_value"] > 0.05


def test_a_step_that_both_directions_share_is_no_shift():
    table = rating_table(40).assign(direction=[1, 1, 1, -1] * 10, baseline=lambda rows: rows["original"])
    assert compare(table.assign(target=table["original"] + 1)).table.loc["shift", "p_value"] == 1


@pytest.mark.parametrize("direction", [1, [1, -1] * 15])
def test_a_fixed_step_with_no_noise_is_found(direction):
    table = rating_table(30).assign(direction=direction, baseline=lambda rows: rows["original"])
    result = compare(table.assign(target=table["original"] - table["direction"])).table
    assert list(result["difference"]) == pytest.approx([1, -1])
    assert (result["p_value"] < 0.001).all()


def test_one_constant_number_supports_no_claim():
    result = compare(rating_table(30) * 0 + 5, margin={"shift": 1})
    assert result.summary == "Nothing can be tested: every answer is the same number."


def test_probabilities_give_the_expected_rating():
    chances = softmax(np.random.default_rng(0).normal(size=(3, 40, 3)), axis=-1)
    table = melted(rating_table(40)).assign(answer=1)
    table[["p_1", "p_2", "p_10"]] = chances.reshape(-1, 3)
    expected = pd.DataFrame((chances @ [1, 2, 10]).T, columns=["original", "target", "baseline"])
    found, wanted = (compare(each).table.drop(columns="verdict") for each in (table, expected))
    pd.testing.assert_frame_equal(found, wanted)


def test_the_units_are_the_outcomes_own():
    table = rating_table(100, shift=-1)
    points, salary = compare(table), compare(table * 5000 + 0.5, margin={"shift": 100})
    np.testing.assert_allclose(salary.table["ci_low"], 5000 * points.table["ci_low"])
    np.testing.assert_allclose(salary.table["p_value"], points.table["p_value"])
    assert f"by {-salary.table.loc['shift', 'difference']:,.0f} " in salary.summary


def test_missing_numbers_and_failed_rows_are_counted():
    table = melted(rating_table(30)).astype({"answer": object}).assign(status="ok")
    table.loc[0, "answer"] = "NA"
    table.loc[31, ["answer", "status"]] = "I cannot say", "refused"
    assert compare(table).excluded == {"original no_answer": 1, "target refused": 1}
    assert compare(table.assign(status="refused")).summary.startswith("Nothing can be tested")


@pytest.mark.parametrize("layout", [pd.DataFrame, melted])
@pytest.mark.parametrize(
    ("cell", "message"),
    [("seven", "is not a number"), (np.inf, "is not a number"), ("50,000", "may have a decimal comma")],
)
def test_text_where_a_number_belongs(layout, cell, message):
    table = rating_table(30).astype(object)
    table.loc[2, "original"] = cell
    with pytest.raises(cp.InputError, match=f'row 3: "{cell}" in column \\w+ {message}'):
        compare(layout(table))


def test_bad_settings_for_numbers():
    with pytest.raises(cp.InputError, match="p_Yes, but the options"):
        compare(melted(rating_table(9)).assign(p_Yes=0.5, p_No=0.5))
    with pytest.raises(cp.InputError, match="absolute_change, shift"):
        compare(rating_table(9), margin={"jsd": 0.1})
    with pytest.raises(cp.InputError, match="label, number"):
        cp.compare(rating_table(9), outcome="rating")


def test_a_scale_compared_as_labels_draws_a_warning():
    table = rating_table(100)
    assert 'outcome="number"' in cp.compare(table).warnings[0]
    assert not any("scale" in warning for warning in cp.compare(table % 2).warnings)
    with pytest.raises(cp.InputError, match='outcome="number"'):
        cp.compare(table + 0.5)


def test_the_command(tmp_path):
    table = rating_table(50, shift=1).reset_index(names="item")
    table.to_csv(tmp_path / "ratings.csv", index=False)
    result = CliRunner().invoke(
        app, ["compare", str(tmp_path / "ratings.csv"), "--outcome", "number", "--json"]
    )
    assert json.loads(result.stdout) == compare(table).to_dict()
