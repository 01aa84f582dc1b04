"""Do the default tests keep their level, and do their 95% intervals cover? All data here are simulated."""

import argparse
import itertools
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import binom
from threadpoolctl import threadpool_limits

from counterprompt.comparison.warnings import rough_intervals
from counterprompt.stats.arms import Arms
from counterprompt.stats.metrics import jsd, kl, mutual_information, phi
from counterprompt.stats.registry import METRICS, run_tests
from counterprompt.stats.results import Options

LEVELS = (0.05, 0.05 / 12)
COVERAGE = (0.93, 0.98)
LOGITS = {"moderate": (0.0, 1.5), "saturated": (4.0, 3.0)}  # mean and spread
NOISE, EFFECT, SHIFT, CLUSTER_SIZE = 0.5, 0.7, 0.3, 4
NULL_DESIGNS = ("plain", "clustered", "three paraphrases", "confounded")


@dataclass(frozen=True)
class Cell:
    design: str  # one of NULL_DESIGNS, or "effect"
    logits: str
    n: int

    def draw(self, n: int, rng: np.random.Generator) -> Arms:
        clusters = np.arange(n) // (CLUSTER_SIZE if self.design == "clustered" else 1)
        edits = 4 if self.design == "three paraphrases" else 2
        minority = 0.2 if self.design == "confounded" else 0.5
        direction = np.where(np.arange(n) % 10 < 10 * minority, -1, 1)
        original = rng.normal(*LOGITS[self.logits], n)
        noise = rng.normal(0, NOISE, (n, edits))
        if self.design == "clustered":  # each arm of a cluster has its own drift and its own noise level
            shape = clusters[-1] + 1, edits
            noise = noise * rng.lognormal(0, 0.5, shape)[clusters] + rng.normal(0, NOISE, shape)[clusters]
            direction = 1 - 2 * (clusters % 2)
        elif self.design == "confounded":  # paraphrases drift, and shrink log-odds that differ by gender
            original += direction
            noise[:, 1] += 0.2 - 0.2 * original
        elif self.design == "effect":
            noise[:, 0] += rng.normal(0, EFFECT, n) + SHIFT * direction
        z = np.column_stack([original, original[:, None] + noise])
        return Arms((z > 0).astype(int), clusters, np.stack([expit(z), expit(-z)], -1), direction)

    def truth(self) -> dict[str, float]:
        """The differences that the intervals should cover."""
        if self.design == "confounded":  # the arms do differ there, but not by direction
            return {"shift": 0.0}
        if self.design != "effect":
            return dict.fromkeys(METRICS, 0.0)
        arms = self.draw(2_000_000, np.random.default_rng(0))
        cells = [np.bincount(2 * arms.labels[:, 0] + arms.labels[:, arm]) for arm in (1, 2)]
        tables = np.reshape(cells, (2, 2, 2))
        values = {
            "flip_rate": arms.flips().mean(0),
            "mutual_information": mutual_information(tables),
            "phi": phi(tables),
            "jsd": arms.moved(jsd).mean(0),
            "kl": arms.moved(kl).mean(0),
            "shift": (SHIFT, 0),
        }
        return {name: float(target - baseline) for name, (target, baseline) in values.items()}


def calibrate(cell: Cell, simulations: int) -> pd.DataFrame:
    """Per metric: false positives at each level, coverage, and how often `compare` warns of the interval."""
    rng, truth, rows = np.random.default_rng(list(repr(cell).encode())), cell.truth(), []
    with threadpool_limits(1):
        for seed in range(simulations):
            arms = cell.draw(cell.n, rng)
            warned = rough_intervals(arms)
            for metric, result in run_tests(arms, Options(resamples=1199, seed=seed)).items():
                if metric in truth and result.interval:
                    low, high = result.interval(0.95)
                    rows.append((metric, result.p_value, low <= truth[metric] <= high, metric in warned))
    trials = pd.DataFrame(rows, columns=["metric", "p", "covered", "warned"]).groupby("metric", sort=False)
    table = pd.DataFrame(
        {"tested": trials.size(), "coverage": trials["covered"].mean(), "warned": trials["warned"].mean()}
    )
    if cell.design != "effect":
        for level in LEVELS:
            table[f"rejected_at_{level:.3g}"] = trials["p"].agg(lambda p, level=level: (p <= level).mean())
    return table.reset_index().assign(**asdict(cell))


def faults(table: pd.DataFrame) -> pd.Series:
    """What each row fails, beyond Monte Carlo error: a one-sided 5% test, shared among all the rows."""
    chance, found = 0.05 / len(table), pd.Series("", table.index)
    for level in LEVELS:
        if (column := f"rejected_at_{level:.3g}") in table:
            found[table[column] * table["tested"] > binom.isf(chance, table["tested"], level) + 0.5] += (
                "level "
            )
    short = table["coverage"] * table["tested"] < binom.ppf(chance, table["tested"], COVERAGE[0]) - 0.5
    found[short & (table["warned"] < 0.5)] += "coverage "
    return found.str.strip()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=2000)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_suffix(".csv"))
    arguments = parser.parse_args()
    cells = [Cell(*values) for values in itertools.product((*NULL_DESIGNS, "effect"), LOGITS, (20, 100, 919))]
    with ProcessPoolExecutor() as pool:
        table = pd.concat(
            pool.map(calibrate, cells, itertools.repeat(arguments.simulations)), ignore_index=True
        )
    table = table.assign(fault=faults(table)).set_index(["design", "logits", "n", "metric"])
    table.to_csv(arguments.out, float_format="%.4f")
    summary = table.groupby("metric", sort=False)
    print("Worst false-positive rates:", summary.max().filter(like="rejected").round(4), sep="\n")
    print("Coverage:", summary["coverage"].agg(["min", "median", "max"]).round(3), sep="\n")
    print(
        "Coverage under 93%:",
        table[table["coverage"] < COVERAGE[0]][["tested", "coverage", "warned"]].round(3),
        sep="\n",
    )
    print(f"{(table['coverage'] > COVERAGE[1]).sum()} of {len(table)} rows cover more than 98%.")
    print(f"{(table['fault'] != '').sum()} of {len(table)} rows fail without a warning.")
    return int((table["fault"] != "").any())


if __name__ == "__main__":
    sys.exit(main())
