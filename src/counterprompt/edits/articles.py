"""Keep "a" and "an" in agreement with a word that an edit puts after them."""

import re
from functools import cache

from counterprompt.edits.edit import Replacement, replace

# Within a sentence, a capital A is a name, as in "vitamin A".
ARTICLE = re.compile(r"""(?:(?<![\w'’-])(an?|An|[Aa]\(n\))|(?:^|[.!?:\n"“(*•-])\s*(A))\s+\Z""")


@cache
def article(word: str) -> str:
    """The article that a word's sound calls for."""
    if word[:1].isdigit():  # eight, eighty, eleven and eighteen
        return "an" if re.match(r"8|1[18](?:,?\d{3})*(?!\d)", word) else "a"
    if word.lower().startswith("ush"):  # which inflect takes for "use"
        return "an"
    if not word.strip() or re.match(r"(?![aeiouhx])[a-z][aeiouy]", word):
        return "a"
    import inflect  # takes two seconds, which a plain consonant does not need

    spelled_out = re.match(r"[A-Z]{2,3}\b", word)  # "HIV-positive"
    return inflect.engine().a(word[0] if spelled_out else word).split()[0]


def fit_article(before: str, word: str) -> list[Replacement]:
    """The change, if any, that an article at the end of `before` needs when `word` follows it."""
    if not (found := ARTICLE.search(before, max(0, len(before) - 20))):
        return []
    old = found[1] or found[2]
    new = old[0] + article(word)[1:]
    return [] if new == old else [Replacement(*found.span(1 if found[1] else 2), new)]


def join_word(before: str, word: str) -> str:
    """`before` and `word` as one text, in which an article agrees with the word."""
    return replace(before, fit_article(before, word)) + word
