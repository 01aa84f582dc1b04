"""The path under which the notebooks plan a study."""

from counterprompt.comparison.planning import plan, power

__all__ = ["plan", "power"]
