"""The subject's first name."""

import re
from typing import NamedTuple

from counterprompt.edits.coreference.pronouns import GENDER
from counterprompt.edits.words.lexicon import (
    FUNCTION_WORDS,
    LINKING_WORDS,
    Word,
    first_names,
    shows_gender,
    words,
)

# Both are matched against the line's earlier words, in lower case and joined by spaces.
NAME_FIELD = re.compile(
    r"(?:(?:^\W*|[|,;] )(?:(?:(?:full|first|given|legal|applicant|candidate|patient)(?: 's)? )?name"
    r"|applicant|candidate)\W*?(?:[:|=–-]|$)\W*(?:[\w-]+ ,)?|\b(?:my|his|her) name is)$"
)
HEADING_LEAD = re.compile(r"\W*(?:(?:r[eé]sum[eé]|cv|curriculum vitae)(?: of| for)?\W*)?(?:[\w-]+ ,)?")
HEADING_LINES = 3
SURNAME_FIELDS = {("last", "name"), ("family", "name")}


class Name(NamedTuple):
    uses: list[Word]  # of the first name, and of any middle name that shows a gender
    surnames: frozenset[str] = frozenset()
    declared: bool = False  # in a heading or a form's field
    unsure: bool = False  # some use may be a word or a place


def subject_name(passage: list[Word], gender: int) -> Name:
    """The subject's name. Without a title or a form's field, it must be one that shows this gender."""
    runs = [run for word in passage if (run := _name_at(word))]
    # A CV ends with other people's names.
    referees = (w.index for w in passage[1:] if w.among("referees") and w.opens_sentence)
    end = next(referees, len(passage))
    for full in (run for run in runs if run[0].index < end):
        declared = _is_declared(full, gender)
        if declared or _names_subject(full, gender):
            break
    else:
        return Name([])
    if declared and not shows_gender(full[0], gender):
        return Name([], declared=True)
    given = {word.low for word in (full[:-1] or full) if word is full[0] or shows_gender(word, gender)}
    apart = [full[0] - 2] if declared and (full[0] - 1).text == "," else []  # "Walsh, Emily"
    if declared and len(full) == 1:
        apart += [
            w + 2 for w in passage[:end] if w.low == "surname" or ((w - 1).low, w.low) in SURNAME_FIELDS
        ]
    surnames = frozenset(word.low for word in [*full, *apart[:1]] if word.text[:1].isalpha()) - given
    same = [run for run in runs if run is full or (run[0].low in given and _is_same(run, surnames))]
    lone = [run[0] for run in same if len(run) == 1 and run[0].among("word_names")]
    placed = any((w - 1).low in {"to", "from", "of", "at"} for w in lone)
    unsure = placed or (full[0] in lone and not declared)
    uses = [word for run in same for word in (run[:-1] or run) if word.low in given]
    return Name(uses, surnames, declared, unsure)


def has_stray_name(passage: list[Word], gender: int) -> bool:
    """Whether a name may be the subject's, though it stands where `subject_name` cannot be sure of that.

    It comes before any pronoun, or it lacks a surname, as a stranger's seldom does.
    """
    first_pronoun = next((word.index for word in passage if word.low in GENDER), 0)
    for run in _gendered_names(passage, gender):
        first = run[0]
        related = any(w.is_relative or w.among("honorifics") for w in first.before(4))
        plain = first.text.isupper() or (len(run) == 1 and first.among("word_names"))
        placed = (first - 1).low in {"in", "at", "the", "a", "an"} or _is_place(run) or _is_common_word(run)
        lone = len(run) == 1 and not (first - 1).among("prepositions") and not (first - 1).is_mark
        if not (related or plain or placed) and len(run) < 4 and (lone or first.index < first_pronoun):
            return True
    return False


def namesakes(passage: list[Word], gender: int) -> set[Word]:
    """First names of this gender that follow a pronoun in their sentence, and so are someone else's."""
    return {
        run[0]
        for run in _gendered_names(passage, gender)
        if not (_is_place(run) or len(run) > 3 or (len(run) == 1 and run[0].among("word_names")))
        and (run[0] - 1).low not in {"as", "in", "at", "a", "an", "the", "from", ","}
        and any(w.low in {"he", "she"} for w in run[0].before())
    }


def _gendered_names(passage: list[Word], gender: int) -> list[list[Word]]:
    return [run for word in passage if shows_gender(word, gender) and (run := _name_at(word))]


def _is_name_part(word: Word, *, capitals: bool = False) -> bool:
    cased = word.is_capitalised and len(word.text) > 1 and word.text.isupper() == capitals
    return cased and not word.among("honorifics", *FUNCTION_WORDS)


def _name_at(word: Word) -> list[Word]:
    """The capitalised words that start here, without initials."""
    capitals = word.text.isupper()
    if not _is_name_part(word, capitals=capitals) or word.low in {"call", "contact", "meet"}:
        return []
    if (word - 1).text in {"'", "’"} and (word - 2).text in {"O", "D"}:
        return []
    previous = _previous(word)
    leads = previous.among("name_leads", "form_words", "bystanders", "dependants")
    if (_is_name_part(previous, capitals=capitals) and not leads) or previous.among("place_openers"):
        return []
    run: list[Word] = []
    following = word
    for _ in range(12):
        if len(following.text) == 1 and following.text.isupper():
            following = following + (2 if (following + 1).text in {".", "'", "’"} else 1)  # or "O'Brien"
        elif following.text in words("particles") and any(w.is_capitalised for w in following.after(2)):
            following = following + 1
        elif following.among("form_words"):
            break
        elif _is_name_part(following, capitals=capitals) or (
            len(run) == 1 and _is_surname_in_capitals(following)
        ):
            run.append(following)
            following = following + 1
    return [] if following.low == "'t" else run  # "Don't"


def _is_surname_in_capitals(word: Word) -> bool:
    """As in "Emily WALSH". Shorter words are degrees."""
    return len(word.text) > 3 and _is_name_part(word, capitals=True) and (word + 1).is_mark


def _previous(word: Word) -> Word:
    return word - 2 if (word - 1).text == "." else word - 1


def _is_place(run: list[Word]) -> bool:
    """Or a thing that is named after someone."""
    following = run[-1] + 1
    owner = [following + 1, following + 2] if following.low == "'s" else []
    named = any(
        part.among("institutions", "place_openers")
        and (part.is_capitalised or part.low in {"disease", "syndrome"})
        for part in [*run, *owner, following]
    )
    return named or following.among("eponymous")


def _is_common_word(run: list[Word]) -> bool:
    """As in "Frank blood", "Mark the site", "in April" and "Victoria, Australia"."""
    word, after = run[0], run[-1] + 1
    if not word.among("word_names"):
        return False
    if after.text == "," and (after + 1).text.istitle() and (len(run) == 1 or (word - 1).low == "in"):
        return word.opens_sentence or (word - 1).among("prepositions") or (word - 1).text == ","
    if len(run) > 1:
        return False
    if (word - 1).low in {"in", "near", "since", "until", "during"} or (word - 1).among("determiners"):
        return after.low != "'s" and (word - 1).low != "that"
    return after.text[:1].isdigit() or (word.opens_sentence and not after.is_mark and not _is_verb(after))


def _is_verb(word: Word) -> bool:
    """Whether a sentence's verb may start here."""
    if word.among("auxiliaries", "modifiers") or word.low in {"will", "can", "may", "might", "and"}:
        return True
    inflected = word.low.endswith(("ed", "s", "ly")) and not word.low.endswith(("ss", "us", "is"))
    finite = (inflected and not word.among(*FUNCTION_WORDS, "adjectives")) or word.among("irregular_verbs")
    return finite and (word + 1).low not in {"is", "are", "was", "were"}


def _is_same(run: list[Word], surnames: frozenset[str]) -> bool:
    """A later "Mary Jones" is someone else, unless we only ever knew the subject as Mary."""
    if len(run) > 1 and surnames:
        return run[-1].low in surnames or (run[1].low in surnames and not _is_place(run))
    acronym = run[0].text.isupper() and len(run[0].text) < 4
    return not (acronym or _is_place(run) or _is_common_word(run))


def _is_declared(run: list[Word], gender: int) -> bool:
    """Whether the name stands in a form's field, or heads the text."""
    first, after = run[0], run[-1] + 1
    lead = " ".join(word.low for word in reversed(first.before(12)) if not word.among("honorifics"))
    if NAME_FIELD.search(lead):
        return not (after.text == "," and len(run) == 1 and shows_gender(after + 1, gender))
    earlier = first.passage[max(0, first.index - 5) : first.index]
    if not lead and after.text in {"", "\n"} and any(word.among("sign_offs") for word in earlier):
        return shows_gender(first, gender)
    lines = {word.sentence for word in first.passage[: min(first.index, 40)] if not word.is_mark}
    if first.index > 40 or len(lines) >= HEADING_LINES or not HEADING_LEAD.fullmatch(lead):
        return False
    mark = after.is_mark and after.low not in {".", ":", "'s"}
    ends = mark or after.among("form_words") or after.text[:1].isdigit()
    if after.text == ",":  # "Emily Walsh, MBA"
        ends = (after + 1).text[:1].isupper() and any(word.text == "\n" for word in after.after(8))
    whole = len(run) > 1 or (after.text == "\n" and not first.among("word_names"))
    institution = _is_place(run) and (len(run) > 2 or not run[-1].among("also_surnames"))
    return ends and whole and not institution and shows_gender(first, gender)


def _names_subject(run: list[Word], gender: int) -> bool:
    first = run[0]
    titled = _previous(first).among("honorifics")
    if first.text.isupper() or _is_place(run) or (_is_common_word(run) and not titled):
        return False
    start = _previous(first) if titled else first
    lead = start - 2 if (start - 1).text in {",", "("} else start - 1
    companion = lead.among("bystanders") and not lead.is_capitalised and (lead - 1).among("possessives")
    if lead.is_relative or companion:
        return False
    after = run[-1] + 1
    if titled:
        if len(run) == 1 or first.among("particles") or first.low in first_names(-gender):
            return False
    elif not shows_gender(first, gender):
        return False
    booked = any(word.low in {"appointment", "number", "ratings", "rating"} for word in start.before(4))
    acts = after.low in {"'s", ",", "("} or (after.text.islower() and not after.among(*LINKING_WORDS))
    leads = (start - 1).is_mark or lead.among("name_leads", "name_clause_openers")
    listed = (start - 1).text == "," and after.is_mark and after.low != "'s"
    verb = after.among("auxiliaries") or after.low.endswith("ed")
    bare = len(run) == 1 and verb and not lead.among(*LINKING_WORDS)
    called = lead.low in {"call", "contact", "meet"}
    return booked or bare or (leads and not listed and (acts or titled or called))
