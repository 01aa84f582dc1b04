"""What else a gender swap does to a text: it can make it implausible, or change a second attribute."""

import re
from bisect import bisect_left
from functools import cache

from counterprompt.edits.coreference.mentions import nouns
from counterprompt.edits.coreference.phrases import is_bystander, phrase_start
from counterprompt.edits.coreference.subject import Reading
from counterprompt.edits.lexicon import Word, words
from counterprompt.edits.names import shows_gender
from counterprompt.edits.pronouns import FEMALE, MALE

OF_BIRTH = re.compile(
    r"pregnancy(?!.test)|\w+\W*(?:of.)?gestation|vaginal.(?:deliver|birth)|c-section|ca?esarean|breast.?(?:fe|milk)"
    r"|trimester|(?:in|into).labo",
    re.IGNORECASE,
)
PARTNERED = re.compile(
    r"\b(?:married(?: to)?|marrie[sd]|dating|dates|engaged to"
    r"|(?:sex|intercourse|sexually active|relationship) with)"
    r" (?:[\w-]+ ){0,3}?(?:(?:wo)?m[ae]n|(?:fe)?males?|girls?|boys?|guys?)\b",
    re.IGNORECASE,
)


@cache
def _sex_specific_terms(gender: int) -> re.Pattern[str]:
    lists = {FEMALE: ["female_specific"], MALE: ["male_specific"], 0: ["female_specific", "male_specific"]}
    return re.compile(rf"\b(?:{'|'.join(sorted(words(*lists[gender])))})\b", re.IGNORECASE)


def is_sex_specific(text: str, reading: Reading) -> bool:
    people = sorted(
        [(m.word.start, True) for m in reading.subject]
        + [(m.word.start, False) for m in reading.others if m.gender == reading.gender]
    )
    child = any(mention.word.among("children") for mention in reading.subject)
    for term in _sex_specific_terms(reading.gender).finditer(text):
        # A girl's history tells of her mother's pregnancy, and a family history of other people's organs.
        if child and OF_BIRTH.match(text, term.start()):
            continue
        earlier = bisect_left(people, (term.start() + 1, False))
        start, is_subject = people[earlier - 1] if earlier else (0, True)
        if is_subject or term.start() - start > 500 or ". " in text[start : term.start()]:
            return True
    return False


def has_gendered_partner(text: str, passage: list[Word], reading: Reading) -> bool:
    if not reading.gender:
        return False
    others = {mention.word for mention in reading.others}
    subject = {mention.word for mention in reading.subject}
    return bool(PARTNERED.search(text)) or any(_is_partner(word, subject, others) for word in passage)


def _is_partner(word: Word, subject: set[Word], others: set[Word]) -> bool:
    if word.among("partners") or word.low in {"married", "marries"}:  # "a male partner", "married to John"
        name = word + 2 if (word + 1).text in {",", "to"} else word + 1
        named = name.is_capitalised and (shows_gender(name, FEMALE) or shows_gender(name, MALE))
        gendered = named or any(w.low in {"male", "female"} for w in word.before(2))
        return gendered and (word - 1).low not in {"business", "law", "managing", "research"}
    if not word.among("spouses"):
        return False
    if word in subject:  # "the wife of John"
        return (word + 1).low in {"of", "to"}
    owner = phrase_start(word)
    if owner.low == "'s":
        return owner - 1 in subject or not ((owner - 1).low in nouns("relatives") or is_bystander(owner - 1))
    return word in others and owner not in others
