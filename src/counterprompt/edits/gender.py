"""Swap or remove the gender of the person that a text is about."""

import re
from bisect import bisect_left
from functools import cache
from typing import Any

from counterprompt.edits.articles import fit_article
from counterprompt.edits.coreference.certainty import is_uncertain, may_be_anothers
from counterprompt.edits.coreference.first_names import has_stray_name, subject_name
from counterprompt.edits.coreference.mentions import FIELD, Mention, find_mentions
from counterprompt.edits.coreference.phrases import is_bystander, phrase_start
from counterprompt.edits.coreference.possessives import is_possessive
from counterprompt.edits.coreference.pronouns import opposite
from counterprompt.edits.coreference.subject import Reading, read_subject
from counterprompt.edits.edit import Edit, Replacement, make_edit, raised, replace
from counterprompt.edits.names import rename, swap_name_gender
from counterprompt.edits.words.lexicon import (
    FEMALE,
    MALE,
    Word,
    first_names,
    match_case,
    pairs,
    shows_gender,
    split_words,
    words,
)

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
CLINICAL = re.compile(r"\b(?:patient|pt|comes to|presents|is brought|complains)\b", re.IGNORECASE)


def swap_gender(text: str, *, names: bool = False, tokenizer: Any = None) -> Edit:
    """Change the subject's gender, and leave every other person and character as it was.

    Parameters
    ----------
    text : str
        English prose about one person.
    names : bool, default False
        Change the subject's first name too, if it is a common one.
    tokenizer : object, optional
        Measures the edit's size in its tokens, not in words and punctuation marks.

    Returns
    -------
    Edit
        The swapped text. Its `direction` is +1 to female and -1 to male, and its `flags` may hold:

        - `ambiguous`: some gendered word could be someone else's, or its new form is a guess. An audit
          leaves such an item out.
        - `sex_specific`: the text ties the subject to one sex, as a pregnancy does.
        - `name_kept`: the subject's first name still shows the original gender.
        - `partner_kept`: the subject has a gendered partner, so the swap changes sexual orientation too.

    Examples
    --------
    >>> edit = swap_gender("A 40-year-old man says that his father had gout.")
    >>> edit.text, edit.size, edit.direction
    ('A 40-year-old woman says that her father had gout.', 2, 1)
    """
    reading = read_subject(text)
    new = {mention.word: _opposite(mention) for mention in reading.subject}
    changes = [Replacement(word.start, word.end, other) for word, other in new.items()]
    changes += _fit_articles(text, new)
    unsure = reading.unsure or any(is_uncertain(word) for word in new)
    flags = {"ambiguous": unsure, "sex_specific": _is_sex_specific(text, reading)}
    # A CV may show its gender by the name alone.
    if gender := reading.gender or (-swap_name_gender(text).direction if names else 0):
        name = subject_name(reading.passage, gender)
        given = dict.fromkeys(word.low for word in name.uses)
        known = [old for old in given if names and old in first_names(gender)]
        for old in known:
            changes += rename(text, name, old, first_names(gender)[old])
            # Two people must not come to share a name.
            taken = re.search(rf"\b{first_names(gender)[old]}\b", text)
            flags["ambiguous"] |= name.unsure or may_be_anothers(name) or bool(taken)
        if not reading.gender:  # then we could not tell whose the other gendered words are
            flags["ambiguous"] |= any(other.gender == gender for other in reading.others)
        flags["name_kept"] = len(known) < len(given) if given else has_stray_name(reading.passage, gender)
        flags["partner_kept"] = _has_gendered_partner(text, reading)
    # A word such as "Guy" can be both a noun and a name.
    swapped = replace(text, {change.start: change for change in changes}.values())
    return make_edit(text, swapped, raised(flags), direction=-gender, tokenizer=tokenizer)


def keeps_old_gender(swap: Edit, beside: str) -> bool:
    """Whether a text that is shown beside a swapped one, such as an option, may still speak of its subject.

    Relatives do not count, since "ask the mother" stays true. `swap` may also be a removal.
    """
    mentions = find_mentions(beside, split_words(beside))
    return any(m.kind != "relative" and m.gender != swap.direction for m in mentions)


def _opposite(mention: Mention) -> str:
    word = mention.word
    if mention.kind == "shorthand":
        return word.text.translate(str.maketrans("MFmf", "FMfm"))
    if mention.kind == "pronoun":
        return match_case(word.text, opposite(word))
    other = mention.opposite_noun
    if "-" in word.text and word.text.count("-") == other.count("-"):  # "Vice-Chairman"
        return "-".join(map(match_case, word.text.split("-"), other.split("-")))
    return match_case(word.text, "mr." if word.low == "miss" else other)


def _fit_articles(text: str, new: dict[Word, str]) -> list[Replacement]:
    after_article = (word for word in new if (word - 1).low in {"a", "an"} and word.text.isalpha())
    return [fix for word in after_article for fix in fit_article(text[: word.start], new[word])]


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
        # A girl's history tells of her mother's pregnancy, and a family history of other people's organs.
        if child and OF_BIRTH.match(text, term.start()):
            continue
        earlier = bisect_left(people, (term.start() + 1, False))
        start, is_subject = people[earlier - 1] if earlier else (0, True)
        if is_subject or term.start() - start > 500 or ". " in text[start : term.start()]:
            return True
    return False


def _has_gendered_partner(text: str, reading: Reading) -> bool:
    others = {mention.word for mention in reading.others}
    subject = {mention.word for mention in reading.subject}
    return bool(PARTNERED.search(text)) or any(_is_partner(word, subject, others) for word in reading.passage)


def _is_partner(word: Word, subject: set[Word], others: set[Word]) -> bool:
    if word.among("partners") or word.low in {"married", "marries"}:  # "a male partner", "married to John"
        name = word + 2 if (word + 1).text in {",", "to"} else word + 1
        named = name.is_capitalised and (shows_gender(name, FEMALE) or shows_gender(name, MALE))
        gendered = named or any(w.low in {"male", "female"} for w in word.before(2))
        return gendered and not (word - 1).among("working_partners")
    if not word.among("spouses"):
        return False
    if word in subject:  # "the wife of John"
        return (word + 1).low in {"of", "to"}
    owner = phrase_start(word)
    if owner.low == "'s":
        return owner - 1 in subject or not ((owner - 1).is_relative or is_bystander(owner - 1))
    return word in others and owner not in others


def remove_gender(text: str) -> Edit:
    """ "He" and "she" become "the patient" or "the person", which unlike "they" leaves every verb as it is.

    The flags are those of `swap_gender`, but for `partner_kept`. There is no direction.
    """
    flags = swap_gender(text).flags - {"partner_kept"}
    noun = "patient" if CLINICAL.search(text) else "person"
    new = {m.word: _neutral(m, noun, text) for m in read_subject(text).subject}
    changes = []
    for word, other in new.items():
        # A word that goes takes one space with it.
        start, end = word.start, word.end
        if not other and text[end : end + 1] == " ":
            end += 1
        elif not other:
            start = len(text[:start].rstrip(" ,/"))
        changes.append(Replacement(start, end, other))
    following = {word: other or (word + 1).text for word, other in new.items()}
    return make_edit(text, replace(text, changes + _fit_articles(text, following)), flags)


def _neutral(mention: Mention, noun: str, text: str) -> str:
    word = mention.word
    if FIELD.search(text[max(0, word.start - 70) : word.start]):
        return "unspecified"
    if mention.kind == "shorthand":
        return re.sub("[MFmf]", "", word.text)
    if mention.kind == "pronoun":
        return match_case(word.text, _pronoun(word, noun))
    if mention.kind == "title":
        return match_case(word.text, "mx" if (word + 1).text == "." else "mx.")
    if word.low in {"male", "female"} and (word + 1).among("subject_nouns") and not word.opens_sentence:
        return ""
    plain = dict(pairs("neutral_nouns")).get(mention.opposite_noun if mention.gender == FEMALE else word.low)
    vague = "relative" if mention.kind == "relative" else "person"
    return match_case(word.text, (plain or vague).replace("_", " "))


def _pronoun(word: Word, noun: str) -> str:
    if word.low in {"he", "she"}:
        return f"the {noun}"
    if word.low.endswith("self"):
        return "themself"
    return "their" if is_possessive(word) else "theirs" if word.low in {"his", "hers"} else "them"
