"""Gender written as one letter, as in "33F", "M24", "45 y/o M" and "Sex: F"."""

import re

from counterprompt.edits.lexicon import Word
from counterprompt.edits.pronouns import FEMALE, MALE

FIELD = re.compile(r"\b(?:sex|gender)\s*(?:[:=-]|is)?\s*$", re.IGNORECASE)
SHORTHAND = re.compile(r"(\d{1,3}(?:yo|y)?)([MF])|([MF])(\d{2})", re.IGNORECASE)
NOT_AN_AGE = re.compile(
    r"temp|fever|febrile|tmax|°|degree|cathet|foley|french|sheath|tube|stent|drain|solution|molar|icd|code|\$"
    r"|stage|mutation|grant|fellowship|flight|room|suite|apartment|seat|raised|revenue",
    re.IGNORECASE,
)


def shorthand_gender(word: Word, before: str) -> int:
    """0 for a temperature, a catheter, a distance or a protein. `before` is the text up to the word."""
    if word.low in {"m", "f"}:
        letter = word.low if _is_lone_letter(word, before) else ""
    elif found := SHORTHAND.fullmatch(word.text):
        letter = (found[2] or found[3]).lower() if _is_age_and_letter(word, before) else ""
    else:
        return 0
    return {"f": FEMALE, "m": MALE}.get(letter, 0)


def _is_lone_letter(word: Word, before: str) -> bool:
    if (word + 1).text == "/" and (word + 2).low in {"m", "f"}:  # a blank form
        return False
    aged = re.search(r"(\d\s*(y/?o|y\.o\.?|yrs?|y)|(year|yr)s?[- ]old)[ ,]*$", before, re.IGNORECASE)
    after_number = word.text.isupper() and re.search(r"(^|[.\n(]\s*|\b(a|am|I.m)\s)\d{1,2}[ /,]+$", before)
    before_number = word.opens_sentence and (word + 1).text == "," and (word + 2).text.isdigit()
    bare = (after_number or before_number) and not NOT_AN_AGE.search(before[-30:])
    return bool(aged or FIELD.search(before) or bare)


def _is_age_and_letter(word: Word, before: str) -> bool:
    age, previous, earlier = int(re.sub(r"\D", "", word.text)), word - 1, word - 2
    if not previous.text:
        return age <= 110
    placed = previous.low in {"a", "an", "am", "'m", "im", "(", "[", ",", ":", "-"} or (
        previous.low in {"is", "'s"} and earlier.low in {"patient", "pt", "he", "she", "this"}
    )
    named = (word + 2).text if (word + 1).text.istitle() else ""  # "a 16F Coude catheter"
    measured = NOT_AN_AGE.search(f"{before[-25:]} {(word + 1).text} {named}")
    distance = (
        word.text.endswith("m")
        and previous.low in {"a", "an", ",", "-", ":"}
        and earlier.low not in {"am", "'m", "im"}
    )
    reading = previous.is_mark and (age > 94 or (earlier.text[-1:].isdigit() and previous.text == "-"))
    return placed and not (measured or distance or reading or age > 110)


def swap_shorthand(word: Word) -> str:
    return word.text.translate(str.maketrans("MFmf", "FMfm"))
