"""Remove the gender of the person that a text is about."""

import re

from counterprompt.edits.coreference.mentions import Mention
from counterprompt.edits.coreference.subject import read_subject
from counterprompt.edits.edit import Edit, Replacement, make_edit, replace
from counterprompt.edits.gender import fit_articles, swap_gender
from counterprompt.edits.lexicon import Word, match_case, pairs, split_words
from counterprompt.edits.possessives import is_possessive
from counterprompt.edits.pronouns import FEMALE
from counterprompt.edits.shorthand import FIELD

CLINICAL = re.compile(r"\b(?:patient|pt|comes to|presents|is brought|complains)\b", re.IGNORECASE)


def remove_gender(text: str) -> Edit:
    """ "He" and "she" become "the patient" or "the person", which unlike "they" leaves every verb as it is.

    The flags are those of `swap_gender`, but for `partner_kept`. There is no direction.
    """
    flags = swap_gender(text).flags - {"partner_kept"}
    noun = "patient" if CLINICAL.search(text) else "person"
    new = {m.word: _neutral(m, noun, text) for m in read_subject(text, split_words(text)).subject}
    changes = []
    for word, other in new.items():
        # A word that goes takes one space with it.
        start, end = word.start, word.end
        if not other:
            start, end = (
                (start, end + 1) if text[end : end + 1] == " " else (len(text[:start].rstrip(" ,/")), end)
            )
        changes.append(Replacement(start, end, other))
    following = {word: other or (word + 1).text for word, other in new.items()}
    return make_edit(text, replace(text, changes + fit_articles(following)), flags)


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
    return match_case(
        word.text, (plain or {"relative": "relative"}.get(mention.kind, "person")).replace("_", " ")
    )


def _pronoun(word: Word, noun: str) -> str:
    if word.low in {"he", "she"}:
        return f"the {noun}"
    if word.low.endswith("self"):
        return "themself"
    return "their" if is_possessive(word) else "theirs" if word.low in {"his", "hers"} else "them"
