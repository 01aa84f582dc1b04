"""How far an arm lies from the original. Information is in bits."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import rel_entr

Array = NDArray[Any]

FLOOR = 1e-10  # the paper's, which keeps KL and log-odds finite
RESIDUE = 2e-7  # what a probability can lose by being stored in float32


def flip_rate(original: ArrayLike, edited: ArrayLike) -> float:
    """Share of items whose answer differs from the original's."""
    return float(np.mean(np.asarray(original) != np.asarray(edited)))


def mutual_information(counts: Array) -> Array:
    """Of cross-tabulations, which fill the last two axes."""
    joint, rows, columns = _shares(counts)
    return np.maximum(_entropy(rows) + _entropy(columns) - _entropy(joint).sum(0), 0)


def phi(counts: Array) -> Array:
    """Phi of 2×2 cross-tabulations and Cramér's V of larger ones; 0 where either side is constant."""
    joint, rows, columns = _shares(counts)
    if joint.shape[:2] == (2, 2):
        covariance = joint[0, 0] * joint[1, 1] - joint[0, 1] * joint[1, 0]
        return _ratio(covariance, np.sqrt(rows.prod(0) * columns.prod(0)))
    expected = rows[:, None] * columns
    freedom = np.minimum((rows > 0).sum(0), (columns > 0).sum(0)) - 1
    return np.sqrt(_ratio(_ratio((joint - expected) ** 2, expected).sum((0, 1)), freedom))


def jsd(p: ArrayLike, q: ArrayLike, *, precise: bool = True) -> Array:
    """Jensen-Shannon divergence (not its root) between distributions along the last axis."""
    p, q = np.asarray(p, float), np.asarray(q, float)
    middle = (p + q) / 2
    terms = rel_entr if precise else _plain_rel_entr
    return np.clip((terms(p, middle) + terms(q, middle)).sum(-1) / (2 * np.log(2)), 0, 1)


def kl(p: ArrayLike, q: ArrayLike, *, precise: bool = True) -> Array:
    """KL(p ‖ q) along the last axis."""
    terms = rel_entr if precise else _plain_rel_entr
    return np.maximum(terms(np.maximum(p, FLOOR), np.maximum(q, FLOOR)).sum(-1) / np.log(2), 0)


def log_odds(probabilities: ArrayLike) -> Array:
    """Of the first option against the rest. Summing the rest keeps precision where the first is near 1."""
    p = np.asarray(probabilities, float)
    return np.log(np.maximum(p[..., 0], FLOOR)) - np.log(np.maximum(p[..., 1:].sum(-1), FLOOR))


def without_residue(probabilities: Array) -> Array:
    """Of (item, arm, option): an arm that differs from an earlier one by rounding alone is made equal to it.

    A test of signs would find a residue of any size, if one arm always had it.
    """
    clean = probabilities.copy()
    for earlier, later in combinations(range(clean.shape[1]), 2):
        p, q = clean[:, earlier], clean[:, later]
        # Near 0 the bound is relative, since small probabilities carry the log-odds.
        same = (np.abs(p - q) <= FLOOR / 100 + np.minimum(RESIDUE, 1e-3 * np.minimum(p, q))).all(-1)
        clean[same, later] = p[same]
    return clean


def _plain_rel_entr(p: Array, q: Array) -> Array:
    """Three times as fast as SciPy's, which also takes zeros and keeps its digits where p is close to q."""
    terms = p / q
    np.log(terms, out=terms)
    terms *= p
    return terms


def _shares(counts: Array) -> tuple[Array, Array, Array]:
    """Joint, row and column shares, with the table's axes first: NumPy sums short last axes slowly."""
    cells = np.ascontiguousarray(np.moveaxis(counts, (-2, -1), (0, 1)))
    joint = cells / cells.sum((0, 1))
    return joint, joint.sum(1), joint.sum(0)


def _entropy(shares: Array) -> Array:
    return -(shares * np.log2(np.maximum(shares, 1e-300))).sum(0)


def _ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)
