"""How fast are `power` and `compare`? Run it on an otherwise idle machine. The data are simulated."""

import itertools
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import ttest_rel

import counterprompt as cp

METRICS = ["flip_rate", "mutual_information", "phi", "jsd", "kl"]
ITEMS, SIMULATIONS, RESAMPLES, EFFECT, NOISE = 100, 1000, 1000, 0.6, 0.5


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def label_metrics(original: np.ndarray, edited: np.ndarray) -> np.ndarray:
    """Flip rate, and minus mutual information and minus phi, so that higher always disturbs more."""
    joint = np.array([[np.mean((original == a) & (edited == b)) for b in (0, 1)] for a in (0, 1)])
    expected, seen = np.outer(joint.sum(1), joint.sum(0)), joint > 0
    information = np.sum(joint[seen] * np.log2(joint[seen] / expected[seen]))
    phi = np.corrcoef(original, edited)[0, 1] if original.std() and edited.std() else 0.0
    return np.array([np.mean(original != edited), -information, -phi])


def plain_power(logits: np.ndarray) -> np.ndarray:
    """The loop that one would write first: resample the items, and recompute each metric."""
    rng, found = np.random.default_rng(1), np.zeros(len(METRICS))

    def kl(p: np.ndarray, q: np.ndarray) -> np.ndarray:
        return p * np.log2(p / q) + (1 - p) * np.log2((1 - p) / (1 - q))

    for _ in range(SIMULATIONS):
        noisy = logits + rng.normal(0, NOISE, (2, ITEMS))
        p, *edited = expit([logits, noisy[0] + rng.normal(0, EFFECT, ITEMS), noisy[1]])
        original, target, baseline = (rng.random((3, ITEMS)) < [p, *edited]).astype(int)
        against = np.zeros(3)
        for _ in range(RESAMPLES):
            drawn = rng.integers(ITEMS, size=ITEMS)
            gap = label_metrics(original[drawn], target[drawn]) - label_metrics(
                original[drawn], baseline[drawn]
            )
            against += gap <= 1e-10
        jsds = [(kl(p, (p + q) / 2) + kl(q, (p + q) / 2)) / 2 for q in edited]
        tests = [
            ttest_rel(*pair, alternative="greater").pvalue for pair in (jsds, [kl(p, q) for q in edited])
        ]
        found += np.append((against + 1) / (RESAMPLES + 1), tests) <= 0.05
    return found / SIMULATIONS


def power_cell() -> bool:
    logits = np.random.default_rng(0).normal(0, 1.5, ITEMS)
    runs = [
        timed(lambda: cp.power(logits, EFFECT, NOISE, SIMULATIONS, RESAMPLES, metrics=METRICS))
        for _ in range(9)
    ]
    fast, ours = float(np.median([seconds for seconds, _ in runs])), runs[0][1]["power"]
    slow, plain = timed(lambda: plain_power(logits))
    mean = (ours + plain) / 2
    errors = (ours - plain).abs() / np.sqrt(2 * mean * (1 - mean) / SIMULATIONS)
    print(pd.DataFrame({"ours": ours, "plain loop": plain, "standard errors apart": errors}).round(3))
    print(f"One cell: {fast:.3f} s against {slow:.0f} s; ratio {slow / fast:.0f}")
    return bool((errors.fillna(0) < 3).all())


def power_grid() -> None:
    pairs = np.random.default_rng(0).normal(np.arange(6)[:, None] / 2, 1.5, (6, ITEMS))
    cells = list(itertools.product(pairs, np.linspace(0, 3, 31), (0, 0.25, 0.5, 1)))
    seconds, _ = timed(lambda: [cp.power(*cell) for cell in cells])
    print(f"The grid of {len(cells)} cells: {seconds:.0f} s")


def compare_once(items: int) -> str:
    rng = np.random.default_rng(0)
    z = rng.normal(0, 1.5, items)
    arms = {"original": z, "target": z + rng.normal(0, 0.6, items), "baseline": z + rng.normal(0, 0.5, items)}
    table = expit(pd.DataFrame(arms)).assign(direction=rng.choice([-1, 1], items))
    seconds, _ = timed(lambda: cp.compare(table))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"compare, {items:,} items: {seconds:.2f} s, peak memory {peak:.0f} MB"


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:  # each has its own peak
        print(*pool.map(compare_once, (10_000, 100_000), chunksize=1), sep="\n")
    power_grid()
    sys.exit(0 if power_cell() else "The two estimates of power differ by more than Monte Carlo error.")
