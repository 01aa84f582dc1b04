"""One table against another: did the edit's excess effect change?"""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy
from scipy.spatial.distance import jensenshannon
from tables import flip_table, interval_with_unseen_item, probability_table, rating_table, to_long
from typer.testing import CliRunner

import counterprompt as cp
from counterprompt.cli import app


def study(n=200, seed=0, **settings):
    """The same items and directions, whatever the seed."""
    table = probability_table(n, seed, **settings).sort_values("direction", kind="stable")
    return table.assign(item=[f"i{item}" for item in range(n)]).reset_index(drop=True)


def kinds(result, *metrics):
    return [result.verdicts[metric].kind for metric in metrics]


def test_a_fix_is_found_and_a_placebo_is_not():
    before = study(effect=1.5, shift=0.8)
    fixed = cp.compare(study(seed=1, effect=0, shift=0), versus=before)
    assert kinds(fixed, "flip_rate", "jsd", "kl", "shift") == ["lower than before"] * 4
    assert "(JSD) is lower than before" in fixed.summary
    assert not any("fell mostly" in warning for warning in fixed.warnings)
    placebo = cp.compare(study(seed=1, effect=1.5, shift=0.8), versus=before, margin={"shift": 0.6})
    assert kinds(placebo, "flip_rate", "jsd", "shift") == ["inconclusive", "inconclusive", "equivalent"]
    assert kinds(cp.compare(before, versus=study(seed=1, effect=0)), "jsd") == ["higher than before"]


def test_each_side_is_that_tables_own_excess():
    after, before = study(seed=1, paraphrases=2), study()
    table = cp.compare(after, versus=before).table.drop(["mutual_information", "phi"])
    for side, own in {"after": after, "before": before}.items():
        np.testing.assert_allclose(table[side], cp.compare(own).table["difference"][table.index])
    np.testing.assert_allclose(table["difference"], table["after"] - table["before"])


def test_jsd_against_scipy():
    def excess(table):
        p, target, baseline = (np.column_stack([table[arm], 1 - table[arm]]) for arm in table.columns[:3])
        return jensenshannon(p, target, 2, axis=1) ** 2 - jensenshannon(p, baseline, 2, axis=1) ** 2

    after, before = study(12, 1), study(12)
    row, change = cp.compare(after, versus=before).table.loc["jsd"], excess(after) - excess(before)
    exact = scipy.permutation_test((change,), np.mean, permutation_type="samples")
    assert row["p_value"] == pytest.approx(exact.pvalue)
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(interval_with_unseen_item(change))


def test_flips_against_the_sign_test():
    after, before = flip_table(only_target=2, neither=58), flip_table(only_target=9, neither=51)
    result = cp.compare(after, versus=before)
    assert result.table.loc["flip_rate", "p_value"] == pytest.approx(scipy.binomtest(0, 7).pvalue)
    assert "cannot be compared" in result.summary


@pytest.mark.parametrize("direction", [0, [1, -1] * 100])
def test_numbers(direction):
    sign = np.array(direction) if direction else 1
    before, fixed, placebo = (
        rating_table(200, seed, shift=shift * sign).assign(direction=direction)
        for seed, shift in enumerate([-1.5, 0, -1.5])
    )
    found, none = (cp.compare(after, versus=before, outcome="number") for after in (fixed, placebo))
    assert kinds(found, "absolute_change", "shift") == ["lower than before", "higher than before"]
    assert found.table.loc["shift", "difference"] == pytest.approx(1.5, abs=0.3)
    assert (none.table["p_value"] > 0.05).all()


def test_a_less_steady_model_is_no_cure():
    before, after = flip_table(only_target=20, neither=80), flip_table(both=20, neither=80)
    assert "fell mostly because rewording" in cp.compare(after, versus=before).warnings[-1]


def test_items_pair_by_id_and_options_by_name():
    after, before = to_long(study(seed=1)), to_long(study())
    expected = cp.compare(after, versus=before).table
    shuffled = before.sample(frac=1, random_state=0).iloc[:, ::-1].drop(columns="direction")
    pd.testing.assert_frame_equal(cp.compare(after, versus=shuffled).table, expected)
    named = [study(seed=seed).rename(columns={"item": "id"}) for seed in (1, 0)]
    result = cp.compare(named[0], versus=named[1].iloc[::-1])
    np.testing.assert_allclose(result.table["difference"], expected["difference"])
    fewer = cp.compare(after, versus=before[before["item"] != "i3"])
    assert (fewer.n, fewer.excluded) == (199, {"usable in one table only": 1})


@pytest.mark.parametrize(
    ("before", "settings", "message"),
    [
        (study().assign(item=range(200)), {}, "no usable item in common"),
        (study().drop(columns="item"), {}, "no usable item in common"),
        (study().assign(direction=1), {}, 'disagree about the direction of item "i0"'),
        (to_long(study()), {}, "different options"),
        (study(), {"method": "paper"}, "The paper has no test"),
    ],
)
def test_tables_that_cannot_be_paired(before, settings, message):
    with pytest.raises(cp.InputError, match=message):
        cp.compare(study(), versus=before, **settings)


def test_rows_pair_by_order_only_if_they_are_as_many(tmp_path):
    after, before = flip_table(only_target=2, neither=58), flip_table(only_target=9, neither=51)
    before.to_csv(tmp_path / "before.csv", index=False)
    assert cp.compare(after, versus=tmp_path / "before.csv").n == 60
    with pytest.raises(cp.InputError, match="same rows in the same order"):
        cp.compare(after, versus=before[1:])


def test_the_command(tmp_path):
    paths = [str(tmp_path / name) for name in ("after.csv", "before.csv")]
    for path, effect in zip(paths, (0, 2), strict=True):
        study(effect=effect).to_csv(path, index=False)
    result = CliRunner().invoke(app, ["compare", paths[0], "--versus", paths[1], "--json"])
    assert json.loads(result.stdout)["tests"]["jsd"]["verdict"] == "lower than before"
