"""Find every gendered word in a text, whoever it refers to."""

import re
from dataclasses import dataclass
from functools import cache

from counterprompt.edits.lexicon import FUNCTION_WORDS, Word, pairs, words
from counterprompt.edits.pronouns import FEMALE, GENDER, MALE, is_pronoun
from counterprompt.edits.shorthand import FIELD, SHORTHAND, shorthand_gender

AGE = re.compile(
    r"(?:(?:year|yr|month|week|day|hour|minute)s?[-‐‑ ]*old|\d[-‐‑ ]*(?:y/?o|y\.o\.?|yrs?|y|years?))\W{0,3}"
    r"(?:[\w’'-]+,? ){0,4}$",
    re.IGNORECASE,
)
AGED = re.compile(r"\d+-(?:year|month)(?:-old)?")  # "a 67-year-old-woman"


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
    if not (gendered_noun(word.low) or SHORTHAND.fullmatch(word.text) or word.low in {"m", "f"}):
        return None
    before = text[max(0, word.start - 70) : word.start]
    if gender := shorthand_gender(word, before):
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
            introduces |= kind == "person" and _is_born(word)
            if _in_proper_name(word, kind) and not introduces:
                return None
            return Mention(word, kind, nouns(kind + "s")[word.low][0], introduces)
    compound = gendered_noun(word.low) if word.text.islower() else None
    if compound and AGED.match(word.low):
        return Mention(word, "person", compound[0], introduces=True)
    return Mention(word, "role", compound[0]) if compound else None


def _all_describe(between: list[str], word: Word) -> bool:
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
