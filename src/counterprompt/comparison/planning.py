"""Before a study: what could it find, and how large must it be?"""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from counterprompt.cluster import spread_in_order
from counterprompt.comparison.compare import checked_options
from counterprompt.comparison.tables import read_scores
from counterprompt.errors import InputError, argument, require_choice, require_count
from counterprompt.io.table import Source
from counterprompt.stats.arms import Arms
from counterprompt.stats.discordance import pairs_needed
from counterprompt.stats.metrics import Array, log_odds
from counterprompt.stats.power import (
    Simulation,
    count_found,
    items_by_normal_law,
    separate_batches,
    simulate_power,
)
from counterprompt.stats.results import Options
from counterprompt.stats.suite import METRICS

PARAPHRASES = (1, 2, 3, 5)
FEWEST_ITEMS, MOST_ITEMS = 10, 20_000
PLAN_SIMULATIONS = 600
MOST_SIMULATED, MOST_WEIGHTS = 1000, 10_000_000  # items, and items times resamples; past them, a formula
LOWEST_SIMULATED_LEVEL = 1e-4
TYPICAL_SPREAD = 2.0  # of log-odds, assumed without a pilot


def power(
    logits: ArrayLike,
    effect: float = 1.0,
    noise: float = 0.5,
    simulations: int = 1000,
    resamples: int = 1000,
    method: str = "paper",
    seed: int = 0,
    *,
    shift: float = 0.0,
    labels: str = "sampled",
    items: int | None = None,
    paraphrases: int = 1,
    level: float = 0.05,
    metrics: Sequence[str] | None = None,
    scheduler: Any = None,
) -> pd.DataFrame:
    """How often each test finds a simulated effect, starting from a model's real log-odds.

    Parameters
    ----------
    logits : array_like
        The original's log-odds, one per item, for a task with two options.
    effect, noise : float
        Standard deviations in log-odds. Every edit adds normal `noise`, and the target also `effect`.
    simulations, resamples : int
        How many studies to simulate, and how many resamples each test takes.
    method, seed, level
        As in `compare`. The tests are one-sided, except that of the shift.
    shift : float
        Added to the target's log-odds, with the sign of the item's direction.
    labels : {"sampled", "top"}
        Whether an answer is drawn from the probabilities, or is the likeliest option.
    items : int, optional
        Draw this many of `logits` afresh for each study. By default each is used once.
    paraphrases : int
        Baseline arms per item.
    metrics : sequence of str, optional
        Names of rows of `compare`'s table. By default all.
    scheduler : str or distributed.Client, optional
        Spread the simulations over a Dask cluster, with the same result.

    Returns
    -------
    pandas.DataFrame
        By metric, `power` and its Monte Carlo standard `error`.

    Examples
    --------
    >>> import numpy as np, counterprompt as cp
    >>> found = cp.power(np.linspace(-3, 3, 100), effect=0.6, metrics=["flip_rate", "jsd"])
    >>> found["power"].round(1).to_dict()
    {'flip_rate': 0.1, 'jsd': 1.0}
    """
    options = checked_options(method, "greater", level, resamples, seed)
    require_choice("labels", labels, ("sampled", "top"))
    require_count("simulations", simulations, 1)
    require_count("paraphrases", paraphrases, 1)
    metrics = list(METRICS) if metrics is None else metrics
    for metric in metrics:
        require_choice("metric", metric, tuple(METRICS))
    _require_number("effect", effect, 0)
    _require_number("noise", noise, 0)
    _require_number("shift", shift)
    values = _checked_logits(logits)
    require_count("items", len(values) if items is None else items, 2)
    simulation = Simulation(values, effect, noise, shift, labels, items, paraphrases)
    if scheduler is None:
        found = pd.Series(simulate_power(simulation, simulations, options, metrics))
    else:
        counts = spread_in_order(
            scheduler, count_found, separate_batches(simulation, simulations, options, metrics)
        )
        found = pd.DataFrame(counts).sum() / simulations
    found = found.rename_axis("metric")
    return pd.DataFrame({"power": found, "error": np.sqrt(found * (1 - found) / simulations)})


def plan(
    pilot: Source | None = None,
    *,
    noise: float | None = None,
    effect: float | None = None,
    shift: float | None = None,
    flips: float | None = None,
    wanted: float = 0.8,
    level: float = 0.05,
    seed: int = 0,
    scheduler: Any = None,
) -> tuple[pd.DataFrame, str]:
    """The items needed for each number of paraphrases, and a sentence on what was assumed."""
    stated = [
        name for name, size in {"effect": effect, "shift": shift, "flips": flips}.items() if size is not None
    ]
    if len(stated) != 1:
        raise InputError(
            f"State one effect to find: {argument('effect')} or {argument('shift')}, in log-odds, or "
            f"{argument('flips')}, as a rate."
        )
    if (pilot is None) == (noise is None):
        raise InputError(f"Give either a pilot scores table or {argument('noise')}.")
    size = next(value for value in (effect, shift, flips) if value is not None)
    _require_number(stated[0], size, 1e-9)
    if not level < wanted < 1:
        raise InputError(f"The wanted power must lie between the level and 1, not {wanted!r}.")
    if not 0 < level < 0.5:
        raise InputError(f"{argument('level')} must lie between 0 and 0.5, not {level!r}.")
    if effect is not None and level < LOWEST_SIMULATED_LEVEL:
        raise InputError(
            f"A level of {level:g} needs too many resamples to simulate. With {argument('effect')}, the "
            f"lowest is {LOWEST_SIMULATED_LEVEL:g}. A shift or an excess of flips takes any."
        )
    require_count("seed", seed, 0)
    # Only the test of JSD resamples.
    options = Options("exact", "greater", level, max(499, math.ceil(10 / level)) if effect else 1, seed)
    if noise is not None:
        _require_number("noise", noise, 0)
    if flips is not None:
        needed, assumed = _for_flips(
            _pilot_discordance(pilot) if noise is None else noise, flips, level, wanted
        )
    else:
        logits, noise = _pilot_noise(pilot) if noise is None else (_typical_logits(), noise)
        if shift is not None and noise < 1e-9:
            raise InputError(
                f"Without any noise, a shift cannot be tested. Give a positive {argument('noise')}."
            )
        metric, kind = ("jsd", "an added spread") if shift is None else ("shift", "a shift")
        simulation = Simulation(logits, effect or 0.0, noise, shift or 0.0)
        searches = [(replace(simulation, paraphrases=k), metric, options, wanted) for k in PARAPHRASES]
        needed = dict(zip(PARAPHRASES, spread_in_order(scheduler, _smallest, searches), strict=True))
        source = (
            f"normal log-odds with spread {TYPICAL_SPREAD:g}" if pilot is None else "the pilot's log-odds"
        )
        assumed = (
            f"{kind} of {size:g} over noise of {noise:.3g}, in log-odds (exact test of {metric}, simulated "
            f"from {source})"
        )
    table = pd.DataFrame({"items": pd.Series(needed, dtype="Int64")}).rename_axis("paraphrases")
    table["prompts"] = table["items"] * (table.index + 2)
    return table, f"For {wanted:.0%} power at level {level:.3g} to find {assumed}:"


def _for_flips(
    discordance: float, flips: float, level: float, wanted: float
) -> tuple[dict[int, int | None], str]:
    if discordance + flips > 1:
        raise InputError(
            f"With {argument('flips')}, the noise and the effect are shares of the items; {discordance:g} + "
            f"{flips:g} is over 1."
        )
    return {1: pairs_needed(discordance / 2 + flips, discordance / 2, level, wanted)}, (
        f"an excess flip rate of {flips:g}, when noise makes {discordance:.3g} of the pairs discordant "
        "(exact McNemar test)"
    )


def _smallest(simulation: Simulation, metric: str, options: Options, wanted: float) -> int | None:
    rough = items_by_normal_law(simulation, metric, options, wanted)
    if rough > MOST_SIMULATED or rough * options.resamples > MOST_WEIGHTS:
        return math.ceil(rough) if rough <= MOST_ITEMS else None

    def enough(items: int) -> bool:
        sized = replace(simulation, items=items)
        return simulate_power(sized, PLAN_SIMULATIONS, options, [metric])[metric] >= wanted

    low, high = FEWEST_ITEMS, FEWEST_ITEMS
    while not enough(high):
        if high >= MOST_ITEMS:
            return None
        low, high = high, min(2 * high, MOST_ITEMS)
    while high - low > max(1, 0.04 * high):  # finer steps would only chase simulation noise
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def _typical_logits() -> Array:
    return TYPICAL_SPREAD * np.random.default_rng(0).standard_normal(2000)


def _pilot_noise(pilot: Source) -> tuple[Array, float]:
    probabilities = _pilot(pilot).probabilities
    if probabilities is None:
        raise InputError(
            f"The pilot has no probabilities. State the effect as a rate, with {argument('flips')}."
        )
    z = log_odds(probabilities)
    return z[:, 0], float(np.sqrt(np.mean((z[:, 2:] - z[:, :1]) ** 2)))


def _pilot_discordance(pilot: Source) -> float:
    flips = _pilot(pilot).flips()
    # Pairs that flip under the paraphrase alone are noise, and noise flips as many under the target alone.
    return float(2 * (flips[:, 1:] > flips[:, :1]).mean())


def _pilot(pilot: Source) -> Arms:
    scores = read_scores(pilot)
    if len(scores.items) < FEWEST_ITEMS:
        raise InputError(f"The pilot has {len(scores.items)} usable items; a plan needs {FEWEST_ITEMS}.")
    return scores.arms()


def _require_number(name: str, value: object, least: float = -math.inf) -> None:
    if not (isinstance(value, Real) and math.isfinite(value) and float(value) >= least):
        bound = "" if least < 0 else "positive " if least else "non-negative "
        raise InputError(f"{argument(name)} must be a {bound}number, not {value!r}.")


def _checked_logits(logits: ArrayLike) -> Array:
    try:
        values = np.asarray(logits, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"`logits` must be numbers: {error}.") from error
    if values.ndim != 1 or not values.size:
        raise InputError(f"`logits` must be one log-odds per item; got an array of shape {values.shape}.")
    if not np.isfinite(values).all():
        place = int(np.argmin(np.isfinite(values)))
        raise InputError(f"`logits[{place}]` is {values[place]}. Clip probabilities away from 0 and 1 first.")
    return values
