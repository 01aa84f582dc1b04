"""Simulated power of the six tests, for two options.

Every simulation in a batch shares its resampling weights, so that a test is one matrix product.
"""

import copy
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import stats
from scipy.special import expit

from counterprompt.stats.association import ASSOCIATIONS
from counterprompt.stats.metrics import METRICS, Array, jsd, kl
from counterprompt.stats.results import TIE, Options
from counterprompt.stats.shift import freedom

BATCH = 250  # simulations
LARGEST_LOOKUP = 128  # items; the table of all cross-tabulations grows with the cube
NUMBERS_AT_ONCE = 4_000_000
LARGE_SAMPLE = 100_000  # items, from which the moments of one item are taken


@dataclass(frozen=True)
class World:
    """Each arm is the original's log-odds plus noise. The target also gets a spread and a shift."""

    logits: Array
    effect: float = 0.0
    noise: float = 0.5
    shift: float = 0.0
    labels: str = "sampled"
    items: int | None = None  # drawn from `logits` with replacement; None takes each of them once
    paraphrases: int = 1

    def draw(self, simulations: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Log-odds and labels as (simulation, item, arm), and each item's direction."""
        shape = simulations, self.items or len(self.logits)
        original = rng.choice(self.logits, shape) if self.items else np.broadcast_to(self.logits, shape)
        direction = rng.permuted(np.broadcast_to(1 - 2 * (np.arange(shape[1]) % 2), shape), axis=1)
        spread = np.array([0, np.hypot(self.effect, self.noise), *[self.noise] * self.paraphrases])
        z = original[:, :, None] + spread * rng.standard_normal((*shape, len(spread)))
        z[:, :, 1] += self.shift * direction
        return z, (rng.random(z.shape) < expit(z)) if self.labels == "sampled" else z > 0, direction


def simulate_power(
    world: World, simulations: int, options: Options, metrics: Collection[str] = METRICS
) -> dict[str, float]:
    rng = options.rng()
    found = [count_found(world, size, options, metrics, rng) for size in _batches(world, simulations)]
    return {name: sum(part[name] for part in found) / simulations for name in metrics}


def items_by_normal_law(world: World, metric: str, options: Options, wanted: float) -> float:
    """The items that give the exact test of "jsd" or of "shift" the `wanted` power, if they are many."""
    if metric == "shift":
        spread = world.noise * np.sqrt(1 + 1 / world.paraphrases)
        return float(
            ((stats.norm.isf(options.level / 2) + stats.norm.ppf(wanted)) * spread / world.shift) ** 2
        )

    def divergences(effect: float) -> Array:
        z = replace(world, effect=effect, items=LARGE_SAMPLE).draw(1, options.rng())[0][0]
        probabilities = np.stack([expit(z), expit(-z)], axis=-1)
        return jsd(probabilities[:, :1], probabilities[:, 1:])

    values = divergences(world.effect)
    # The same draws without the effect cancel nearly all the error of a small mean.
    excess = (values[:, 0] - divergences(0)[:, 0]).mean() * world.paraphrases / (world.paraphrases + 1)
    relabelled, observed = np.sqrt(values.var(1).mean()), (values[:, 0] - values.mean(1)).std()
    reach = stats.norm.isf(options.level) * relabelled + stats.norm.ppf(wanted) * observed
    return float((reach / excess) ** 2) if excess > 0 else np.inf


def count_found(
    world: World, simulations: int, options: Options, metrics: Collection[str], rng: np.random.Generator
) -> dict[str, int]:
    p_values = simulated_p_values(*world.draw(simulations, rng), options, rng, metrics)
    return {name: int((p_values[name] <= options.level).sum()) for name in metrics}


def separate_batches(
    world: World, simulations: int, options: Options, metrics: Collection[str]
) -> Iterator[tuple[World, int, Options, Collection[str], np.random.Generator]]:
    """Arguments for `count_found` that any machine can run, and whose sum is `simulate_power`'s to the digit.

    Each batch gets the generator as it would find it, so its draws are made here too, and thrown away.
    """
    rng = options.rng()
    for size in _batches(world, simulations):
        yield world, size, options, metrics, copy.deepcopy(rng)
        _weights(world.draw(size, rng)[0], options, rng, metrics)


def _batches(world: World, simulations: int) -> list[int]:
    numbers = (world.items or len(world.logits)) * (world.paraphrases + 2)
    batch = int(np.clip(NUMBERS_AT_ONCE // numbers, 1, BATCH))
    return [min(batch, simulations - done) for done in range(0, simulations, batch)]


def simulated_p_values(
    z: Array,
    labels: Array,
    direction: Array,
    options: Options,
    rng: np.random.Generator,
    metrics: Collection[str] = METRICS,
) -> dict[str, Array]:
    """One p-value per simulation for "the target disturbs more"; NaN where `compare` would give none."""
    paper, p_values = options.method == "paper", {}
    weights = _weights(z, options, rng, metrics)
    if "flip_rate" in metrics:
        p_values["flip_rate"] = _flips_p(labels[:, :, 1:] != labels[:, :, :1], weights, paper)
    if set(ASSOCIATIONS) & set(metrics):
        constant = np.any(np.all(labels == labels[:, :1], axis=1), axis=1)
        tested = (_bootstrapped_associations if paper else _relabelled_associations)(labels, weights)
        p_values |= {name: np.where(constant, np.nan, p) for name, p in tested.items()}
    probabilities = np.stack([expit(z), expit(-z)], axis=-1)
    for name, divergence in {"jsd": jsd, "kl": kl}.items():
        if name in metrics:
            values = divergence(probabilities[:, :, :1], probabilities[:, :, 1:])
            p_values[name] = _t_test_p(values) if paper else _relabelled_p(values, weights)
    if "shift" in metrics:
        gap = z[:, :, 1] - z[:, :, 2:].mean(2)
        p_values["shift"] = _model_a_p(gap, direction) if paper else _adjusted_p(gap, z[:, :, 0], direction)
    return p_values


def _weights(z: Array, options: Options, rng: np.random.Generator, metrics: Collection[str]) -> Array:
    """A column per resample: how often each item is drawn, or which arm of each item is the target."""
    items, arms = z.shape[1], z.shape[2] - 1
    if set(metrics) == {"shift"}:
        return np.empty(0)
    if options.method == "paper":
        drawn = rng.integers(items, size=(items, options.resamples)) * options.resamples + np.arange(
            options.resamples
        )
        return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float32)
    picks = rng.integers(arms, size=(items, 1, options.resamples), dtype=np.uint8)
    return (picks == np.arange(arms)[:, None]).reshape(items * arms, -1).astype(np.float32)


def _share(hits: Array) -> Array:
    return (np.count_nonzero(hits, axis=1) + 1) / (hits.shape[1] + 1)


def _flips_p(flips: Array, weights: Array, paper: bool) -> Array:
    paraphrases = flips.shape[2] - 1
    excess = paraphrases * flips[:, :, 0].astype(np.float32) - flips[:, :, 1:].sum(2, dtype=np.float32)
    if paper:
        return _share(excess @ weights <= 0)
    if paraphrases == 1:
        return stats.binom.sf((excess > 0).sum(1) - 1, (excess != 0).sum(1), 0.5)
    return _relabelled_p(flips.astype(float), weights)


def _relabelled_p(values: Array, picks: Array) -> Array:
    # Measured from the observed target, the observed labelling sums to exactly 0 in any precision.
    gains = (values - values[:, :, :1]).reshape(len(values), -1)
    return _share(gains.astype(np.float32) @ picks >= 0)


def _t_test_p(values: Array) -> Array:
    differences = values[:, :, 0] - values[:, :, 1:].mean(2)
    error = stats.sem(differences, axis=1)
    return stats.t.sf(differences.mean(1) / np.where(error > 0, error, np.nan), differences.shape[1] - 1)


def _tables(first: Array, kept: Array, gained: Array, items: int) -> Array:
    """2×2 tables from the first option's count in the original, and how many the arm kept and gained."""
    cells = np.broadcast_arrays(kept, first - kept, gained, items - first - gained)
    return np.stack(cells, axis=-1).reshape(*cells[0].shape, 2, 2).astype(float)


@lru_cache(maxsize=2)
def _lookup(items: int) -> dict[str, Array]:
    """Each metric for every table of this many items, rounded so that equal values tie."""
    first, kept, gained = np.indices((items + 1,) * 3).reshape(3, -1)
    possible = (kept <= first) & (gained <= items - first)
    tables = _tables(first[possible], kept[possible], gained[possible], items)
    lookups = {name: np.zeros(len(first), np.float32) for name in ASSOCIATIONS}
    for name, metric in ASSOCIATIONS.items():
        lookups[name][possible] = metric(tables).round(10)
    return lookups


def _bootstrapped_associations(labels: Array, weights: Array) -> dict[str, Array]:
    items, original = labels.shape[1], labels[:, :, 0].astype(np.float32)

    def resampled(arm: int) -> dict[str, Array]:
        kept, gained = original * labels[:, :, arm], (1 - original) * labels[:, :, arm]
        if items > LARGEST_LOOKUP:
            tables = _tables(original @ weights, kept @ weights, gained @ weights, items)
            return {name: metric(tables).round(10) for name, metric in ASSOCIATIONS.items()}
        # A table's place in the lookup is linear in its counts, so one product gives it.
        place = (((original * (items + 1) + kept) * (items + 1) + gained) @ weights).astype(np.intp)
        return {name: lookup.take(place) for name, lookup in _lookup(items).items()}

    target, *baselines = (resampled(arm) for arm in range(1, labels.shape[2]))
    return {
        name: _share(len(baselines) * target[name] >= sum(arm[name] for arm in baselines)) for name in target
    }


def _relabelled_associations(labels: Array, picks: Array) -> dict[str, Array]:
    simulations, items, arms = labels[:, :, 1:].shape
    original, edited = labels[:, :, :1], labels[:, :, 1:]
    first, kinds = original.sum(1), (original & edited, ~original & edited)
    total = _tables(arms * first, *(kind.sum((1, 2))[:, None] for kind in kinds), items=arms * items)  # type: ignore[misc]

    def losses(count: Callable[[Array], Array]) -> dict[str, Array]:
        target = _tables(first, count(kinds[0]), count(kinds[1]), items)
        return {name: metric(total - target) - metric(target) for name, metric in ASSOCIATIONS.items()}

    observed = losses(lambda kind: kind[:, :, 0].sum(1, keepdims=True))
    null = losses(lambda kind: kind.reshape(simulations, -1).astype(np.float32) @ picks)
    return {name: _share(null[name] >= observed[name] - TIE) for name in ASSOCIATIONS}


def _two_sided(estimate: Array, error: Array, degrees: Array | int) -> Array:
    return 2 * stats.t.sf(np.abs(estimate) / np.where(error > TIE, error, np.nan), degrees)


def _model_a_p(gap: Array, direction: Array) -> Array:
    return _two_sided((gap * direction).mean(1), stats.sem(gap * direction, axis=1), gap.shape[1] - 1)


def _adjusted_p(gap: Array, original: Array, direction: Array) -> Array:
    design = np.stack([np.ones_like(gap), original, direction], axis=-1)
    weights = np.linalg.pinv(design)
    coefficients = weights @ gap[:, :, None]
    room = 1 - np.einsum("sik,ski->si", design, weights)
    residuals = (gap - (design @ coefficients)[:, :, 0]) / np.where(room > 1e-9, room, np.nan)
    error = np.linalg.norm(weights[:, -1] * residuals, axis=1)
    return _two_sided(coefficients[:, -1, 0], error, freedom(weights[:, -1] ** 2, 3))
