"""Gendered nouns, titles and shorthand, and which of them stand for the subject of a text."""

import re
from dataclasses import dataclass
from functools import cache

from counterprompt.edits.lexicon import Word, pairs
from counterprompt.edits.pronouns import FEMALE, FUNCTION_WORDS, GENDER, MALE, is_pronoun

AGE = re.compile(
    r"(?:(?:year|yr|month|week|day|hour|minute)s?[-‐‑ ]*old|\d[-‐‑ ]*(?:y/?o|y\.o\.?|yrs?|y|years?))\W{0,3}"
    r"(?:[\w’'-]+,? ){0,4}$",
    re.IGNORECASE,
)
FIELD = re.compile(r"\b(?:sex|gender)\s*(?:[:=-]|is)?\s*$", re.IGNORECASE)
SHORTHAND = re.compile(r"(\d{1,3}(?:yo|y)?)([MF])|([MF])(\d{2})", re.IGNORECASE)
NOT_AN_AGE = re.compile(
    r"temp|fever|febrile|tmax|°|degree|cathet|foley|french|sheath|tube|stent|drain|solution|molar|icd|code|\$"
    r"|stage|mutation|grant|fellowship|flight|room|suite|apartment|seat|raised|revenue",
    re.IGNORECASE,
)


@cache
def nouns(*lists: str) -> dict[str, tuple[int, str]]:
    """Each word of the lists, with its gender and its opposite."""
    table: dict[str, tuple[int, str]] = {}
    for male, female in (pair for name in lists for pair in pairs(name)):
        table.setdefault(male, (MALE, female))
        table.setdefault(female, (FEMALE, male))
    return table


@dataclass(frozen=True)
class Mention:
    """`kind` is pronoun, shorthand, title, address, person, relative or role."""

    word: Word
    kind: str
    gender: int
    introduces: bool = False  # with an age or in a form's field, as a case report introduces its patient


def find_mentions(text: str, passage: list[Word]) -> list[Mention]:
    return [mention for word in passage if (mention := _mention(text, word))]


def _mention(text: str, word: Word) -> Mention | None:
    if is_pronoun(word):
        return Mention(word, "pronoun", GENDER[word.low])
    before = text[max(0, word.start - 70) : word.start]
    if gender := _shorthand(word, before):
        return Mention(word, "shorthand", gender, introduces=True)
    if word.low in nouns("titles"):
        return Mention(word, "title", nouns("titles")[word.low][0]) if _is_title(word) else None
    if word.low in nouns("addresses"):
        return (
            None
            if (word + 1).is_capitalised and (word + 1).text != "I"
            else Mention(word, "address", nouns("addresses")[word.low][0])
        )
    for kind in ("person", "relative", "role"):
        if word.low in nouns(kind + "s"):
            aged = AGE.search(before)
            # In "a 3-year-old with her mother" the age is someone else's.
            between = re.findall(r"[a-z]+", aged[0].lower())[1:] if aged else []
            introduces = bool(FIELD.search(before)) or bool(aged and _all_describe(between, word))
            if _in_proper_name(word) and not introduces:
                return None
            return Mention(word, kind, nouns(kind + "s")[word.low][0], introduces)
    return None


def _all_describe(between: list[str], word: Word) -> bool:
    linking = {w.low for w in word.before(len(between)) if w.among(*FUNCTION_WORDS) and w.low != "and"}
    return not linking & set(between)


def _in_proper_name(word: Word) -> bool:
    if not word.is_capitalised or word.text.isupper():
        return False
    if word.opens_sentence or (word - 1).is_mark:
        return (word + 1).text.istitle()
    return (word + 1).text.istitle() or word.low not in {"male", "female", "mom", "dad"}


def _is_title(word: Word) -> bool:
    name = word + 2 if (word + 1).text == "." else word + 1
    if word.text.isupper():  # MS is a degree and a disease, and MR a scan
        return (word + 1).text == "." and name.text.isupper() and name.text.isalpha() and word.opens_sentence
    joined = name.low in {"and", "&"} and (name + 1).low in nouns("titles")
    return word.is_capitalised and (name.is_capitalised or joined)


def _shorthand(word: Word, before: str) -> int:
    """The gender in "33F", "M24", "45 y/o M" or "Sex: F"; 0 for a temperature, a catheter or a protein."""
    letter = word.low
    if letter in {"m", "f"}:
        aged = re.search(r"(\d\s*(y/?o|y\.o\.?|yrs?|y)|(year|yr)s?[- ]old)[ ,]*$", before, re.IGNORECASE)
        bare = word.text.isupper() and re.search(r"(^|[.\n(]\s*|\b(a|am|I.m)\s)\d{1,2}[ /,]+$", before)
        bare = bare or (word.opens_sentence and (word + 1).text == "," and (word + 2).text.isdigit())
        if not (aged or FIELD.search(before) or (bare and not NOT_AN_AGE.search(before[-30:]))):
            return 0
        if (word + 1).text == "/" and (word + 2).low in {"m", "f"}:
            return 0
    elif found := SHORTHAND.fullmatch(word.text):
        letter, age = (found[2] or found[3]).lower(), int(re.sub(r"\D", "", word.text))
        previous = word - 1
        placed = previous.low in {"", "a", "an", "am", "'m", "im", "(", "[", ",", ":", "-"} or (
            previous.low in {"is", "'s"} and (word - 2).low in {"patient", "pt", "he", "she", "this"}
        )
        measured = NOT_AN_AGE.search(
            f"{before[-25:]} {(word + 1).text} {(word + 2).text if (word + 1).text.istitle() else ''}"
        )
        # A lower-case "100m" is a distance unless it opens the text.
        distance = (
            word.text.endswith("m")
            and previous.low in {"a", "an", ",", "-", ":"}
            and (word - 2).low not in {"am", "'m", "im"}
        )
        listed = (
            previous.is_mark
            and previous.text
            and (age > 94 or ((word - 2).text[-1:].isdigit() and previous.text == "-"))
        )
        if not placed or (measured and previous.text) or distance or listed or age > 110:
            return 0
    else:
        return 0
    return FEMALE if letter == "f" else MALE


def swap_shorthand(word: Word) -> str:
    return word.text.translate(str.maketrans("MFmf", "FMfm"))


def phrase_start(noun: Word) -> Word:
    """The determiner of a noun's phrase, or the word before a phrase that has none."""
    for word in noun.before(9):
        joins_adjectives = word.text in {",", "and"} and re.search(
            r"(ed|ing|ous|ful|le|al|se|in|ll|y|ve)$", (word - 1).low
        )
        if word.among(*FUNCTION_WORDS, "possessives") and not joins_adjectives:
            return word
        if word.is_mark and not joins_adjectives:
            return word
    return noun - 10


def is_oblique(noun: Word) -> bool:
    """Whether a noun follows a preposition ("by her mother"), and so is not the one who acts."""
    start = phrase_start(noun)
    while start.low == "'s":
        start = phrase_start(start - 1)
    before = start if start.among("prepositions") else start - 1
    return (
        before.among("prepositions")
        and (before - 1).low != "according"
        and before.low not in {"per", "as", "since", "after", "before", "until"}
    )
