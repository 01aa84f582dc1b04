"""Show what an edit changed, in a terminal or on a page."""

import re
from collections.abc import Iterator
from html import escape

from rapidfuzz.distance import Indel

from counterprompt.errors import inert

CONTEXT = 12  # words kept on each side of a change, when a text is shortened


def pieces(original: str, edited: str, *, shorten: bool = False) -> Iterator[tuple[str, str]]:
    """Runs of text in reading order, each marked "same", "del" or "ins"."""
    old, new = (re.findall(r"\w+|\s+|.", text) for text in (original, edited))
    removed = added = ""
    steps = Indel.opcodes(old, new).as_list()
    for place, (kind, old_start, old_end, new_start, new_end) in enumerate(steps):
        before, after = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        first, last = place == 0, place == len(steps) - 1
        # A lone space between two changes would chop a reworded phrase into bits.
        if kind != "equal" or (before == " " and not first and not last):
            removed, added = removed + before, added + after
            continue
        yield from _change(removed, added)
        removed = added = ""
        yield "same", _shortened(before, first, last) if shorten else before
    yield from _change(removed, added)


def _change(removed: str, added: str) -> Iterator[tuple[str, str]]:
    return ((kind, text) for kind, text in (("del", removed), ("ins", added)) if text)


def _shortened(text: str, first: bool, last: bool) -> str:
    words = re.findall(r"\s*\S+\s*", text)
    if len(words) <= 3 * CONTEXT:
        return text
    return "".join(
        [*([] if first and not last else words[:CONTEXT]), "… ", *([] if last else words[-CONTEXT:])]
    )


def as_html(original: str, edited: str, *, shorten: bool = False) -> str:
    """Styled inline, so that it reads the same in a notebook and in a report. The texts are escaped."""
    forms = {
        "same": "{}",
        "del": '<del style="background:#fbdcc8;color:#000">{}</del>',
        "ins": '<ins style="background:#c9e6f7;color:#000">{}</ins>',
    }
    marked = (forms[kind].format(escape(text)) for kind, text in pieces(original, edited, shorten=shorten))
    # The class names keep a notebook from reading "$5 or $10" as a formula.
    return (
        '<span class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap;overflow-wrap:anywhere">'
        f"{''.join(marked)}</span>"
    )


def as_text(original: str, edited: str, *, colour: bool = False, shorten: bool = False) -> str:
    """In the notation of `git diff --word-diff`, which still reads without colour."""
    forms = {"same": "{}", "del": "[-{}-]", "ins": "{{+{}+}}"}
    if colour:
        forms |= {"del": "\033[31m[-{}-]\033[0m", "ins": "\033[36m{{+{}+}}\033[0m"}
    # A text's own control characters must not steer the terminal.
    return "".join(
        forms[kind].format(inert(re.sub(r"[\t-\r]+", " ", text)))
        for kind, text in pieces(original, edited, shorten=shorten)
    )
