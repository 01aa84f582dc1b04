"""The test of an edit that puts the same words into every item.

Any fixed words shift the mean a little, and more items only make that shift surer. So the yardstick is how
far several fixed neutral substitutions shift it.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import stdtr

from counterprompt.stats.metrics import Array
from counterprompt.stats.results import SMALLEST_P, TIE, Options, Result, detectable_from
from counterprompt.stats.shift import t_bounds

FEWEST_NEUTRAL = 4
NEUTRAL_ARMS, NEUTRAL_ITEMS = 16, 50  # what an audit asks for: fillers, and the items that get them
ONLY_THE_SHIFT = "every item gets the same words, so only their shift is tested"


def fixed_shift(values: Array, clusters: Array, options: Options) -> Result:
    """`values` are by item and arm: the reference, the level, then the neutral substitutions."""
    changes = values[:, 1:] - values[:, :1]
    means, units, neutral = changes.mean(0), clusters.max() + 1, changes.shape[1] - 1
    described = Result(means[0], means[1:].mean(), means[0])
    if neutral < FEWEST_NEUTRAL:
        return replace(described, obstacle=f"it needs {FEWEST_NEUTRAL} or more neutral substitutions")
    totals = np.stack([np.bincount(clusters, column) for column in (changes - means).T])
    from_items = (totals**2).sum(1) * units / (units - 1) / len(changes) ** 2
    # Twice, since a level both takes the reference's word away and brings its own. The fillers' own sampling
    # error is left in: with few items, taking it off gave 8% false positives at the 5% level.
    from_wording = 2 * np.mean(means[1:] ** 2)
    variance = from_wording + max(from_items[0] - 2 * from_items[1:].mean(), 0)
    error, degrees = np.sqrt(max(variance, from_items[0])), min(neutral, units - 1)
    # Without any noise, the evidence is still no stronger than that every item agrees.
    least_p = max(0.5 ** (units - 1), SMALLEST_P)
    p_value = (
        max(2 * stdtr(degrees, -abs(means[0]) / max(error, TIE)), least_p) if abs(means[0]) > TIE else 1.0
    )
    interval = partial(t_bounds, means[0], error, degrees)
    detectable = detectable_from(interval, options.level / 2, least_p / 2)
    return replace(described, interval=interval, p_value=float(p_value), detectable=detectable)
