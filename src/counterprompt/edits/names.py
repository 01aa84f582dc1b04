"""The subject's first name."""

import csv
from collections.abc import Collection
from functools import cache

from counterprompt.edits.lexicon import Word, read_words
from counterprompt.edits.mentions import nouns
from counterprompt.edits.pronouns import FEMALE, FUNCTION_WORDS, MALE

PARTICLES = {"van", "von", "de", "del", "della", "di", "da", "la", "le", "al", "el", "st", "mac", "bin"}


@cache
def first_names(gender: int) -> dict[str, str]:
    """Common first names of one gender, each with one of the other from the same language."""
    table: dict[str, str] = {}
    for row in csv.DictReader(read_words("first_names.csv").splitlines()):
        names = {MALE: row["male"], FEMALE: row["female"]}
        table.setdefault(names[gender].lower(), names[-gender])
    return table


def subject_names(passage: list[Word], gender: int, known: Collection[str] = ()) -> list[Word]:
    """Every use of the subject's given names. One without a title must be `known`, or in `first_names`."""
    known = known or first_names(gender)
    runs = [run for word in passage if (run := _name_at(word))]
    full = next((run for run in runs if _names_subject(run, gender, known)), None)
    if full is None:
        return []
    given = {word.low for word in (full[:-1] or full) if word is full[0] or word.low in known}
    whole = {word.low for word in full}
    # A later "Mary Jones" is someone else, unless we only ever knew the subject as Mary.
    same = [
        run
        for run in runs
        if run[0].low in given and (len(full) == 1 or len(run) == 1 or run[-1].low in whole)
    ]
    return [word for run in same for word in (run[:-1] or run) if word.low in given]


def _is_name_part(word: Word) -> bool:
    return (
        word.text[:1].isupper() and not word.text.isupper() and not word.among("honorifics", *FUNCTION_WORDS)
    )


def _name_at(word: Word) -> list[Word]:
    """The capitalised words that start here, without initials, unless they name a place or a thing."""
    previous = _previous(word)
    invited = previous.among("name_leads")
    if (
        not _is_name_part(word)
        or word.low in {"call", "contact", "meet"}
        or (_is_name_part(previous) and not invited and previous.end < word.start)
        or previous.among("place_openers")
    ):
        return []
    run, following = [], word
    while _is_name_part(following) or (len(following.text) == 1 and following.text.isupper()):
        initial = len(following.text) == 1
        run += [] if initial else [following]
        following = following + (2 if initial and (following + 1).text == "." else 1)
    owner = [following + 1, following + 2] if following.low == "'s" else []
    placed = any(
        part.among("institutions", "place_openers")
        and (part.is_capitalised or part.low in {"disease", "syndrome"})
        for part in [*run, *owner, following]
    )
    return [] if placed or following.low == "'t" else run  # "Don't"


def _previous(word: Word) -> Word:
    return word - 2 if (word - 1).text == "." else word - 1


def _names_subject(run: list[Word], gender: int, known: Collection[str]) -> bool:
    first = run[0]
    titled = _previous(first).among("honorifics")
    start = _previous(first) if titled else first
    lead = start - 2 if (start - 1).text in {",", "("} else start - 1
    if lead.low in nouns("relatives") or (
        lead.among("bystanders") and not lead.is_capitalised and (lead - 1).among("possessives")
    ):
        return False
    if titled:
        if len(run) == 1 or first.low in PARTICLES or first.low in first_names(-gender):
            return False
    elif first.low not in known:
        return False
    booked = any(word.low in {"appointment", "number", "ratings", "rating"} for word in start.before(4))
    after = run[-1] + 1
    acts = (
        after.low == "'s"
        or after.text in {",", "("}
        or (after.text.islower() and not after.among("prepositions", "conjunctions"))
    )
    leads = (
        (start - 1).is_mark
        or lead.among("name_leads")
        or lead.low in {"when", "that", "where", "while", "because"}
    )
    listed = (start - 1).text == "," and after.is_mark and after.low != "'s"
    verb = after.among("auxiliaries") or after.low.endswith("ed")
    bare = len(run) == 1 and verb and not lead.among("prepositions", "conjunctions", "determiners")
    return (
        booked
        or bare
        or (leads and not listed and (acts or titled or lead.low in {"call", "contact", "meet"}))
    )
