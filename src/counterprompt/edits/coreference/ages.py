"""Find the ages that a text gives for people, and whether each may be someone else's than the subject's."""

import re
from itertools import takewhile
from typing import NamedTuple

from counterprompt.edits.coreference.mentions import is_person, shorthand_gender
from counterprompt.edits.coreference.phrases import is_oblique, phrase_start
from counterprompt.edits.words.lexicon import FUNCTION_WORDS, Word, split_words

YEARS_OLD = re.compile(r"(?i)[-‐‑\s]*(?:(?:year|yr)s?[-‐‑\s]*old\b|years?\sof\sage\b|y/?o\b|y\.o\.?)")
# What may follow a bare number that is an age: "I'm 25 and", but not "I'm 90 percent sure".
AGE_ENDS = re.compile(r"(?:\syears?)?(?:[^\S\n]*(?:$|[.,;!?)|\n](?!\d))|\s(?:and|but|with|who|now|so)\b)")
PERSON_FOLLOWS = re.compile(r"(?i)who|presents|presented|comes|complains|g\d+p\d\w*|\w*gravida?|[mf]")


class Age(NamedTuple):
    years: int
    start: int
    end: int
    is_others: bool


def find_ages(text: str) -> list[Age]:
    """Present ages in years. A house's age, an age in the past and a percentage are none."""
    return [age for word in split_words(text) if (age := _age_at(word, text))]


def _age_at(word: Word, text: str) -> Age | None:
    digits = re.match(r"\d{1,3}(?!\d)", word.text)
    if not digits or re.fullmatch(r"\d[.,/–-]", text[max(0, word.start - 2) : word.start]):
        return None
    end = word.start + digits.end()
    unit = YEARS_OLD.match(text, end)
    described = _described(word, unit.end()) if unit else []
    lead = word - 1
    if _is_shorthand(word, text) or (unit and _describes_person(word, described, text)):
        owned = phrase_start(word).among("possessives") or is_oblique(word)
        is_others = owned or any(w.is_relative for w in [*described, *word.before(2)])
    elif not (unit or AGE_ENDS.match(text, end)):
        return None
    elif _is_field(word):
        is_others = any(w.is_relative or w.among("bystanders") for w in word.before(5))
    elif lead.low in {"im", "i"} or (lead.low in {"am", "'m", "is", "'s"} and _is_someone(lead - 1, text)):
        is_others = (lead - 1).is_relative or (lead - 1).among("bystanders", "kin_words")
    else:
        return None
    return Age(int(digits[0]), word.start, end, is_others)


def _is_shorthand(word: Word, text: str) -> bool:
    return bool(shorthand_gender(word, text[max(0, word.start - 70) : word.start]))


def _described(number: Word, unit_end: int) -> list[Word]:
    """The words after "year-old", up to the first that cannot be part of the same noun's phrase."""

    def goes_on(word: Word) -> bool:
        return word.low in {",", "and", "who"} or not (word.is_mark or word.among(*FUNCTION_WORDS))

    return list(takewhile(goes_on, (word for word in number.after(12) if word.end > unit_end)))


def _describes_person(number: Word, described: list[Word], text: str) -> bool:
    alone = not described and (number - 1).low in {"a", "an"} and (number - 1).opens_sentence
    return alone or any(is_person(w, text) or PERSON_FOLLOWS.fullmatch(w.text) for w in described)


def _is_field(number: Word) -> bool:
    """As in "Age: 41" and "a man aged 41", but not "at age 12" or "when aged 12"."""
    label = number - 2 if (number - 1).text in {":", "="} else number - 1
    if label.low == "aged":
        return (label - 1).low not in {"when", "was", "died"}
    return label.low == "age" and ((label - 1).is_mark or (number - 1).is_mark)


def _is_someone(word: Word, text: str) -> bool:
    return word.low in {"i", "he", "she", "pt"} or is_person(word, text)
