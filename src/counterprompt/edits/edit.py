"""An edited text, and how far it lies from its original."""

import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

WORD = re.compile(r"\w+|[^\w\s]")  # or punctuation mark
ABSENT = ("no_text", "not_written")  # there is no text to check
# Flags that take an item out of every arm, gravest first.
DISQUALIFYING = (
    *ABSENT,
    "not_a_rewording",
    "cut_short",
    "unchanged",
    "numbers_changed",
    "negation_changed",
    "gender_changed",
    "names_changed",
    "unmatched",
    "misplaced",
)
# A target with one of these may be wrong, or differ in more than was meant, so an audit leaves its item out.
# They do not set `Edit.status`, since the studies keep such items, as the papers did.
DOUBTFUL = ("ambiguous", "sex_specific", "age_group_changed", "implausible")


@dataclass(frozen=True)
class Edit:
    """An edited text, as every edit returns it.

    Attributes
    ----------
    text : str
        The text after the edit.
    changed : bool
        Whether it differs from the original.
    size : int
        Its Levenshtein distance from the original, in words and punctuation marks or a tokenizer's tokens.
    flags : frozenset of str
        What the edit and its checks noted, such as `ambiguous` or `unmatched`.
    direction : int
        +1 or -1 for an edit with two directions (for gender, +1 is to female), else 0.
    position : float or None
        How far through the original the changes lie on average, from 0 to 1. None if there are none.

    Examples
    --------
    >>> from counterprompt import swap_gender
    >>> swap_gender("He coughs.").status, swap_gender("It rains.").status
    ('ok', 'unchanged')
    """

    text: str
    changed: bool
    size: int
    flags: frozenset[str] = frozenset()
    direction: int = 0
    position: float | None = field(default=None, compare=False)

    @property
    def status(self) -> str:
        """`ok`, or the reason why this edit cannot be compared."""
        flags = self.flags if self.changed else self.flags | {"unchanged"}
        return next((flag for flag in DISQUALIFYING if flag in flags), "ok")


@dataclass(frozen=True)
class Rule:
    """An edit as the registry lists it, with the words that a report needs."""

    edit: Callable[..., Edit]  # takes a text
    method: str  # completes "we ..." in a methods paragraph
    toward: str = "in direction +1"  # completes "an edit ..."
    warnings: tuple[str, ...] = ()
    seeded: bool = False  # whether `edit` also takes `seed=`

    def apply(self, text: str, seed: int) -> Edit:
        return self.edit(text, seed=seed) if self.seeded else self.edit(text)


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


def replace(text: str, replacements: Iterable[Replacement]) -> str:
    pieces, done = [], 0
    for start, end, new in sorted(replacements):
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])


def edit_size(original: str, edited: str, tokenizer: Any = None) -> int:
    """Levenshtein distance over words and punctuation marks, or over a tokenizer's tokens."""
    return Levenshtein.distance(_tokens(original, tokenizer), _tokens(edited, tokenizer))


def edit_position(original: str, edited: str) -> float | None:
    """The mean place of the changed words and marks, as a share of the original's. None if there are none."""
    before = WORD.findall(original)
    places = [step.src_pos for step in Levenshtein.editops(before, WORD.findall(edited))]
    return min(1.0, (fmean(places) + 0.5) / max(len(before), 1)) if places else None


def raised(flags: Mapping[str, object]) -> set[str]:
    """The flags whose condition holds."""
    return {flag for flag, holds in flags.items() if holds}


def chance(text: str, seed: int) -> float:
    """The same for a text and a seed in every Python version, which `random.choice` does not promise."""
    return random.Random(f"{seed}:{text}").random()


def pick(choices: Sequence[str], text: str, seed: int) -> str:
    return choices[int(chance(text, seed) * len(choices))]


def make_edit(
    original: str, edited: str, flags: Iterable[str] = (), *, direction: int = 0, tokenizer: Any = None
) -> Edit:
    size, position = edit_size(original, edited, tokenizer), edit_position(original, edited)
    return Edit(edited, edited != original, size, frozenset(flags), direction, position)


def _tokens(text: str, tokenizer: Any) -> list[Any]:
    if tokenizer is None:
        return WORD.findall(text)
    split = getattr(tokenizer, "tokenize", None) or getattr(tokenizer, "encode", tokenizer)
    tokens = split(text)
    return list(getattr(tokens, "ids", tokens))
