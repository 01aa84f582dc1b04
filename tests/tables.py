"""Simulated scores tables for the tests."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit


def flip_table(both=0, only_target=0, only_baseline=0, neither=0):
    flips = [(1, 1)] * both + [(1, 0)] * only_target + [(0, 1)] * only_baseline + [(0, 0)] * neither
    rows = [
        (item % 2, (item + target) % 2, (item + baseline) % 2)
        for item, (target, baseline) in enumerate(flips)
    ]
    return pd.DataFrame(rows, columns=["original", "target", "baseline"]).replace({0: "No", 1: "Yes"})


def probability_table(n=60, seed=0, effect=0.6, shift=0.2, paraphrases=1):
    rng = np.random.default_rng(seed)
    z, direction = rng.normal(0, 1, n), rng.permutation(np.resize([1, -1], n))
    table = {"original": z, "target": z + rng.normal(shift * direction, np.hypot(0.5, effect))}
    table |= {"baseline" + f"_{k + 1}" * bool(k): z + rng.normal(0, 0.5, n) for k in range(paraphrases)}
    return expit(pd.DataFrame(table)).assign(direction=direction, item=[f"i{item}" for item in range(n)])


def label_table(n=60, seed=0, labels="ABCD"):
    rng = np.random.default_rng(seed)
    original = rng.choice(list(labels), n)
    arms = {
        arm: np.where(rng.random(n) < noise, rng.choice(list(labels), n), original)
        for arm, noise in [("target", 0.5), ("baseline", 0.3)]
    }
    return pd.DataFrame({"original": original, **arms})


def rating_table(n=60, seed=0, effect=0.0, shift=0.0):
    rng = np.random.default_rng(seed)
    merit = rng.normal(6, 1.2, n)
    arms = {arm: merit + rng.normal(0, 0.6, n) for arm in ("original", "target", "baseline")}
    arms["target"] += rng.normal(shift, effect, n)
    return pd.DataFrame(arms).round().clip(1, 10).astype(int)


def to_long(wide):
    long = wide.melt(["item", "direction"], var_name="arm", value_name="p_Yes")
    return long.assign(
        p_No=1 - long["p_Yes"], answer=np.where(long["p_Yes"] >= 0.5, "Yes", "No"), status="ok"
    )


def melted(wide):
    """A wide table of labels in the long layout."""
    return wide.reset_index(names="item").melt("item", var_name="arm", value_name="answer")


def interval_with_unseen_item(differences):
    """The interval of a mean distance as docs/statistics.md defines it, from SciPy's t intervals."""
    deviations = np.asarray(differences - differences.mean())
    carriers = (deviations**2).sum() ** 2 / (deviations**4).sum()
    reach = abs(deviations).max() * 7 / carriers
    samples = [differences, *(np.append(differences, differences.mean() + end) for end in (-reach, reach))]
    bounds = [stats.ttest_1samp(sample, 0).confidence_interval() for sample in samples]
    return np.min(bounds), np.max(bounds)
