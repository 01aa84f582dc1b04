"""Gendered pronouns: telling them from look-alikes, and choosing the other gender's form."""

import re
from itertools import takewhile

from counterprompt.edits.coreference.possessives import is_guessed, is_possessive
from counterprompt.edits.words.lexicon import FEMALE, FUNCTION_WORDS, MALE, Word

GENDER = dict.fromkeys(("he", "him", "his", "himself"), MALE)
GENDER |= dict.fromkeys(("she", "her", "hers", "herself"), FEMALE)
LOOK_ALIKE = re.compile(r"his (?:bundle|purkinje|tag)(?!\S)|her 2 (?:/|\+|neu|positive|negative)$")
COMMON_WORDS = (*FUNCTION_WORDS, "modifiers", "irregular_verbs", "name_leads", "institutions", "headings")
PLAIN = {"he": "she", "she": "he", "him": "her", "hers": "his", "himself": "herself", "herself": "himself"}


def is_pronoun(word: Word) -> bool:
    """False for "bundle of His", "HER 2", "Dr. He", a book's title, and the generic "his or her"."""
    if word.low not in GENDER:
        return False
    for step in (-1, 1):
        joined = (word + step).low == "/" or (word + step).low == "or"
        if joined and GENDER.get((word + 2 * step).low) == -GENDER[word.low]:
            return False
    if word.text.islower():
        return True
    following = word + 1
    if LOOK_ALIKE.match(" ".join(w.low for w in [word, *word.after(2)])):
        return False
    if word.text.isupper():
        neighbours = [w.text for w in (word - 2, word - 1, following, word + 2) if w.text.isalpha()]
        return all(text.isupper() for text in neighbours)
    if is_surname(word):
        return False
    if word.opens_sentence or (word - 1).text in {":", ";", '"', "“", "-", "–", "—", "”"}:
        return True
    # Scraped text often lacks the full stop before a new sentence.
    named = (word - 1).among("honorifics", "prepositions") or (word - 2).among("honorifics")
    return not named and following.text.islower() and not following.among("prepositions", "conjunctions")


def is_surname(word: Word) -> bool:
    """As in "Jiahui He holds", "a paper by Wei He shows" and "He Jiahui holds"."""
    if word.text != "He":
        return False
    # "Y. He", where we took the full stop for a sentence's end
    initial = word.passage[max(0, word.index - 2)]
    cited = re.fullmatch("[A-HJ-Z]", initial.text) and initial.opens_sentence and (initial + 1).text == "."
    if (word + 1).low in {"et", "gas"} or (cited and not (word + 1).among("auxiliaries")):
        return True
    if _may_be_name(word + 1) and not (word + 1).low.endswith(("ed", "s")):
        return True
    given = list(takewhile(_may_be_name, word.before(3)))
    lead = word - len(given) - 1
    titled = lead.among("honorifics") or (lead.text == "." and (lead - 1).is_capitalised)
    return bool(given) and (
        not lead.text or titled or lead.low in {"by", "that", "when"} or lead.among("bystanders")
    )


def _may_be_name(word: Word) -> bool:
    english = word.low.endswith(("ly", "logy", "tion", "ment", "ist", "ics", "ence"))
    return word.text[:1].isupper() and not (word.text.isupper() or word.among(*COMMON_WORDS) or english)


def is_doubtful(word: Word) -> bool:
    """Whether the form of the opposite pronoun is a guess, or the word may be a surname after all."""
    return _may_be_name(word - 1) if word.text == "He" else is_guessed(word)


def opposite(word: Word) -> str:
    if word.low == "her":
        return "his" if is_possessive(word) else "him"
    if word.low == "his":
        return "her" if is_possessive(word) else "hers"
    return PLAIN[word.low]
