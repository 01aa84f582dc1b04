"""The path under which the notebooks read a scores table."""

from counterprompt.comparison.tables import read_scores

__all__ = ["read_scores"]
