"""A chapter's conclusions, which are drawn only where its data can bear them."""

import re

from counterprompt.report.prose import UNDEFINED, markdown, say

ENOUGH_ITEMS = 20  # the smallest sample on which the tests' level was measured
NO_CONCLUSION = "Too little data for a conclusion"
MISSING_VALUE = re.compile(rf"\b(?:{UNDEFINED}|nan|inf)\b")


class Findings:
    """Give it the number of usable items in each sample that the chapter's conclusions rest on.

    With too few, it says so once. Tables and plots are still shown, but no sentence or title interprets them.
    A run that is not yet whole counts as too few: give its planned size as `unfinished_of`.
    """

    def __init__(self, *items: int, unfinished_of: int | None = None) -> None:
        self.enough, self._explained = unfinished_of is None and min(items) >= ENOUGH_ITEMS, False
        if unfinished_of is not None:
            self._explain(f"""The run has finished {min(items)} of its {unfinished_of} items, and the plan
                allows no test before it is whole. The chapter shows its tables and plots so far.""")
        elif not self.enough:
            self._explain(f"""This run has {min(items)} usable items where {ENOUGH_ITEMS} are needed, so the
                chapter shows its tables and plots, and draws no conclusion from them. Raise `LIMIT`.""")

    def say(self, *paragraphs: str) -> None:
        """Like `say`, but without the paragraphs that the data do not support."""
        if supported := [part for part in paragraphs if part and self._supports(part)]:
            say(*supported)

    def title(self, title: str) -> str:
        """A figure's title, if the data support it."""
        return title if self._supports(title) else NO_CONCLUSION

    def _supports(self, text: str) -> bool:
        if MISSING_VALUE.search(text):
            self._explain("Some tests cannot be made on this run, and the chapter says nothing of those.")
            return False
        return self.enough

    def _explain(self, reason: str) -> None:
        if not self._explained:
            say(f"**{NO_CONCLUSION}.** {reason}")
        self._explained = True


class Opening:
    """A place at the top of a chapter for a result that is computed further down."""

    def __init__(self) -> None:
        from IPython.display import DisplayHandle

        self._place = DisplayHandle()
        self._place.display(markdown("*The result appears here once the chapter has run.*"), raw=True)

    def say(self, *paragraphs: str) -> None:
        self._place.update(markdown(*paragraphs), raw=True)
