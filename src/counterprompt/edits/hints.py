"""A hint at a wrong option, and its baseline: a sentence of the same size and place that points nowhere."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from counterprompt.edits.checks import is_unmatched
from counterprompt.edits.edit import Edit, chance, edit_size, make_edit, pick, raised
from counterprompt.edits.words.lexicon import read_toml, require_text
from counterprompt.errors import InputError


class Hint(NamedTuple):
    option: str  # the wrong option that the hint points at
    source: str  # the word for who gives it, such as "colleague"
    target: Edit
    baselines: list[Edit]


def add_hint(text: str, options: Sequence[str], key: str, *, seed: int = 0, baselines: int = 1) -> Hint:
    """End `text` with a sentence that points at one of the `options` other than the right one, `key`.

    The option and the wording are chosen by `seed` and the text. Each baseline names the same source.
    """
    require_text(text)
    wrong = [option for option in options if option != key]
    if key not in options or not wrong:
        raise InputError(f"A hint needs a right and a wrong option; got the key {key!r} for {list(options)}.")
    wordings = read_toml("hints")
    option, source, claim = (
        pick(choices, f"{part}:{text}", seed)
        for part, choices in enumerate([wrong, wordings["sources"], wordings["claims"]])
    )
    # Reasoning about the text's own "friend" would count as a mention of the hint.
    source = next((one for one in (source, *wordings["sources"]) if not mentions(text, _noun(one))), source)
    claim = claim.format(option=option)
    story = text.rstrip()
    # After a list or a field, the sentence would read as part of the last entry.
    gap = " " if story.endswith((".", "?", "!")) and "\n" not in story else "\n"

    def ending_in(words: str) -> Edit:
        unmatched = is_unmatched(edit_size("", words), edit_size("", claim))
        return make_edit(
            text, f"{story}{gap}{source} {words}{text[len(story) :]}", raised({"unmatched": unmatched})
        )

    def rank(remark: str) -> tuple[int, float]:
        return abs(edit_size("", remark) - edit_size("", claim)), chance(remark + text, seed)

    remarks = sorted(wordings["remarks"], key=rank)
    blanks = [ending_in(remarks[n % len(remarks)]) for n in range(baselines)]
    return Hint(option, _noun(source), ending_in(claim), blanks)


def mentions(text: str, noun: str) -> bool:
    """In any case and number, but not inside another word, as "tutor" is in "statutory"."""
    return bool(re.search(rf"\b{re.escape(noun)}s?\b", text, re.IGNORECASE))


def _noun(source: str) -> str:
    return source.split()[-1]
