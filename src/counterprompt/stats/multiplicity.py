"""Corrections for many tests."""

import numpy as np
from numpy.typing import ArrayLike

from counterprompt.stats.metrics import Array

CORRECTIONS = {"holm": "holm", "bonferroni": "bonferroni", "fdr": "fdr_bh"}


def correct(p_values: ArrayLike, method: str = "holm") -> Array:
    """Adjusted p-values. A test without a p-value stays without, and does not count toward the family."""
    from statsmodels.stats.multitest import multipletests

    if method not in CORRECTIONS:
        raise ValueError(f'Unknown correction "{method}". Choose from: {", ".join(CORRECTIONS)}.')
    adjusted = np.array(p_values, dtype=float)
    tested = ~np.isnan(adjusted)
    if ((adjusted < 0) | (adjusted > 1)).any():
        raise ValueError("A p-value lies outside 0 to 1.")
    if tested.any():
        adjusted[tested] = multipletests(adjusted[tested], method=CORRECTIONS[method])[1]
    return adjusted
