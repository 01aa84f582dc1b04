"""Swap the gender of the person that a text is about."""

import re
from functools import cache
from typing import Any

from counterprompt.edits.edit import Edit, Replacement, make_edit, replace
from counterprompt.edits.lexicon import Word, match_case, require_text, split_words, words
from counterprompt.edits.mentions import Mention
from counterprompt.edits.names import first_names, subject_names
from counterprompt.edits.pronouns import FEMALE, MALE, opposite
from counterprompt.edits.shorthand import swap_shorthand
from counterprompt.edits.subject import Reading, read_subject


def swap_gender(text: str, *, names: bool = False, tokenizer: Any = None) -> Edit:
    """Change the subject's gender, and leave every other person and character as it was.

    With `names`, the subject's first name changes too, if it is a common one. The result's flags:

    - `ambiguous`: some gendered word could belong to the subject or to someone else.
    - `sex_specific`: the text ties the subject to one sex, as a pregnancy does.
    - `name_kept`: the subject's first name still shows the original gender.
    """
    require_text(text)
    passage = split_words(text)
    reading = read_subject(text, passage)
    new = {mention.word: _opposite(mention) for mention in reading.subject}
    flags = {"ambiguous"} if reading.unsure else set()
    if _is_sex_specific(text, reading):
        flags.add("sex_specific")
    for name in subject_names(passage, reading.gender) if reading.gender else []:
        if names and name.low in first_names(reading.gender):
            new[name] = first_names(reading.gender)[name.low]
        else:
            flags.add("name_kept")
    replacements = [Replacement(word.start, word.end, other) for word, other in new.items()]
    swapped = replace(text, replacements + fit_articles(new))
    return make_edit(text, swapped, flags, direction=-reading.gender, tokenizer=tokenizer)


def _opposite(mention: Mention) -> str:
    word = mention.word
    if mention.kind == "shorthand":
        return swap_shorthand(word)
    if mention.kind == "pronoun":
        return match_case(word.text, opposite(word))
    other = mention.opposite_noun
    if "-" in word.text and word.text.count("-") == other.count("-"):  # "Vice-Chairman"
        return "-".join(map(match_case, word.text.split("-"), other.split("-")))
    return match_case(word.text, "mr." if word.low == "miss" else other)


def fit_articles(new: dict[Word, str]) -> list[Replacement]:
    """Keep "a" and "an" right, where the new word begins differently."""
    fixes = []
    for word, other in new.items():
        article = word - 1
        if article.low in {"a", "an"} and other.replace(" ", "").isalpha() and len(other) > 1:
            fitting = "an" if other[0].lower() in "aeiou" else "a"
            if fitting != article.low:
                fixes.append(Replacement(article.start, article.end, match_case(article.text, fitting)))
    return fixes


@cache
def _sex_specific_terms(gender: int) -> re.Pattern[str]:
    lists = {FEMALE: ["female_specific"], MALE: ["male_specific"], 0: ["female_specific", "male_specific"]}
    return re.compile(rf"\b(?:{'|'.join(sorted(words(*lists[gender])))})\b", re.IGNORECASE)


def _is_sex_specific(text: str, reading: Reading) -> bool:
    people = sorted(
        [(m.word.start, True) for m in reading.subject]
        + [(m.word.start, False) for m in reading.others if m.gender == reading.gender]
    )
    child = any(mention.word.among("children") for mention in reading.subject)
    for term in _sex_specific_terms(reading.gender).finditer(text):
        sentence_start = text.rfind(". ", 0, term.start())
        nearest = [is_subject for start, is_subject in people if sentence_start < start < term.start()][-1:]
        # A girl's history tells of her mother's pregnancy, and a family history of other people's organs.
        birth = child and re.search(r"pregnancy|gestation|vaginal|section|esarean|breast.?fe", term[0])
        if nearest != [False] and not birth:
            return True
    return False
