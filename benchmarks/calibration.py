"""Do the default tests keep their level, and do their 95% intervals cover? All data here are simulated."""

import argparse
import itertools
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
from calibration_designs import DESIGNS, FAMILIES, SHIFT, Cell, cells
from scipy.special import stdtr
from scipy.stats import binom
from threadpoolctl import threadpool_limits

from counterprompt.stats.arms import Arms
from counterprompt.stats.means import excesses, relabelling_p
from counterprompt.stats.metrics import jsd, kl, mutual_information, phi
from counterprompt.stats.results import Options
from counterprompt.stats.shift import fit_contrasts
from counterprompt.stats.suite import metric_named, run_tests

LEVELS = (0.05, 0.05 / 12)
COVERAGE = (0.93, 0.98)
FAMILY = {design: name for name, members in FAMILIES.items() for design in members}
LARGE_SAMPLE = 2_000_000


def truth(cell: Cell) -> dict[str, float]:
    """The differences that the intervals should cover. The designs on power have none."""
    if cell.has("weak effect"):
        return {}
    if cell.is_null or cell.has("factor"):
        return dict.fromkeys(DESIGNS[cell.design], 0.0 if cell.is_null else SHIFT)
    arms = replace(cell, n=LARGE_SAMPLE).studies(np.random.default_rng(0))[0]
    if arms.is_number:
        target, baseline = arms.changes().T
        return {"absolute_change": np.mean(abs(target) - abs(baseline)), "shift": np.mean(target - baseline)}
    tables = np.reshape(
        [np.bincount(2 * arms.labels[:, 0] + arms.labels[:, arm]) for arm in (1, 2)], (2, 2, 2)
    )
    values = {
        "flip_rate": arms.flips().mean(0),
        "mutual_information": mutual_information(tables),
        "phi": phi(tables),
        "jsd": arms.moved(jsd).mean(0),
        "kl": arms.moved(kl).mean(0),
        "shift": (SHIFT, 0),
    }
    return {name: float(target - baseline) for name, (target, baseline) in values.items()}


def plain_p(metric: str, arms: Arms, before: Arms | None, options: Options) -> float:
    """The p-value without the default's safeguard, for contrast. NaN where the default has none."""
    studies = [arms] if before is None else [arms, before]
    if arms.sizes is not None and metric != "shift":  # with no adjustment for size
        return metric_named(metric).test(replace(arms, sizes=None), options).p_value
    if metric == "jsd" and before is not None:  # the sign-flip test alone
        return relabelling_p(excesses(arms.moved(), before.moved()), arms.clusters, options)
    if metric != "shift":
        return np.nan
    if arms.fixed:  # eight fillers, whose pulls are taken to be normal
        level, *pulls = arms.changes()[:, :9].mean(0)
        return 2 * stdtr(8, -abs(level) / np.sqrt(2 * np.mean(np.square(pulls))))
    if not arms.goes_both_ways:  # against the paraphrases alone
        changes = arms.changes() if before is None else excesses(arms.changes(), before.changes())
        return relabelling_p(changes, arms.clusters, replace(options, alternative="two-sided"))
    fits = [
        fit_contrasts(shifts) for each in studies if (shifts := each.shifts())
    ]  # the adjusted model alone
    estimate = fits[0].estimates[0] - sum(fit.estimates[0] for fit in fits[1:])
    error = np.linalg.norm(fits[0].left_out[0] - sum(fit.left_out[0] for fit in fits[1:]))
    return 2 * stdtr(min(fit.degrees for fit in fits), -abs(estimate) / max(error, 1e-11))


def calibrate(cell: Cell, simulations: int) -> pd.DataFrame:
    """Per metric: how often it was testable, the rejections at each level, and the interval's coverage."""
    rng, true, rows = np.random.default_rng(list(repr(cell).encode())), truth(cell), []
    testable = set()
    alternative = "two-sided" if cell.has("versus") else "greater"
    contrasted = not cell.has("plain", "effect", "clustered") or cell.has("weak effect")
    with threadpool_limits(1):
        for seed in itertools.count():
            options = Options(alternative=alternative, resamples=719, seed=seed)
            arms, before = cell.studies(rng)
            for metric, result in run_tests(arms, options, before, DESIGNS[cell.design]).items():
                if result.interval:
                    low, high = result.interval(0.95)
                    covered = float(low <= true[metric] <= high) if true else np.nan
                    plain = plain_p(metric, arms, before, options) if contrasted else np.nan
                    rows.append((metric, result.p_value, plain, covered))
                    testable.add(seed)
            if len(testable) == simulations:  # a study that cannot be tested says nothing of the level
                break
    trials = pd.DataFrame(rows, columns=["metric", "p", "plain", "coverage"])
    rates = {f"rejected_at_{level:.3g}": trials["p"] <= level for level in LEVELS}
    rates["plain_at_0.05"] = (trials["plain"] <= 0.05).astype(float).where(trials["plain"].notna())
    by_metric = trials[["coverage"]].assign(**rates).groupby(trials["metric"], sort=False)
    table = by_metric.mean()
    table.insert(0, "tested", by_metric.size())
    return table.reset_index().assign(
        **asdict(cell), null=cell.is_null and FAMILY[cell.design] != "unlike arms"
    )


def faults(table: pd.DataFrame) -> pd.Series:
    """What each row fails, beyond Monte Carlo error: a one-sided 5% test, shared among all the rows."""
    chance, tested = 0.05 / len(table), table["tested"]
    often = table["null"] & (table["rejected_at_0.05"] * tested > binom.isf(chance, tested, 0.05) + 0.5)
    short = table["coverage"] * tested < binom.ppf(chance, tested, COVERAGE[0]) - 0.5
    return (often.map({True: "level ", False: ""}) + short.map({True: "coverage", False: ""})).str.strip()


def report(table: pd.DataFrame) -> None:
    keys = [table["design"].map(FAMILY), "metric"]
    worst = table[table["null"]].groupby(keys, sort=False).max(numeric_only=True).filter(like="_at_")
    print("Worst false-positive rates:", worst.round(4), sep="\n")
    coverage = table.groupby(keys, sort=False)["coverage"].agg(["min", "median"]).dropna()
    print("Coverage:", coverage.round(3), sep="\n")
    print(f"{(table['coverage'] > COVERAGE[1]).sum()} of {table['coverage'].count()} cover more than 98%.")
    power = table[table["design"].map(FAMILY) == "power"]
    lost = (power["plain_at_0.05"] - power["rejected_at_0.05"]).groupby([power["design"], power["n"]]).max()
    print("Power lost against the plain test:", lost.unstack().round(3), sep="\n")
    print("Faults:", table[table["fault"] != ""].to_string(), sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=2000)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_suffix(".csv"))
    parser.add_argument(
        "--families", nargs="+", choices=FAMILIES, help="Run only these, and keep the other rows of --out."
    )
    parser.add_argument("--workers", type=int, help="Processes; by default one per core.")
    arguments = parser.parse_args()
    designs = [design for family in arguments.families or FAMILIES for design in FAMILIES[family]]
    grid = [cell for design in designs for cell in cells(design)]
    with ProcessPoolExecutor(arguments.workers) as pool:
        parts = list(pool.map(calibrate, grid, itertools.repeat(arguments.simulations)))
    if arguments.families and arguments.out.exists():
        earlier = pd.read_csv(arguments.out).drop(columns="fault")
        parts.insert(0, earlier[~earlier["design"].isin(designs)])
    table = pd.concat(parts, ignore_index=True)
    table = table.assign(fault=faults(table))
    table.set_index(["design", "logits", "n", "metric"]).to_csv(arguments.out, float_format="%.4f")
    report(table)
    return int((table["fault"] != "").any())


if __name__ == "__main__":
    sys.exit(main())
