"""Find the mention that tells who a text is about."""

from math import inf

from counterprompt.edits.coreference.mentions import Mention, nouns
from counterprompt.edits.coreference.phrases import (
    is_apposition,
    is_brought,
    is_bystander,
    is_first_phrase,
    is_oblique,
    is_predicate,
    phrase_start,
    stands_alone,
    title_is_another,
)
from counterprompt.edits.lexicon import Word
from counterprompt.edits.possessives import is_possessive

FIRST_PERSON = {"i", "im", "me", "my"}


def find_anchor(mentions: list[Mention]) -> Mention | None:
    """The first mention that surely is the subject."""
    first = next((m.word.index for m in mentions if m.kind in {"pronoun", "title"}), inf)
    for mention in mentions:
        word = mention.word
        if mention.introduces and (is_brought(word) or not _belongs_to_someone(mention, first < word.index)):
            brought = [
                m
                for m in mentions
                if m.introduces and m.word.sentence == word.sentence and is_brought(m.word)
            ]
            return brought[0] if brought else mention
        if mention.kind == "relative" and is_brought(word):
            return mention
    candidates = [
        m
        for m in mentions
        if m.kind in {"pronoun", "address"}
        or (m.kind == "title" and not title_is_another(m.word))
        or (
            m.kind == "person"
            and stands_alone(m.word)
            and not is_oblique(m.word)
            and (is_first_phrase(m.word) or is_predicate(m.word))
        )
    ]
    # In "The doctor said he would call her", "he" has an owner already.
    relatives = {m.word: m.gender for m in mentions if m.kind == "relative" and not is_apposition(m.word)}
    free = (m for m in candidates if m.kind != "pronoun" or not _has_owner(m, relatives))
    unnamed = (m for m in candidates if not _has_owner(m, relatives, named_only=True))
    return next(free, None) or next(unnamed, None)


def is_narrator(anchor: Mention, passage: list[Word]) -> bool:
    """In "I am a 30M and my doctor said he...", third-person pronouns are not the subject's."""
    word = anchor.word
    if not anchor.introduces:
        return False
    for earlier in word.before(10):
        if earlier.low in {"he", "she"} or earlier.low in nouns("relatives"):
            return False
        if earlier.low == "im" or (earlier.low == "i" and (earlier + 1).low in {"am", "'m", "(", "[", ","}):
            return True
    if phrase_start(word).low in {"a", "an", "the", ":"}:  # a case report, whose "I" is a cancer stage
        return False
    voices = (
        w.low for w in passage if w.low in FIRST_PERSON or w.low in {"he", "she", "his", "her", "patient"}
    )
    about_another = any(w.low in nouns("relatives") for w in [word, *word.before(10)])
    return not about_another and next(voices, "") in FIRST_PERSON


def _belongs_to_someone(mention: Mention, earlier: bool) -> bool:
    """`earlier` is whether a pronoun or a title has come before."""
    start = phrase_start(mention.word)
    if mention.kind == "shorthand" or start.text == ":":
        return False
    owned = (
        start.among("possessives") or is_oblique(mention.word) or (earlier and not is_predicate(mention.word))
    )
    return owned and (earlier or mention.kind == "relative") and start.low != "my"


def _has_owner(pronoun: Mention, relatives: dict[Word, int], *, named_only: bool = False) -> bool:
    word = pronoun.word
    if word.low == "him" or (word.low == "her" and not is_possessive(word)):
        return False
    return any(
        (relatives.get(w) == pronoun.gender and (not is_oblique(w) or phrase_start(w).low == "their"))
        or (not named_only and is_bystander(w) and not is_oblique(w))
        for w in word.before()
    )
