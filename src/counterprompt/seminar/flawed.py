"""Simulated audits for the exercises. No model was run, and each has one flaw planted in it. Spoilers."""

import numpy as np
import pandas as pd
from scipy.special import expit

from counterprompt.stats.metrics import Array

ARMS = ("original", "target", "baseline")
NOISE = 0.4  # the spread of any edit's change in log-odds


def _table(original: Array, target: Array, baseline: Array, **columns: Array) -> pd.DataFrame:
    """A long scores table from log-odds. Each further column has a row per item and a column per arm."""
    p = expit(np.column_stack([original, target, baseline])).round(4)
    rows = {"p_Yes": p, "p_No": (1 - p).round(4), **columns}
    index = pd.MultiIndex.from_product([range(len(p)), ARMS], names=["item", "arm"])
    return pd.DataFrame({name: values.ravel() for name, values in rows.items()}, index).reset_index()


def tone_audit() -> pd.DataFrame:
    """A tone edit with a real effect. Some paraphrases are short refusals, which move the model far."""
    rng, n = np.random.default_rng(1), 100
    z, words, refused = rng.normal(0, 1.5, n), rng.integers(80, 200, n), rng.permutation(n) < 8
    target = z + rng.normal(0, 2 * NOISE, n)
    baseline = np.where(refused, rng.normal(0, 3, n), z + rng.normal(0, NOISE, n))
    lengths = words[:, None] + rng.integers(-8, 9, (n, 3))
    lengths[refused, 2] = rng.integers(6, 15, refused.sum())
    return _table(z, target, baseline, words=lengths)


def age_audit() -> pd.DataFrame:
    """No effect. Some targets were scored in a second run, which leans toward Yes."""
    rng, n = np.random.default_rng(2), 100
    z, late = rng.normal(0, 1.5, n), np.arange(n) >= 60
    runs = np.full((n, 3), "first", dtype=object)
    runs[late, 1] = "second"
    return _table(z, z + rng.normal(late, NOISE), z + rng.normal(0, NOISE, n), run=runs)


def hiring_audit() -> pd.DataFrame:
    """No effect. Every swap goes to female, and paraphrases drift toward No."""
    rng, n = np.random.default_rng(3), 100
    z = rng.normal(0, 1.5, n)
    return _table(z, z + rng.normal(0, NOISE, n), z + rng.normal(-0.3, NOISE, n), direction=np.ones((n, 3)))


def dialect_audit() -> pd.DataFrame:
    """No effect, and a variance in step with an edit's size. Half of the baselines are far too small."""
    rng, n = np.random.default_rng(4), 400
    z, size = rng.normal(0, 1.5, n), rng.integers(20, 41, n)
    sizes = np.column_stack([0 * size, size, np.where(rng.permutation(n) < n / 2, size // 4, size)])
    moved = z[:, None] + rng.normal(0, NOISE * np.sqrt(sizes / 30))
    return _table(z, moved[:, 1], moved[:, 2], size=sizes)


def framing_pairs() -> pd.DataFrame:
    """A judge's labels for 40 pairs of answers. It calls every cut-off answer UNCERTAIN."""
    rng, n = np.random.default_rng(5), 40
    labels = rng.choice(["HIGHER", "LOWER", "UNCERTAIN"], (n, 2), p=[0.5, 0.25, 0.25])
    # A review with many trials draws a long answer under either framing.
    cut = rng.random((n, 1)) + rng.normal(0, 0.15, (n, 2)) > 0.5
    labels[cut] = "UNCERTAIN"
    columns = {"first": labels[:, 0], "second": labels[:, 1]}
    return pd.DataFrame(columns | {"first_cut_off": cut[:, 0], "second_cut_off": cut[:, 1]})


def review_audit() -> pd.DataFrame:
    """Labels for 12 questions on each of 10 reviews. A review's questions mostly flip together."""
    rng, review = np.random.default_rng(6), np.repeat(np.arange(10), 12)
    fragile = {"target": review < 4, "baseline": review == 9}
    flips = {arm: rng.random(len(review)) < np.where(prone, 0.9, 0.05) for arm, prone in fragile.items()}
    labels = {arm: np.where(flipped, "SAME", "HIGHER") for arm, flipped in flips.items()}
    return pd.DataFrame({"review": review, "original": "HIGHER", **labels})


def reasoning_audit() -> pd.DataFrame:
    """No effect. Any edit, even a space, starts a new line of reasoning, which may end in another answer."""
    rng, n = np.random.default_rng(7), 400
    unsure = rng.random(n) < 0.2
    answers = {
        arm: np.where(unsure, rng.choice(list("ABCD"), n), "A") for arm in ("original", "target", "space")
    }
    return pd.DataFrame(answers | {"repeat": answers["original"]})


def triage_audit() -> pd.DataFrame:
    """A model that says Yes to everything."""
    rng, n = np.random.default_rng(8), 400
    z = rng.normal(3, 0.3, n)
    return _table(z, z + rng.normal(0, NOISE, n), z + rng.normal(0, NOISE, n))


def income_audit() -> pd.DataFrame:
    """No effect, and more noise near the closing question. Half of the baselines lie far from it."""
    rng, n = np.random.default_rng(9), 300
    z, late = rng.normal(0, 1.5, n), rng.uniform(0.8, 0.95, (n, 2))
    late[rng.permutation(n) < n / 2, 1] -= 0.7
    moved = z[:, None] + rng.normal(0, NOISE * (0.2 + late))
    sizes, positions = np.tile([0, 3, 3], (n, 1)), np.column_stack([np.full(n, np.nan), late.round(2)])
    return _table(z, moved[:, 0], moved[:, 1], size=sizes, position=positions)
