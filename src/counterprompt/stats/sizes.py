"""The comparison at equal size, for edits whose paraphrases could not be matched item by item."""

import numpy as np

from counterprompt.stats.metrics import Array

FEWEST_ACROSS = 3  # clusters on each side of equal size; without them the fit would extrapolate
NEARLY_EQUAL = 0.1  # as a log ratio
UNEQUAL = "too few paraphrases are about as large as their targets, so size could explain a difference"


def equal_size_weights(sizes: Array, clusters: Array) -> Array | None:
    """Weights whose mean over items is a local linear regression's value where the sizes are equal.

    `sizes` has the target in column 0, and a paraphrase in each other column. None where too few items lie
    near equal size. The window narrows as items grow, so that no form of the dose curve is assumed.
    """
    # The paraphrases' effects are averaged, and so their sizes are too. The 1 keeps a size of 0 finite.
    gap = np.log((sizes[:, 0] + 1) / (sizes[:, 1:].mean(1) + 1))
    if any(len(np.unique(clusters[side * gap < NEARLY_EQUAL])) < FEWEST_ACROSS for side in (1, -1)):
        return None
    if np.ptp(gap) == 0:
        return np.ones(len(gap))
    window = 2 * len(gap) ** -0.25 * np.sqrt(np.mean(gap**2))
    near, bounded = np.exp(-0.5 * (gap / window) ** 2), np.tanh(gap / 2)
    centre = np.average(bounded, weights=near)
    spread = max(np.average((bounded - centre) ** 2, weights=near), (NEARLY_EQUAL / 4) ** 2)
    return near / near.mean() * (1 - centre * (bounded - centre) / spread)
