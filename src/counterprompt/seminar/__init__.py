"""What the notebooks use to teach: checks of exercises, flawed audits to repair, and two explorers."""

from counterprompt.seminar import flawed, parameters
from counterprompt.seminar.checks import check
from counterprompt.seminar.explorers import explore_power, explore_text

__all__ = ["check", "explore_power", "explore_text", "flawed", "parameters"]
