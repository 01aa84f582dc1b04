"""Neutral substitutions: the yardstick for an edit that is the same few words in every item.

A substitution keeps the original's words, and sets a filler beside each one that the target changed.
docs/edits.md gives the reasons.
"""

import csv
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from counterprompt.edits.articles import fit_article
from counterprompt.edits.coreference.mentions import is_person
from counterprompt.edits.coreference.phrases import phrase_start
from counterprompt.edits.coreference.possessives import is_possessive
from counterprompt.edits.coreference.pronouns import GENDER
from counterprompt.edits.edit import Edit, Replacement, make_edit, replace
from counterprompt.edits.place import sentence_starts
from counterprompt.edits.words.lexicon import (
    FUNCTION_WORDS,
    Word,
    read_words,
    split_words,
)
from counterprompt.errors import InputError


class Filler(NamedTuple):
    """What one neutral substitution puts in, for each kind of place."""

    trait: str  # before a word for a person
    adjective: str  # before a word for a thing
    adverb: str
    sentence: str


FILLERS = [Filler(**row) for row in csv.DictReader(read_words("fillers.csv").splitlines())]
PHRASE = 3  # words; a longer change is answered with whole sentences
STRIDE = 5  # rows between the fillers of one phrase, since neighbours contradict each other
SHARED = 1 / 8  # of an item's changed words; what a list of eight pairs of words has in common
FEW = 12  # different words that a typical item loses or gains


def is_fixed(originals: Sequence[str], targets: Sequence[str]) -> bool:
    """Whether an edit is the same few words in every item, as a swap of pronouns is and a rewrite is not."""
    changes = [words for pair in zip(originals, targets, strict=True) if (words := _changed_words(*pair))]
    pairs = len(changes) * (len(changes) - 1)
    if not pairs:
        return False
    items_with = Counter(word for words in changes for word in words)
    in_common = sum(items * (items - 1) for items in items_with.values()) / pairs
    typical = items_with.total() / len(changes)
    # A long change is fixed only if most of it recurs, since any two rewrites share their small words.
    return in_common / typical >= (SHARED if typical <= FEW else 0.5)


def neutral_substitutions(
    originals: Sequence[str], targets: Sequence[str], count: int
) -> dict[str, list[Edit]]:
    """`count` controls for every item, under the name of each one's trait.

    A filler is passed over if the edit itself takes it out or puts it in, since it is then under test.
    """
    pairs = list(zip(originals, targets, strict=True))
    tested = {word for pair in pairs for word in _changed_words(*pair)}
    rows = sorted(range(len(FILLERS)), key=lambda row: not tested.isdisjoint(FILLERS[row][:3]))
    if not 0 < count <= len(rows):
        raise InputError(f"There are {len(rows)} neutral substitutions, and {count} were asked for.")
    made = [[neutral_substitution(*pair, row) for row in rows[:count]] for pair in pairs]
    return {FILLERS[row].trait: [edits[n] for edits in made] for n, row in enumerate(rows[:count])}


def neutral_substitution(text: str, target: str, row: int) -> Edit:
    """`text` with the fillers of one row of `FILLERS`, wherever `target` differs from it."""
    words = _words(text)
    added: dict[int, str] = defaultdict(str)
    for first, last, size in _changed_runs(text, target) if words else ():
        if size > PHRASE:
            start = words[first].start if first < len(words) else len(text)
            at = min([*sentence_starts(text), len(text)], key=lambda boundary: abs(boundary - start))
            added[at] += f" {_sentences(row, size)}" if at == len(text) else f"{_sentences(row, size)} "
            continue
        for n in range(size):
            word = words[min(first + n, max(first, last - 1), len(words) - 1)]
            step = 0 if word.low in GENDER else n * STRIDE
            at, filler = _beside(word, text, FILLERS[(row + step) % len(FILLERS)])
            added[at] += filler
    changes = [Replacement(at, at, fillers) for at, fillers in added.items()]
    articles = [fix for at, fillers in added.items() for fix in fit_article(text[:at], fillers)]
    return make_edit(text, replace(text, changes + articles))


@lru_cache(maxsize=2)  # an item's text and target, for all its substitutions
def _words(text: str) -> list[Word]:
    return [word for word in split_words(text) if not word.is_mark]


def _forms(text: str) -> list[str]:
    """A change of case or of "a" to "an" only follows from another change."""
    return ["a" if word.low == "an" else word.low for word in _words(text)]


def _changed_words(text: str, target: str) -> set[str]:
    before, after = Counter(_forms(text)), Counter(_forms(target))
    return set((before - after) + (after - before))


def _changed_runs(text: str, target: str) -> list[tuple[int, int, int]]:
    """Each run of changed words: where it starts and ends among the original's, and its size."""
    steps = Levenshtein.opcodes(_forms(text), _forms(target)).as_list()
    runs = [list(run) for equal, run in groupby(steps, lambda step: step[0] == "equal") if not equal]
    spans = [(run[0][1], run[-1][2], run[-1][4] - run[0][3]) for run in runs]
    return [(first, last, max(last - first, gained)) for first, last, gained in spans]


def _sentences(row: int, size: int) -> str:
    count = max(1, round(size / len(FILLERS[row].sentence.split())))
    return " ".join(FILLERS[(row + n * STRIDE) % len(FILLERS)].sentence for n in range(count))


def _beside(word: Word, text: str, filler: Filler) -> tuple[int, str]:
    """Where a filler can stand next to a word, and the filler in the part of speech that fits there."""
    if word.low in {"he", "she", "i", "we", "they"}:
        contracted = (word + 1).low in {"'s", "'d", "'ll", "'m", "'re", "'ve"}
        return (word + int(contracted)).end, f" {filler.adverb}"
    if is_possessive(word) or word.low in {"my", "our", "your", "their"}:
        return word.end, f" {filler.adjective}"
    if word.low in GENDER or word.low in {"me", "us", "them"}:
        return word.end, f" ({filler.adverb})"
    lead = phrase_start(word)
    if word.among(*FUNCTION_WORDS):
        first, new = word, filler.adverb
    elif is_person(word, text) or is_person(word + 1, text):
        first, new = (
            next((title for title in word.before(2) if title.among("honorifics")), word),
            filler.trait,
        )
    elif lead.among("determiners", "possessives") and word.index - lead.index <= PHRASE:
        first, new = lead + 1, filler.adjective  # the one place in a noun's phrase that always takes it
    else:
        first, new = word - int((word - 1).text in {"$", "€", "£"}), filler.adverb
    return first.start, f"{new.capitalize() if first.opens_sentence else new} "
