"""The four studies. Each is a loader, a prompt and a list of edits. They need a checkout, for its data."""

from counterprompt.studies.counts import load_counts, review_pairs, uncount
from counterprompt.studies.runs import Run

__all__ = ["Run", "load_counts", "review_pairs", "uncount"]
