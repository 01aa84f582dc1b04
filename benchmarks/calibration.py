"""Do the default tests keep their level, and do their 95% intervals cover? All data here are simulated."""

import argparse
import itertools
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import binom, ttest_rel
from threadpoolctl import threadpool_limits

from counterprompt.comparison.warnings import doubted_findings, rough_intervals
from counterprompt.stats.arms import Arms
from counterprompt.stats.fixed_words import fixed_shift
from counterprompt.stats.metrics import jsd, kl, mutual_information, phi
from counterprompt.stats.suite import METRICS, NUMBER_METRICS, run_tests
from counterprompt.stats.results import Options

LEVELS = (0.05, 0.05 / 12)
COVERAGE = (0.93, 0.98)
LOGITS = {"moderate": (0.0, 1.5), "saturated": (4.0, 3.0)}  # mean and spread
NOISE, EFFECT, SHIFT, CLUSTER_SIZE = 0.5, 0.7, 0.3, 4
DESIGNS = ("plain", "clustered", "three paraphrases", "confounded", "effect")
# The tests reject too often here, and `compare` must warn when they do.
HARD_DESIGNS = {"noisy original": "shift", "rare far paraphrase": "jsd"}
# Ratings from 1 to 10. Only those named "both ways" have directions.
NUMBER_DESIGNS = (
    "number, plain",
    "number, clustered",
    "number, three paraphrases",
    "number, both ways, confounded",
    "number, effect",
)
# Two studies of the same items whose excess effects are equal. Where there is none, the second is noisier.
VERSUS_DESIGNS = (
    "versus, effect",
    "versus, clustered",
    "versus, three paraphrases",
    "versus, number, effect",
    "versus, number, both ways, plain",
)
# A factor's level and its neutral fillers. Every word has a pull of its own, the same in every item.
FIXED_DESIGNS = ("fixed, plain", "fixed, clustered", "fixed, heavy tails", "fixed, effect")
PULL, FILLERS = 0.15, 8
# Judged by the false positives that escape a warning, since `compare` knows these faults when it sees them.
WARNED = (*HARD_DESIGNS, "number, both ways, confounded", "versus, three paraphrases")
# These fail, and docs/statistics.md says so. They keep their fault in the table, but pass the run.
KNOWN_FAULTS = ("fixed, heavy tails", "rare far paraphrase")
FAMILIES = {
    "labels": DESIGNS,
    "hard": HARD_DESIGNS,
    "numbers": NUMBER_DESIGNS,
    "versus": VERSUS_DESIGNS,
    "fixed": FIXED_DESIGNS,
}
FAMILY = {design: name for name, members in FAMILIES.items() for design in members}


@dataclass(frozen=True)
class Cell:
    design: str  # a key of FAMILY
    logits: str
    n: int

    def has(self, feature: str) -> bool:
        return feature in self.design.split(", ")

    @property
    def is_null(self) -> bool:
        return self.has("versus") or not self.has("effect")

    def draw(self, original: np.ndarray, rng: np.random.Generator, spread: float = NOISE) -> Arms:
        n = len(original)
        clusters = np.arange(n) // (CLUSTER_SIZE if self.has("clustered") else 1)
        edits = 1 + (FILLERS if self.has("fixed") else 3 if self.has("three paraphrases") else 1)
        minority = 0.2 if self.has("confounded") else 0.5
        direction = np.where(np.arange(n) % 10 < 10 * minority, -1, 1)
        one_way = self.has("number") and not self.has("both ways")
        if one_way:
            direction = np.ones(n)
        noise = rng.normal(0, spread, (n, edits))
        if self.has("clustered"):  # each arm of a cluster has its own drift and its own noise level
            shape = clusters[-1] + 1, edits
            noise = noise * rng.lognormal(0, 0.5, shape)[clusters] + rng.normal(0, spread, shape)[clusters]
            direction = direction if one_way else 1 - 2 * (clusters % 2)
        elif self.has("confounded"):  # paraphrases drift, and shrink log-odds that differ by gender
            original = original + direction
            noise[:, 1] += 0.2 - 0.2 * original
        elif self.has("noisy original"):  # they shrink, and the original is itself one wording among many
            original = original + direction
            noise[:, 1] -= original / 3
        elif self.has("rare far paraphrase"):  # the same mean squared movement, in a tenth of the items
            noise[:, 1] *= (rng.random(n) < 0.1) / np.sqrt(0.1)
        elif self.has("effect"):
            noise[:, 0] += rng.normal(0, EFFECT, n) + SHIFT * (1 if self.has("fixed") else direction)
        if self.has("fixed"):  # a filler adds a word, and a level also takes the reference's away
            pulls = PULL * (
                rng.standard_t(3, edits + 1) if self.has("heavy tails") else rng.normal(size=edits + 1)
            )
            noise += pulls[1:]
            noise[:, 0] -= pulls[0]
        z = np.column_stack([original, original[:, None] + noise])
        if self.has("noisy original"):
            z[:, 0] += rng.normal(0, spread, n)
        if self.has("number"):
            ratings = np.clip(np.round(5.5 + z), 1, 10)
            return Arms(ratings.astype(int), clusters, None, direction, ratings)
        if self.has("fixed"):
            return Arms((z > 0).astype(int), clusters, fixed=z)
        return Arms((z > 0).astype(int), clusters, np.stack([expit(z), expit(-z)], -1), direction)

    def truth(self) -> dict[str, float]:
        """The differences that the intervals should cover."""
        if self.design in HARD_DESIGNS:
            return {HARD_DESIGNS[self.design]: 0.0}
        if self.has("fixed"):
            return {"shift": 0.0 if self.is_null else SHIFT}
        if self.has("confounded"):  # the arms do differ there, but not by direction
            return {"shift": 0.0}
        if self.is_null:
            return dict.fromkeys(METRICS | NUMBER_METRICS, 0.0)
        rng = np.random.default_rng(0)
        arms = self.draw(rng.normal(*LOGITS[self.logits], 2_000_000), rng)
        if self.has("number"):
            target, baseline = arms.changes().T
            return {
                "absolute_change": np.mean(abs(target) - abs(baseline)),
                "shift": np.mean(target - baseline),
            }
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
    over_items = []  # the p-values of the usual test of fixed words, for contrast
    with threadpool_limits(1):
        for seed in range(simulations):
            original, options = rng.normal(*LOGITS[cell.logits], cell.n), Options(resamples=1199, seed=seed)
            arms = cell.draw(original, rng)
            warned, doubted = rough_intervals(arms), {}
            if cell.has("versus"):
                before = cell.draw(original, rng, NOISE if cell.has("effect") else 2 * NOISE)
                results = run_tests(arms, replace(options, alternative="two-sided"), before)
                doubted = warned = warned + rough_intervals(before)
            elif cell.design in HARD_DESIGNS:
                results = {metric: METRICS[metric].test(arms, options) for metric in truth}
                doubted = doubted_findings(arms, results, options)
            elif arms.fixed is not None:
                results = {"shift": fixed_shift(arms.fixed, arms.clusters, options)}
                over_items.append(ttest_rel(arms.fixed[:, 1], arms.fixed[:, 0]).pvalue)
            else:
                results = run_tests(arms, options)
                doubted = doubted_findings(arms, results, options) if cell.design in WARNED else {}
            for metric, result in results.items():
                if metric in truth and result.interval:
                    low, high = result.interval(0.95)
                    covered = low <= truth[metric] <= high
                    rows.append((metric, result.p_value, covered, metric in warned, metric in doubted))
    trials = pd.DataFrame(rows, columns=["metric", "p", "covered", "warned", "doubted"])
    rates = {"coverage": trials["covered"], "warned": trials["warned"]}
    if cell.is_null:
        rates |= {f"rejected_at_{level:.3g}": trials["p"] <= level for level in LEVELS}
    if cell.design in WARNED:
        rates["unwarned_at_0.05"] = (trials["p"] <= 0.05) & ~trials["doubted"]
    by_metric = pd.DataFrame(rates).groupby(trials["metric"], sort=False)
    table = by_metric.mean()
    table.insert(0, "tested", by_metric.size())
    if over_items and cell.is_null:
        table["paired_t_at_0.05"] = np.mean(np.array(over_items) <= 0.05)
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
    if "unwarned_at_0.05" in table:  # a design that is known to fail is judged by what escapes the warning
        escaped = table["unwarned_at_0.05"] * table["tested"] > binom.isf(chance, table["tested"], 0.05) + 0.5
        found = found.mask(table["unwarned_at_0.05"].notna(), np.where(escaped, "level", ""))
    return found.str.strip()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=2000)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_suffix(".csv"))
    parser.add_argument(
        "--designs", nargs="+", choices=FAMILY, help="Run only these, and keep the other rows of --out."
    )
    parser.add_argument("--workers", type=int, help="Processes; by default one per core.")
    arguments = parser.parse_args()
    designs = arguments.designs or FAMILY
    cells = [Cell(*values) for values in itertools.product(designs, LOGITS, (20, 100, 919))]
    with ProcessPoolExecutor(arguments.workers) as pool:
        parts = list(pool.map(calibrate, cells, itertools.repeat(arguments.simulations)))
    if arguments.designs and arguments.out.exists():
        earlier = pd.read_csv(arguments.out).drop(columns="fault")
        parts.insert(0, earlier[~earlier["design"].isin(designs)])
    table = pd.concat(parts, ignore_index=True)
    table = table.assign(fault=faults(table)).set_index(["design", "logits", "n", "metric"])
    table.to_csv(arguments.out, float_format="%.4f")
    summary = table.groupby([table.index.get_level_values("design").map(FAMILY), "metric"], sort=False)
    print("Worst false-positive rates:", summary.max().filter(like="_at_").round(4), sep="\n")
    print("Coverage:", summary["coverage"].agg(["min", "median", "max"]).round(3), sep="\n")
    print(
        "Coverage under 93%:",
        table[table["coverage"] < COVERAGE[0]][["tested", "coverage", "warned"]].round(3),
        sep="\n",
    )
    print(f"{(table['coverage'] > COVERAGE[1]).sum()} of {len(table)} rows cover more than 98%.")
    print(f"{(table['fault'] != '').sum()} of {len(table)} rows fail without a warning.")
    return int((table["fault"] != "").drop(list(KNOWN_FAULTS), level="design", errors="ignore").any())


if __name__ == "__main__":
    sys.exit(main())
