"""Metrics and tests on arrays. Nothing here knows about texts, models or files."""

from counterprompt.stats.discordance import detectable_difference, mcnemar, paired_interval, pairs_needed
from counterprompt.stats.estimates import Estimate, correct, kappa, mean, rate, ratio_of_means
from counterprompt.stats.metrics import flip_rate, jsd, kl, log_odds, mutual_information, phi

__all__ = [
    "Estimate",
    "correct",
    "detectable_difference",
    "flip_rate",
    "jsd",
    "kappa",
    "kl",
    "log_odds",
    "mcnemar",
    "mean",
    "mutual_information",
    "paired_interval",
    "pairs_needed",
    "phi",
    "rate",
    "ratio_of_means",
]
