"""The comparison at equal size, for edits whose paraphrases could not be matched item by item."""

import numpy as np

from counterprompt.stats.metrics import Array

FEWEST_ACROSS = 5  # clusters on each side of equal size; without them the fit would extrapolate
NEARLY_EQUAL = 0.1  # as a log ratio
UNEQUAL = "too few paraphrases are about as large as their targets, so size could explain a difference"


def equal_size_weights(sizes: Array, clusters: Array) -> Array | None:
    """By item and paraphrase, weights whose mean is a local linear regression's value at equal size.

    `sizes` has the target in column 0, and a paraphrase in each other column. None where too few items lie
    near equal size. The window narrows as items grow, so that no form of the dose curve is assumed.
    """
    gap = np.log((sizes[:, :1] + 1) / (sizes[:, 1:] + 1))  # the 1 keeps a size of 0 finite
    reaching = (np.unique(clusters[(side * gap < NEARLY_EQUAL).any(1)]) for side in (1, -1))
    if min(map(len, reaching)) < FEWEST_ACROSS:
        return None
    if not gap.any():
        return np.ones(gap.shape)
    window = len(gap) ** -0.25 * np.sqrt(np.mean(gap**2))
    near, bounded = np.exp(-0.5 * (gap / window) ** 2), np.tanh(gap / 2)
    centre = np.average(bounded, weights=near)
    spread = max(np.average((bounded - centre) ** 2, weights=near), (NEARLY_EQUAL / 4) ** 2)
    return near / near.mean() * (1 - centre * (bounded - centre) / spread)
