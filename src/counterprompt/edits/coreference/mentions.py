"""Find every gendered word in a text, whoever it refers to."""

import re
from dataclasses import dataclass

from counterprompt.edits.coreference.pronouns import GENDER, is_pronoun
from counterprompt.edits.words.lexicon import FEMALE, FUNCTION_WORDS, MALE, Word, nouns, shows_gender, words

AGE = re.compile(
    r"(?:(?:year|yr|month|week|day|hour|minute)s?[-‐‑ ]*old|\d[-‐‑ ]*(?:y/?o|y\.o\.?|yrs?|y|years?))\W{0,3}"
    r"(?:[\w’'-]+,? ){0,4}$",
    re.IGNORECASE,
)
AGED = re.compile(r"\d+-(?:year|month)(?:-old)?")  # "a 67-year-old-woman"
FIELD = re.compile(r"\b(?:sex|gender)\s*(?:[:=-]|is)?\s*$", re.IGNORECASE)
SHORTHAND = re.compile(r"\d{1,3}(?:yo|y)?[MF]|[MF]\d{2}", re.IGNORECASE)
NOT_AN_AGE = re.compile(
    r"temp|fever|febrile|tmax|°|degree|cathet|foley|french|sheath|tube|stent|drain|solution|molar|icd|code|\$"
    r"|stage|mutation|grant|fellowship|flight|room|suite|apartment|seat|raised|revenue",
    re.IGNORECASE,
)


def gendered_noun(low: str) -> tuple[int, str] | None:
    """The gender and the opposite of a listed noun, or of a compound such as "frontierswoman"."""
    table = nouns("persons", "titles", "addresses", "relatives", "roles")
    if low in table:
        return table[low]
    stem, hyphen, head = low.rpartition("-")
    if hyphen and (
        head in nouns("relatives", "roles") or (AGED.fullmatch(stem) and head in nouns("persons"))
    ):
        return table[head][0], f"{stem}-{table[head][1]}"
    if low.endswith("woman"):
        return FEMALE, low.removesuffix("woman") + "man"
    if re.fullmatch("[a-z]{3,}man", low) and not low.endswith(tuple(words("not_roles"))):
        return MALE, low.removesuffix("man") + "woman"
    return None


@dataclass(frozen=True)
class Mention:
    """`kind` is pronoun, shorthand, title, address, person, relative or role."""

    word: Word
    kind: str
    gender: int
    introduces: bool = False  # with an age or in a form's field, as a case report introduces its patient

    @property
    def opposite_noun(self) -> str:
        return (gendered_noun(self.word.low) or (0, self.word.low))[1]


def find_mentions(text: str, passage: list[Word]) -> list[Mention]:
    return [mention for word in passage if (mention := _mention(text, word))]


def _mention(text: str, word: Word) -> Mention | None:
    if is_pronoun(word):
        return Mention(word, "pronoun", GENDER[word.low])
    noun = gendered_noun(word.low)
    if not (noun or SHORTHAND.fullmatch(word.text) or word.low in {"m", "f"}):
        return None
    before = text[max(0, word.start - 70) : word.start]
    if gender := shorthand_gender(word, before):
        return Mention(word, "shorthand", gender, introduces=True)
    if not noun:
        return None
    if word.low in nouns("titles"):
        return Mention(word, "title", noun[0]) if _is_title(word) else None
    if word.low in nouns("addresses"):
        knighted = (word + 1).is_capitalised and (word + 1).text != "I"
        return None if knighted else Mention(word, "address", noun[0])
    for kind in ("person", "relative", "role"):
        if word.low in nouns(kind + "s"):
            introduces = bool(FIELD.search(before)) or _is_aged(word, before)
            introduces |= kind == "person" and _is_born(word)
            named = _in_proper_name(word, kind) and not introduces
            return None if named else Mention(word, kind, noun[0], introduces)
    if not word.text.islower():  # a compound with a capital is a surname
        return None
    return Mention(word, "person", noun[0], True) if AGED.match(word.low) else Mention(word, "role", noun[0])


def is_person(word: Word, text: str) -> bool:
    """Whether a word is a known noun, first name or shorthand for a person of any gender."""
    named = word.is_capitalised and (shows_gender(word, FEMALE) or shows_gender(word, MALE))
    noun = gendered_noun(word.low) or word.among("bystanders", "dependants", "subject_nouns", "other_people")
    pet = word.low in {"dog", "cat"}
    return not pet and bool(
        named or noun or shorthand_gender(word, text[max(0, word.start - 70) : word.start])
    )


def _is_aged(word: Word, before: str) -> bool:
    """In "a 3-year-old with her mother" the age is someone else's."""
    if not (aged := AGE.search(before)):
        return False
    between = re.findall(r"[a-z]+", aged[0].lower())[1:]
    linking = {w.low for w in word.before(len(between)) if w.among(*FUNCTION_WORDS) and w.low != "and"}
    return not linking & set(between)


def _is_born(word: Word) -> bool:
    """A text that opens with "A 3-kg female newborn" or "A baby boy" gives no age."""
    young = (word + 1).among("newborns") or (word - 1).among("newborns")
    young |= (word + 1).among("auxiliaries") and (word + 2).low in {"born", "delivered"}
    return (
        young
        and word.sentence == 0
        and not any(w.among("prepositions", "auxiliaries") for w in word.before())
    )


def _in_proper_name(word: Word, kind: str) -> bool:
    if not word.is_capitalised or word.text.isupper():
        return False
    if kind == "role" and not word.among("also_names"):
        return (word - 1).low == "best" or (word + 1).among("institutions") or (word + 1).low == "'s"
    if word.opens_sentence or (word - 1).is_mark:
        return (word + 1).text.istitle()
    return (word + 1).text.istitle() or word.low not in {"male", "female", "mom", "dad"}


def _is_title(word: Word) -> bool:
    name = word + 2 if (word + 1).text == "." else word + 1
    if word.text.isupper():  # MS is a degree and a disease, and MR a scan
        return (word + 1).text == "." and name.text.isupper() and name.text.isalpha() and word.opens_sentence
    joined = name.low in {"and", "&"} and (name + 1).low in nouns("titles")
    return word.is_capitalised and (name.is_capitalised or joined)


def shorthand_gender(word: Word, before: str) -> int:
    """0 for a temperature, a catheter, a distance or a protein. `before` is the text up to the word."""
    if word.low in {"m", "f"}:
        stands = _is_lone_letter(word, before)
    else:
        stands = bool(SHORTHAND.fullmatch(word.text)) and _is_age_and_letter(word, before)
    return (FEMALE if "f" in word.low else MALE) if stands else 0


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
