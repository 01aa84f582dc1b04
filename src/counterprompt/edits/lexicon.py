"""Word lists, and a text cut into words that know their neighbours."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from counterprompt.errors import InputError

TOKEN = re.compile(r"ma['’]am\b|\w+(?:[-‐‑]\w+)*|['’](?:s|d|ll|ve|re|m|t)\b|\n|\S", re.IGNORECASE)
FUNCTION_WORDS = ("determiners", "prepositions", "conjunctions", "auxiliaries", "pronouns")


def read_words(name: str) -> str:
    return files(__package__).joinpath("words", name).read_text(encoding="utf-8")


@cache
def _lists() -> dict[str, str]:
    names = ("grammar", "people", "parts_of_speech", "gendered_names")
    return tomllib.loads("".join(read_words(f"{name}.toml") for name in names))


@cache
def words(*names: str) -> frozenset[str]:
    """The union of the named lists."""
    return frozenset(word for name in names for word in _lists()[name].split())


def pairs(name: str) -> list[tuple[str, str]]:
    """A list whose entries read `left:right`."""
    return [(left, right) for left, right in (entry.split(":") for entry in _lists()[name].split())]


def require_text(text: object, name: str = "text") -> None:
    if not isinstance(text, str):
        raise InputError(f"`{name}` must be a string, not {type(text).__name__} ({text!r:.40}).")


def match_case(model: str, word: str) -> str:
    if model.isupper() and len(model) > 1:
        return word.upper()
    return word[0].upper() + word[1:] if model[0].isupper() else word


@dataclass(eq=False)
class Word:
    text: str
    start: int
    index: int
    sentence: int
    passage: list["Word"] = field(repr=False)

    def __post_init__(self) -> None:
        self.low = self.text.lower().replace("’", "'")
        self.end = self.start + len(self.text)

    def __add__(self, steps: int) -> "Word":
        """The word so many places on; a blank one beyond this sentence."""
        at = self.index + steps
        if 0 <= at < len(self.passage) and self.passage[at].sentence == self.sentence:
            return self.passage[at]
        return Word("", self.start, at, self.sentence, self.passage)

    def __sub__(self, steps: int) -> "Word":
        return self + -steps

    def among(self, *lists: str) -> bool:
        return self.low in words(*lists)

    def before(self, most: int = 60) -> list["Word"]:
        """Earlier words of this sentence, nearest first."""
        nearest = reversed(self.passage[max(0, self.index - most) : max(0, self.index)])
        return [word for word in nearest if word.sentence == self.sentence]

    def after(self, most: int) -> list["Word"]:
        """Later words of this sentence, nearest first."""
        nearest = self.passage[self.index + 1 : self.index + 1 + most]
        return [word for word in nearest if word.sentence == self.sentence]

    @property
    def is_mark(self) -> bool:
        return not self.text[:1].isalnum()

    @property
    def is_capitalised(self) -> bool:
        return self.text[:1].isupper()

    @property
    def opens_sentence(self) -> bool:
        return all(word.is_mark for word in self.before(4))


def split_words(text: str) -> list[Word]:
    passage: list[Word] = []
    sentence = 0
    for found in TOKEN.finditer(text):
        previous = passage[-1] if passage else None
        passage.append(Word(found[0], found.start(), len(passage), sentence, passage))
        if found[0] == ".":
            shortened = previous and (
                previous.among("abbreviations") or re.fullmatch("[A-Za-z]", previous.text)
            )
            # "vitamin D. She" ends a sentence, and "John D. Smith" does not.
            opener = re.match(
                r"\s+(He|She|His|Her|The|A|I|My|Dr|Mr|Ms|Mrs)\b", text[found.end() : found.end() + 12]
            )
            ends = (opener and not (previous and previous.among("honorifics"))) or not shortened
            sentence += bool(ends and not text[found.end() : found.end() + 1].isdigit())
        elif found[0] in "!?\n•":
            sentence += 1
    return passage
