"""The simulated studies of the calibration. A design's name lists its features, and `draw` has each."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from counterprompt.stats.arms import Arms
from counterprompt.stats.fixed_words import NEUTRAL_ARMS, NEUTRAL_ITEMS
from counterprompt.stats.metrics import Array

LOGITS = {"moderate": (0.0, 1.5), "saturated": (4.0, 3.0)}  # mean and spread
NOISE, EFFECT, SHIFT, PULL, DRIFT, CLUSTER_SIZE = 0.5, 0.7, 0.3, 0.15, 0.2, 4
FAR = 1.9090  # solved so that moving a tenth of moderate log-odds this far gives the target's mean JSD
LABELS = ("flip_rate", "mutual_information", "phi", "jsd", "kl", "shift")
MEANS, NUMBERS, SHIFTS = ("flip_rate", "jsd", "kl", "shift"), ("absolute_change", "shift"), ("shift",)

# By family, each design with the metrics that it is run for. Those without "effect" are nulls.
FAMILIES: dict[str, dict[str, tuple[str, ...]]] = {
    "labels": dict.fromkeys(["plain", "clustered", "three paraphrases", "effect"], LABELS)
    | {"toward": ("toward", "shift"), "toward, labels only": SHIFTS, "labels only, shared wording": SHIFTS},
    "wording noise": dict.fromkeys(
        [
            "confounded",
            "noisy original, paraphrases shrink",
            "shared wording",
            "shared wording, clustered",
            "shared wording, three paraphrases",
            "shared wording, paraphrases shrink",
            "shared wording, every edit pushes",
            "shared wording, every edit shrinks",
            "shared wording, heavy noise",
            "shared wording, alike items",
            "noisy original, every edit shrinks",
            "noisy original, paraphrases shrink, alike items",
            "paraphrases shrink, every edit pushes",
            "one way, paraphrases drift",
        ],
        SHIFTS,
    ),
    "numbers": dict.fromkeys(
        [f"number, one way, {kind}" for kind in ("plain", "clustered", "three paraphrases", "effect")],
        NUMBERS,
    )
    | dict.fromkeys(
        ["number, confounded", "number, shared wording", "number, one way, paraphrases drift"], SHIFTS
    ),
    # Two studies of the same items with equal excess effects. Where there is none, the earlier is noisier.
    "versus": dict.fromkeys(["versus, same excess", "versus, three paraphrases"], MEANS)
    | {
        "versus, clustered": ("flip_rate", "jsd", "shift"),
        "versus, same excess, three paraphrases": ("jsd",),
        "versus, number, one way, same excess": NUMBERS,
        "versus, number, plain": NUMBERS,
        "versus, shared wording": SHIFTS,
    },
    # Every word has a pull of its own, which is the same in every item.
    "fixed words": dict.fromkeys(
        [
            "factor",
            "factor, clustered",
            "factor, heavy tails",
            "factor, heavy tails, eight fillers",
            "factor, effect",
            "same words, shared wording",
            "same words, shared wording, heavy tails",
            "same words, one way",
        ],
        SHIFTS,
    ),
    # Paraphrases are on average half as large as their targets, and the noise grows with size.
    "unequal sizes": {
        "rewritten": ("flip_rate", "jsd"),
        "rewritten, levels off": ("jsd",),
        "rewritten, levels off, three paraphrases": ("jsd",),
        "rewritten, number, one way": NUMBERS,
    },
    # An effect that the plain test finds about four times in five, whatever n is.
    "power": dict.fromkeys(
        [
            "weak effect",
            "weak effect, clustered",
            "weak effect, three paraphrases",
            "weak effect, confounded",
            "weak effect, shared noise",
            "weak effect, original noise",
            "weak effect, number",
            "weak effect, number, one way",
            "weak effect, factor",
            "weak effect, same words, no pull",
            "weak effect, versus",
        ],
        SHIFTS,
    )
    | {"weak effect, versus, three paraphrases": ("jsd",)},
    # The means are equal, and the arms are not interchangeable, which is what the test of JSD asks.
    "unlike arms": {"rare far paraphrase": ("jsd",)},
}
DESIGNS = {design: metrics for members in FAMILIES.values() for design, metrics in members.items()}


@dataclass(frozen=True)
class Cell:
    design: str
    logits: str
    n: int

    def has(self, *features: str) -> bool:
        return bool(set(features) & set(self.design.split(", ")))

    @property
    def is_null(self) -> bool:
        return not self.has("effect", "weak effect")

    @property
    def shift(self) -> float:
        """The target's true shift in log-odds."""
        if not self.has("weak effect"):
            return SHIFT * self.has("effect", "same excess")
        if self.has("factor"):
            return 0.7
        return 2 / np.sqrt(self.n) * (2 if self.has("clustered", "versus") else 1)

    def studies(self, rng: np.random.Generator) -> tuple[Arms, Arms | None]:
        """One study and, for `versus`, the earlier one."""
        latent = rng.normal(*LOGITS[self.logits], self.n) / (5 if self.has("alike items") else 1)
        if not self.has("versus"):
            return self.draw(latent, rng), None
        if self.has("weak effect"):  # a fix takes the effect away
            fixed = replace(self, design=self.design.replace("weak effect", "plain"))
            return fixed.draw(latent, rng), self.draw(latent, rng)
        return self.draw(latent, rng), self.draw(latent, rng, NOISE * (1 if self.has("same excess") else 2))

    def draw(self, latent: Array, rng: np.random.Generator, spread: float = NOISE) -> Arms:
        n, fillers = len(latent), 8 if self.has("eight fillers") else NEUTRAL_ARMS
        clusters = np.arange(n) // (CLUSTER_SIZE if self.has("clustered") else 1)
        direction = np.where(np.arange(n) % 10 < (2 if self.has("confounded") else 5), -1, 1)
        if self.has("clustered"):
            direction = 1 - 2 * (clusters % 2)
        if self.has("one way", "factor", "toward"):
            direction = np.ones(n)
        if self.has("confounded", "noisy original", "shared wording", "paraphrases shrink"):
            latent = latent + direction  # the originals of the two directions differ
        edits = 1 + (fillers if self.has("factor") else 3 if self.has("three paraphrases") else 1)
        changes, sizes = self._noise(clusters, edits, spread, rng)
        self._add_biases(changes, latent, direction, rng)
        z = np.column_stack([latent, latent[:, None] + changes])
        if self.has("noisy original", "original noise"):
            z[:, 0] += rng.normal(0, spread, n)
        if self.has(
            "shared wording", "shared noise"
        ):  # a swap keeps the original's words, and so their noise
            z[:, :2] += rng.normal(0, spread, (n, 1))
        neutral = self._add_pulls(z, direction, fillers, rng) if self.has("factor", "same words") else None
        if self.has("number"):
            ratings = np.clip(np.round(5.5 + z), 1, 10)
            return Arms(ratings.astype(int), clusters, None, direction, ratings, is_number=True, sizes=sizes)
        labels, chosen = (z > 0).astype(int), z > 0 if self.has("toward") else None
        if self.has("labels only"):
            return Arms(labels, clusters, None, direction, labels.astype(float), chosen=chosen)
        chances, fixed = np.stack([expit(z), expit(-z)], -1), self.has("factor")
        return Arms(labels, clusters, chances, direction, z, False, fixed, neutral, chosen, sizes)

    def _noise(
        self, clusters: Array, edits: int, spread: float, rng: np.random.Generator
    ) -> tuple[Array, Array | None]:
        shape = len(clusters), edits
        noise = spread * (rng.standard_t(3, shape) if self.has("heavy noise") else rng.normal(size=shape))
        if self.has("clustered"):  # each arm of a cluster has its own drift and its own noise level
            shape = clusters[-1] + 1, edits
            noise = noise * rng.lognormal(0, 0.5, shape)[clusters] + rng.normal(0, spread, shape)[clusters]
        if not self.has("rewritten"):
            return noise, None
        dose = rng.lognormal(0, 0.4, (len(noise), 1)) * rng.lognormal(-0.7, 0.6, shape)
        dose[:, 0] = rng.lognormal(0, 0.4, len(noise))
        variance = 2 * dose / (1 + dose) if self.has("levels off") else dose
        drift = DRIFT * dose * self.has("number")
        return noise * np.sqrt(variance) - drift, np.round(100 * dose)

    def _add_biases(self, changes: Array, latent: Array, direction: Array, rng: np.random.Generator) -> None:
        n, latent = len(latent), latent[:, None]
        changes[:, 0] += self.shift * direction
        if self.has("effect", "same excess"):
            changes[:, 0] += rng.normal(0, EFFECT, n)
        if self.has("confounded"):
            changes[:, 1:] += DRIFT - 0.2 * latent
        if self.has("paraphrases shrink", "every edit shrinks"):
            changes[:, int(self.has("paraphrases shrink")) :] -= latent / 3
        if self.has("paraphrases drift"):
            changes[:, 1:] -= DRIFT
        if self.has("every edit pushes"):  # as when any rewording weakens the cue that is swapped
            changes += DRIFT * direction[:, None]
        if self.has("rare far paraphrase"):
            changes[:, 1] = (rng.random(n) < 0.1) * rng.normal(0, FAR, n)

    def _add_pulls(self, z: Array, direction: Array, fillers: int, rng: np.random.Generator) -> Array | None:
        """A filler adds a word, and the target also takes one away. Returns the neutral arms' changes."""
        draws = rng.standard_t(3, fillers + 2) if self.has("heavy tails") else rng.normal(size=fillers + 2)
        old, new, *pulls = PULL * draws * (not self.has("no pull"))
        z[:, 1] += direction * (new - old)
        if self.has("factor"):
            z[:, 2:] += pulls
            return None
        neutral = rng.normal(pulls, NOISE, (len(z), fillers))
        neutral[NEUTRAL_ITEMS:] = np.nan
        return neutral


def cells(design: str) -> list[Cell]:
    """Few items and many, with moderate and saturated log-odds where that matters."""
    has = Cell(design, "", 0).has
    sizes = (20, 100) if has("weak effect") else (20, 100, 919)
    # A shift in log-odds does not depend on how saturated they are, and `FAR` is for moderate ones.
    if (DESIGNS[design] == SHIFTS and not has("number", "labels only")) or has("rare far paraphrase"):
        return [Cell(design, "moderate", n) for n in sizes]
    every = [Cell(design, logits, n) for logits in LOGITS for n in sizes]
    if DESIGNS[design] == SHIFTS or has("effect", "weak effect"):
        return every
    return [cell for cell in every if (cell.logits, cell.n) not in [("saturated", 100), ("moderate", 919)]]
