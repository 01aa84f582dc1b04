"""The joint test of a shift, against statsmodels' two-stage least squares refitted without each cluster."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy
from scipy.special import expit, logit
from statsmodels.sandbox.regression.gmm import IV2SLS
from tables import probability_table

import counterprompt as cp


def contrasts(table):
    original, target, baseline = logit(table[["original", "target", "baseline"]]).to_numpy().T

    def fit(outcome, instrument):
        design, instruments = (
            np.column_stack([np.ones(len(table)), column, table["direction"]])
            for column in (original, instrument)
        )
        return IV2SLS(outcome, design, instruments).fit().params[-1]

    return np.array(
        [
            fit(target - baseline, original),
            fit(target - original, baseline),
            fit(target - baseline, original + baseline),
        ]
    )


def study(seed, shift):
    table = probability_table(96, seed, effect=0, shift=shift).sort_values("direction", kind="stable")
    return table.assign(cluster=np.arange(96) % 16, item=range(96))


@pytest.mark.parametrize("with_earlier", [False, True])
def test_every_contrast_must_show_the_shift(with_earlier):
    after, before = study(0, 0.2), study(1, 0)

    def estimates(kept):
        return contrasts(after[kept.to_numpy()]) - (contrasts(before[kept.to_numpy()]) if with_earlier else 0)

    full = estimates(after["cluster"] >= 0)
    errors = np.linalg.norm([estimates(after["cluster"] != cluster) - full for cluster in range(16)], axis=0)
    tails = np.array([2, 1, 1])
    halves = scipy.t.isf(0.05 / tails, 13) * errors
    row = cp.compare(after, versus=before if with_earlier else None, resamples=99).table.loc["shift"]
    assert row["p_value"] == pytest.approx((tails * scipy.t.sf(full / errors, 13)).max())
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(((full - halves).min(), (full + halves).max()))
    assert row["difference"] == pytest.approx(
        np.median(contrasts(after)) - with_earlier * np.median(contrasts(before))
    )


@pytest.mark.parametrize(("shift", "found"), [(0.5, True), (0, False)])
def test_edits_that_all_go_one_way_are_tested(shift, found):
    table = probability_table(100, effect=0, shift=0).assign(direction=-1)
    table["target"] = expit(logit(table["target"]) - shift)
    row = cp.compare(table).table.loc["shift"]
    assert (row["p_value"] < 0.05) == found
    assert row["ci_low"] < shift < row["ci_high"]


def test_one_item_in_a_direction_supports_no_test():
    result = cp.compare(probability_table(30).assign(direction=[1] + [-1] * 29))
    assert result.verdicts["shift"].reason.startswith("too few items in one direction")
    assert np.isnan(result.table.loc["shift", "p_value"])


def test_a_strong_effect_on_items_that_are_alike_is_not_adjusted_away():
    """The original then follows from the direction, and the baseline is no instrument for it."""
    direction = np.resize([1, -1], 36)
    z = np.outer(direction, [-1, 1, -1]) + np.random.default_rng(0).normal(0, 0.5, (36, 3))
    table = pd.DataFrame(expit(z), columns=["original", "target", "baseline"]).assign(direction=direction)
    row = cp.compare(table, resamples=99).table.loc["shift"]
    assert 1 < row["ci_low"] < 2 < row["ci_high"]
