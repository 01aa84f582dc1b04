"""Corrections for many tests, against statsmodels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

from counterprompt import stats


@pytest.mark.parametrize(("ours", "theirs"), [("holm", "holm"), ("bonferroni", "b"), ("fdr", "fdr_bh")])
def test_adjusted_p_values_are_statsmodels_own_also_with_ties_and_gaps(ours, theirs):
    p = np.random.default_rng(0).beta(0.3, 3, 40).round(3)
    adjusted = stats.correct([None, *p], ours)
    assert np.isnan(adjusted[0])
    assert adjusted[1:] == pytest.approx(multipletests(p, method=theirs)[1])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_lies_between_no_correction_and_bonferronis(p):
    holm = stats.correct(p)
    assert (np.array(p) <= holm).all() and (holm <= stats.correct(p, "bonferroni")).all()
