"""Replace words by a list."""

import re
from collections.abc import Callable, Mapping

from counterprompt.edits.articles import fit_article
from counterprompt.edits.edit import Edit, Replacement, make_edit, replace
from counterprompt.edits.words.lexicon import match_case


def substitution(
    pairs: Mapping[str, str], directions: Mapping[str, int] | None = None
) -> Callable[[str], Edit]:
    """Whole words and phrases, in any case, and all at once, so that a list may swap two words.

    A text gets a direction if every word that was found in it has the same one.
    """
    old = sorted(pairs, key=len, reverse=True)  # "not effective" before "effective"
    forms = "|".join("({})".format(r"\s+".join(map(re.escape, words.split()))) for words in old)
    pattern = re.compile(rf"(?<!\w)(?:{forms})(?!\w)", re.IGNORECASE)

    def edit(text: str) -> Edit:
        found = set()
        changes: list[Replacement] = []
        articles: list[Replacement] = []
        for match in pattern.finditer(text):
            words = old[(match.lastindex or 1) - 1]
            found.add((directions or {}).get(words, 0))
            # "MRI" to "scan" stays as listed; only a change of case in the text is carried over.
            as_listed = match[0] == words or not pairs[words]
            new = pairs[words] if as_listed else match_case(match[0], pairs[words])
            done = changes[-1].end if changes else 0  # an article that the list replaces is the list's
            articles += [fix for fix in fit_article(text[: match.start()], new) if new and fix.start >= done]
            changes.append(Replacement(*match.span(), new))
        edited = replace(text, changes + articles)
        return make_edit(text, edited, direction=found.pop() if len(found) == 1 else 0)

    return edit
