import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from tables import label_table, probability_table

import counterprompt as cp

NUMBERS = ["target", "baseline", "difference", "ci_low", "ci_high", "p_value"]
seeds, methods = st.integers(0, 10**6), st.sampled_from(["exact", "paper"])


@st.composite
def tables(draw):
    n, seed = draw(st.integers(1, 60)), draw(seeds)
    kind = draw(st.sampled_from(["probabilities", "AB", "ABCD"]))
    table = probability_table(n, seed) if kind == "probabilities" else label_table(n, seed, kind)
    return table.assign(cluster=np.arange(n) // 3) if draw(st.booleans()) else table


def compare(table, *settings):
    return cp.compare(table, *settings, resamples=399).table


@given(tables(), methods, seeds)
def test_row_order_changes_nothing(table, method, seed):
    shuffled = table.sample(frac=1, random_state=seed)
    pd.testing.assert_frame_equal(compare(table, method)[NUMBERS], compare(shuffled, method)[NUMBERS])


@given(st.integers(2, 60), seeds, st.permutations("WXYZ"), methods)
def test_label_names_change_nothing(n, seed, names, method):
    table = label_table(n, seed)
    renamed = table.replace(dict(zip("ABCD", names, strict=True)))
    pd.testing.assert_frame_equal(compare(table, method), compare(renamed, method))


@given(tables())
def test_exchanging_the_arms_only_changes_signs(table):
    exchanged = table.rename(columns={"target": "baseline", "baseline": "target"})
    # The shift is also tested against the original, which only the target is.
    one, other = (compare(each, "exact", "two-sided").drop("shift") for each in (table, exchanged))
    np.testing.assert_allclose(one["p_value"], other["p_value"], atol=1e-9)
    np.testing.assert_allclose(one["difference"], -other["difference"], atol=1e-9)
    closed_form = ["flip_rate", "jsd", "kl"]
    np.testing.assert_allclose(one.loc[closed_form, "ci_low"], -other.loc[closed_form, "ci_high"], atol=1e-8)


@given(tables(), methods, st.sampled_from(["greater", "two-sided"]))
def test_every_number_is_there_or_has_a_reason(table, method, alternative):
    result = compare(table, method, alternative)
    untestable = result["verdict"].str.match(r"not testable: \w")
    assert result.loc[untestable, "p_value"].isna().all()
    assert np.isfinite(result.loc[~untestable, NUMBERS]).all(axis=None)
    assert result.loc[~untestable, "p_value"].between(0, 1, inclusive="right").all()
    assert (result.loc[~untestable, "ci_low"] < result.loc[~untestable, "ci_high"]).all()


def test_p_is_never_zero_however_strong_the_effect():
    p_values = cp.compare(probability_table(20_000, effect=4, shift=3)).table["p_value"]
    assert p_values.between(0, 1e-3, inclusive="right").all()
