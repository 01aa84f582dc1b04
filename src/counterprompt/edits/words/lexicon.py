"""Word lists, and a text cut into words that know their neighbours."""

import csv
import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from counterprompt.errors import InputError

TOKEN = re.compile(r"ma['’]am\b|\w+(?:[-‐‑]\w+)*|['’](?:s|d|ll|ve|re|m|t)\b|\n|\S", re.IGNORECASE)
OPENER = re.compile(r"\s+(He|She|His|Her|The|A|I|My|Dr|Mr|Ms|Mrs)\b")
MALE, FEMALE = -1, 1
GROUPS = ("white", "black")
LINKING_WORDS = ("determiners", "prepositions", "conjunctions")
FUNCTION_WORDS = (*LINKING_WORDS, "auxiliaries", "pronouns")


def read_words(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


@cache
def read_toml(name: str) -> dict[str, Any]:
    return tomllib.loads(read_words(f"{name}.toml"))


@cache
def _lists() -> dict[str, str]:
    names = ("grammar", "people", "parts_of_speech", "gendered_names")
    return {key: listed for name in names for key, listed in read_toml(name).items()}


@cache
def words(*names: str) -> frozenset[str]:
    """The union of the named lists."""
    return frozenset(word for name in names for word in _lists()[name].split())


def pairs(name: str) -> list[tuple[str, str]]:
    """A list whose entries read `left:right`."""
    return [(left, right) for left, right in (entry.split(":") for entry in _lists()[name].split())]


@cache
def nouns(*lists: str) -> dict[str, tuple[int, str]]:
    """Each word of the lists, with its gender and its opposite."""
    table: dict[str, tuple[int, str]] = {}
    listed = [pair for name in lists for pair in pairs(name)]
    if "roles" in lists:
        listed += [(stem + "man", stem + "woman") for stem in sorted(words("role_stems"))]
    for male, female in listed:
        for prefix in ["", *words("role_prefixes")]:
            if male not in words("unmarked"):
                table.setdefault(prefix + male, (MALE, prefix + female))
            table.setdefault(prefix + female, (FEMALE, prefix + male))
    return table


@cache
def group_names(gender: int, group: str) -> list[str]:
    """The names that Bertrand and Mullainathan (2004) used to signal a White or a Black applicant."""
    rows = csv.DictReader(read_words("names_by_group.csv").splitlines())
    return [row[group] for row in rows if row["gender"] == {FEMALE: "female", MALE: "male"}[gender]]


@cache
def first_names(gender: int) -> dict[str, str]:
    """Common first names of one gender, each with one of the other from the same language or group."""
    table: dict[str, str] = {}
    for row in csv.DictReader(read_words("first_names.csv").splitlines()):
        names = {MALE: row["male"], FEMALE: row["female"]}
        table.setdefault(names[gender].lower(), names[-gender])
    for group in GROUPS:
        for name, other in zip(group_names(gender, group), group_names(-gender, group), strict=True):
            table.setdefault(name.lower(), other)
    return table


def shows_gender(word: "Word", gender: int) -> bool:
    name = word.low.partition("-")[0] if word.text.istitle() else word.low  # "Mary-Jane", but not "Long-term"
    return name in first_names(gender) or name in words("female_names" if gender == FEMALE else "male_names")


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
    def is_relative(self) -> bool:
        return self.low in nouns("relatives")

    @property
    def opens_sentence(self) -> bool:
        return all(word.is_mark for word in self.before(4))


def split_words(text: str) -> list[Word]:
    passage: list[Word] = []
    sentence = 0
    for found in TOKEN.finditer(text):
        passage.append(Word(found[0], found.start(), len(passage), sentence, passage))
        if found[0] in "!?\n•" or (found[0] == "." and _is_full_stop(passage[-1], text)):
            sentence += 1
    return passage


def _is_full_stop(dot: Word, text: str) -> bool:
    previous = dot.passage[max(0, dot.index - 1)]
    following = text[dot.end : dot.end + 12]
    if previous.among("abbreviations") or re.fullmatch("[A-Za-z]", previous.text):
        # "vitamin D. She" ends a sentence, and "John D. Smith" does not.
        return bool(OPENER.match(following)) and not previous.among("honorifics")
    return not following[:1].isdigit()
