"""The test of an edit that puts the same words into every item.

Any fixed words shift the mean a little, and more items only make that shift surer. So the yardstick is how
far several fixed neutral substitutions shift it.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from counterprompt.stats.arms import Arms
from counterprompt.stats.metrics import Array
from counterprompt.stats.results import SMALLEST_P, TIE, Options, Result, detectable_from, hull, t_bounds

FEWEST_NEUTRAL = 4
NEUTRAL_ARMS, NEUTRAL_ITEMS = 16, 50  # what an audit asks for: fillers, and the items that get them
# A few words pull far harder than most, so the fillers' spread is less sure than their number suggests. This
# keeps the 5% level on pulls that follow t with 3 degrees of freedom.
DEGREES_PER_FILLER = 0.45
# The edit's own words may be among those few, however many fillers there are. So the far tail, which decides
# a corrected level, stays as heavy as it is with this many.
FILLERS_IN_THE_TAIL = 8
ONLY_THE_SHIFT = "every item gets the same words, so only their shift is tested"


def fixed_shift(changes: Array, clusters: Array, options: Options) -> Result:
    """Of a factor. `changes` from the reference are by item and arm: the level, then the fillers."""
    means, errors = _means_and_errors(changes, clusters)
    described = Result(means[0], means[1:].mean(), means[0])
    if len(means) - 1 < FEWEST_NEUTRAL:
        return replace(described, obstacle=f"it needs {FEWEST_NEUTRAL} or more neutral substitutions")
    return _against_fillers(described, errors[0], means[1:], errors[1:], clusters.max() + 1, options)


def controlled_shift(over_items: Result, arms: Arms, options: Options) -> Result:
    """A shift beside paraphrases, which must also go beyond the pull of neutral substitutions."""
    if arms.neutral is None or over_items.interval is None:
        return over_items
    asked = ~np.isnan(arms.neutral).all(1)
    changes, fillers = arms.neutral[asked], arms.neutral.shape[1]
    if centred := arms.goes_both_ways:  # what all fillers share cancels between the directions
        changes = (changes - np.nanmean(changes, 1, keepdims=True)) * np.sqrt(fillers / (fillers - 1))
    pulls, errors = _means_and_errors(changes, arms.clusters[asked])
    error = np.ptp(over_items.interval(0.95)) / (2 * ndtri(0.975))
    beyond = _against_fillers(over_items, error, pulls, errors, arms.clusters.max() + 1, options, centred)
    assert beyond.interval is not None
    return replace(
        beyond,
        p_value=max(over_items.p_value, beyond.p_value),
        interval=partial(hull, [over_items.interval, beyond.interval], []),
        cautious=partial(hull, [over_items.cautious or over_items.interval, beyond.interval], []),
    )


def _means_and_errors(changes: Array, clusters: Array) -> tuple[Array, Array]:
    """By column, over the items that have a value. Errors are cluster-robust."""
    means, counts = np.nanmean(changes, 0), (~np.isnan(changes)).sum(0)
    totals = np.stack([np.bincount(clusters, column) for column in np.nan_to_num(changes - means).T])
    units = max(len(np.unique(clusters)), 2)
    return means, np.linalg.norm(totals, axis=1) * np.sqrt(units / (units - 1)) / counts


def _against_fillers(
    shift: Result, error: float, pulls: Array, errors: Array, units: int, options: Options, fitted: int = 0
) -> Result:
    """`error` and `errors` come from the sampling of items. `fitted` means were taken off the `pulls`."""
    # Twice, since an edit both takes a word away and brings another. The fillers' own sampling error is left
    # in: with few items, taking it off gave 8% false positives at the 5% level.
    from_wording = 2 * np.mean(pulls**2)
    variance = max(from_wording + max(error**2 - 2 * np.mean(errors**2), 0), error**2, TIE**2)
    # Satterthwaite's, so that fillers with no pull at all cost no power.
    known = max(from_wording / variance, TIE)
    counts = len(pulls) - fitted, min(len(pulls) - fitted, FILLERS_IN_THE_TAIL)
    degrees = np.minimum(DEGREES_PER_FILLER * np.array(counts) / known**2, units - 1)
    # Two t tests that agree at the 5% level. The stricter counts.
    scales = np.sqrt(variance) * stdtrit(degrees[0], 0.975) / stdtrit(degrees, 0.975)
    # Without any noise, the evidence is still no stronger than that every item agrees.
    least_p, size = max(0.5 ** (units - 1), SMALLEST_P), abs(shift.difference)
    p_value = max(*2 * stdtr(degrees, -size / scales), least_p) if size > TIE else 1.0
    bounds = [partial(t_bounds, shift.difference, *each) for each in zip(scales, degrees, strict=True)]
    interval = partial(hull, bounds, [])
    detectable = detectable_from(interval, options.level / 2, least_p / 2)
    return replace(shift, interval=interval, p_value=float(p_value), detectable=detectable)
