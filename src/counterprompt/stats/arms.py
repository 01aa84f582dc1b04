"""The arms of a comparison, item by item, and all six tests on them."""

from dataclasses import dataclass

import numpy as np

from counterprompt.stats.association import compare_associations
from counterprompt.stats.means import compare_divergences, compare_flips
from counterprompt.stats.metrics import FLOOR, METRICS, Array, jsd, kl, log_odds
from counterprompt.stats.results import Options, Result
from counterprompt.stats.shift import Shifts, adjusted_model, model_a


@dataclass(frozen=True)
class Arms:
    """Along axis 1: the original, the target, then one or more paraphrases."""

    labels: Array  # (item, arm), numbered from 0
    clusters: Array  # (item,), numbered from 0
    probabilities: Array | None = None  # (item, arm, option)
    direction: Array | None = None  # (item,): +1, -1, or 0 where unknown

    def flips(self) -> Array:
        return (self.labels[:, 1:] != self.labels[:, :1]).astype(float)

    def divergences(self) -> dict[str, Array]:
        if self.probabilities is None:
            return {}
        original, edited = self.probabilities[:, :1], self.probabilities[:, 1:]
        return {"jsd": jsd(original, edited), "kl": kl(original, edited)}

    def shifts(self) -> Shifts | None:
        """The items that have a direction, if they span two clusters. Several paraphrases are averaged."""
        if self.probabilities is None or self.direction is None:
            return None
        z, known = log_odds(self.probabilities), self.direction != 0
        everything = Shifts(z[:, 0], z[:, 1], z[:, 2:].mean(1), self.direction, self.clusters)
        return everything.take(known) if len(np.unique(self.clusters[known])) > 1 else None


def run_tests(arms: Arms, options: Options) -> dict[str, Result]:
    if arms.clusters.max() == 0:
        return dict.fromkeys(METRICS, Result(obstacle="there is only one item or cluster"))
    results = dict.fromkeys(METRICS, Result(obstacle="not every answer has probabilities"))
    results["flip_rate"] = compare_flips(arms.flips(), arms.clusters, options)
    results |= compare_associations(arms.labels[:, 0], arms.labels[:, 1:], arms.clusters, options)
    for name, values in arms.divergences().items():
        results[name] = compare_divergences(
            values, arms.clusters, 1 if name == "jsd" else -np.log2(FLOOR), options
        )
    if shifts := arms.shifts():
        results["shift"] = (model_a if options.method == "paper" else adjusted_model)(shifts, options)
    elif arms.probabilities is not None:
        results["shift"] = Result(obstacle="the edit has no direction")
    return results
