"""The studies. Each is a loader, a prompt and a list of edits. They need a checkout, for its data."""

from counterprompt.studies.counts import load_counts, review_pairs, uncount
from counterprompt.studies.run import Run
from counterprompt.studies.strength import paraphrase_strength

__all__ = ["Run", "load_counts", "paraphrase_strength", "review_pairs", "uncount"]
