"""Simulated power of the tests, for two options."""

import copy
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from counterprompt.stats.arms import Batch
from counterprompt.stats.metrics import Array, jsd
from counterprompt.stats.results import Options
from counterprompt.stats.suite import METRICS

BATCH = 250  # simulations
NUMBERS_AT_ONCE = 4_000_000
LARGE_SAMPLE = 100_000  # items, from which the moments of one item are taken


@dataclass(frozen=True)
class Simulation:
    """Each arm is the original's log-odds plus noise. The target also gets a spread and a shift."""

    logits: Array
    effect: float = 0.0
    noise: float = 0.5
    shift: float = 0.0
    labels: str = "sampled"
    items: int | None = None  # drawn from `logits` with replacement; None takes each of them once
    paraphrases: int = 1

    def draw(self, size: int, rng: np.random.Generator, options: Options | None = None) -> Batch:
        """A batch of `size` studies; with `options`, also the resamples for their tests."""
        items, arms = self.items or len(self.logits), self.paraphrases + 2
        original = rng.choice(self.logits, (size, items)) if self.items else self.logits
        direction = rng.permuted(np.broadcast_to(1 - 2 * (np.arange(items) % 2), (size, items)), axis=1)
        spread = np.array([0, np.hypot(self.effect, self.noise), *[self.noise] * self.paraphrases])
        z = np.moveaxis(rng.standard_normal((size, items, arms)), -1, 0).copy()
        z *= spread[:, None, None]
        z += original
        z[1] += self.shift * direction
        batch = Batch(z, z > 0, direction, np.empty(0))
        if self.labels == "sampled":
            batch.labels[:] = (
                np.moveaxis(rng.random((size, items, arms)), -1, 0) < batch.probabilities[..., 0]
            )
        if options:
            batch.weights = _weights(items, arms - 1, options, rng)
        return batch

    def batch_sizes(self, simulations: int) -> list[int]:
        numbers = (self.items or len(self.logits)) * (self.paraphrases + 2)
        size = int(np.clip(NUMBERS_AT_ONCE // numbers, 1, BATCH))
        return [min(size, simulations - done) for done in range(0, simulations, size)]


def _weights(items: int, edited_arms: int, options: Options, rng: np.random.Generator) -> Array:
    if options.method == "paper":
        drawn = rng.integers(items, size=(items, options.resamples))
        drawn *= options.resamples
        drawn += np.arange(options.resamples)
        return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float32)
    picks = rng.integers(edited_arms, size=(items, options.resamples), dtype=np.uint8)
    return np.concatenate([picks == arm for arm in range(edited_arms)], dtype=np.float32)


def _draw(
    simulation: Simulation, size: int, options: Options, metrics: Collection[str], rng: np.random.Generator
) -> Batch:
    return simulation.draw(size, rng, None if set(metrics) == {"shift"} else options)  # it needs no resamples


def count_found(
    simulation: Simulation, size: int, options: Options, metrics: Collection[str], rng: np.random.Generator
) -> dict[str, int]:
    batch = _draw(simulation, size, options, metrics, rng)
    return {name: int((METRICS[name].simulate(batch, options) <= options.level).sum()) for name in metrics}


def simulate_power(
    simulation: Simulation, count: int, options: Options, metrics: Collection[str]
) -> dict[str, float]:
    rng = options.rng()
    found = [count_found(simulation, size, options, metrics, rng) for size in simulation.batch_sizes(count)]
    return {name: sum(part[name] for part in found) / count for name in metrics}


def separate_batches(
    simulation: Simulation, count: int, options: Options, metrics: Collection[str]
) -> Iterator[tuple[Simulation, int, Options, Collection[str], np.random.Generator]]:
    """Arguments for `count_found` that any machine can run, and whose sum is `simulate_power`'s to the digit.

    Each batch gets the generator as it would find it, so its draws are made here too, and thrown away.
    """
    rng = options.rng()
    for size in simulation.batch_sizes(count):
        yield simulation, size, options, metrics, copy.deepcopy(rng)
        _draw(simulation, size, options, metrics, rng)


def items_by_normal_law(simulation: Simulation, metric: str, options: Options, wanted: float) -> float:
    """The items that give the exact test of "jsd" or of "shift" the `wanted` power, if they are many."""
    paraphrases = simulation.paraphrases
    if metric == "shift":
        spread = simulation.noise * np.sqrt(1 + 1 / paraphrases)
        return float(((ndtri(wanted) - ndtri(options.level / 2)) * spread / simulation.shift) ** 2)

    def divergences(effect: float) -> Array:
        chances = replace(simulation, effect=effect, items=LARGE_SAMPLE).draw(1, options.rng()).probabilities
        return jsd(chances[0, 0], chances[1:, 0])

    values = divergences(simulation.effect)
    # The same draws without the effect cancel nearly all the error of a small mean.
    excess = (values[0] - divergences(0)[0]).mean() * paraphrases / (paraphrases + 1)
    relabelled, observed = np.sqrt(values.var(0).mean()), (values[0] - values.mean(0)).std()
    reach = ndtri(wanted) * observed - ndtri(options.level) * relabelled
    return float((reach / excess) ** 2) if excess > 0 else np.inf
