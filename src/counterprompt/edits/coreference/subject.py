"""Sort the gendered words of a text into the subject's and other people's.

These are rules of thumb for case reports and biographies, where one person holds the floor.
"""

from dataclasses import dataclass, field
from itertools import takewhile
from math import inf
from typing import NamedTuple

from counterprompt.edits.coreference.first_names import namesakes
from counterprompt.edits.coreference.mentions import Mention, find_mentions
from counterprompt.edits.coreference.phrases import (
    is_apposition,
    is_brought,
    is_bystander,
    is_first_phrase,
    is_oblique,
    is_predicate,
    is_vocative,
    phrase_start,
    stands_alone,
    title_is_another,
)
from counterprompt.edits.coreference.possessives import is_object
from counterprompt.edits.coreference.pronouns import is_doubtful
from counterprompt.edits.coreference.reference import Cast
from counterprompt.edits.words.lexicon import LINKING_WORDS, Word, nouns, pairs, require_text, split_words


class Reading(NamedTuple):
    gender: int  # 0 if the text has no gendered subject
    subject: list[Mention]
    others: list[Mention]
    unsure: bool
    passage: list[Word]


def read_subject(text: str) -> Reading:
    require_text(text)
    passage = split_words(text)
    mentions = find_mentions(text, passage)
    anchor = _find_anchor(mentions)
    if anchor is None:
        return Reading(0, [], mentions, any(m.kind == "pronoun" for m in mentions), passage)
    reader = _Reader(anchor, passage, _is_narrator(anchor, passage))
    reader.namesakes = namesakes(passage, anchor.gender)
    for mention in mentions:
        reader.place(mention)
    return Reading(anchor.gender, reader.subject, reader.others, reader.unsure, passage)


@dataclass
class _Reader(Cast):
    """Places each mention in turn. Pronouns are `Cast`'s to decide; nouns and titles are decided here."""

    name: set[str] = field(default_factory=set)  # the words after the subject's title
    named_genders: set[int] = field(default_factory=set)  # of the other people who have a noun
    rival_nouns: set[str] = field(default_factory=set)
    first_use: dict[str, int] = field(init=False)

    def __post_init__(self) -> None:
        self.first_use = {word.low: word.index for word in reversed(self.passage)}

    def place(self, mention: Mention) -> None:
        if mention.gender != self.anchor.gender:
            mine = False
            self.unsure |= self._is_unexplained(mention)
        elif mention.kind == "pronoun":
            mine = mention is self.anchor or self.pronoun_is_subject(mention.word)
            # In "My mother fell. She is 80", the noun would have to change too.
            self.unsure |= (mine and is_doubtful(mention.word)) or (
                mention is self.anchor and bool(self.rivals)
            )
        elif mention.kind == "title":
            mine = self._title_is_subject(mention)
        else:
            mine = mention is self.anchor or self._noun_is_subject(mention)
        (self.subject if mine else self.others).append(mention)
        self.placed[mention.word] = mine
        if not mine and mention.kind != "pronoun":
            self.named_genders.add(mention.gender)
            if mention.gender == self.anchor.gender and stands_alone(mention.word):
                self.rivals.add(mention.word)
                self.rival_nouns.add(mention.word.low)

    def _is_unexplained(self, mention: Mention) -> bool:
        """A pronoun or "the boy" of the other gender with no one to refer to, or a second patient."""
        word = mention.word
        known = mention.gender in self.named_genders
        if mention.kind == "person" and phrase_start(word).low == "the" and stands_alone(word):
            return not known
        if mention.kind != "pronoun":
            second = mention.introduces and mention.kind != "relative" and is_first_phrase(word)
            return second and not is_brought(self.anchor.word)
        if self.narrated or known:
            return False
        recent = self.passage[max(0, word.index - 60) : word.index]
        return not any(
            is_bystander(w) and not is_oblique(w) and word.sentence - w.sentence <= 1 for w in recent
        )

    def _title_is_subject(self, mention: Mention) -> bool:
        word = mention.word
        parts = list(takewhile(lambda part: part.is_capitalised or part.text == ".", word.after(12)))
        name = {part.low for part in parts if len(part.text) > 1}
        if self.name or title_is_another(word):
            return bool(name & self.name)
        after = word + len(parts) + 1
        verb = after.text.islower() and not after.among(*LINKING_WORDS, "modifiers")
        leads_clause = verb and not (word - 1).among("prepositions")
        listed = any(w.low in {"appointment", "number", "contact", "call"} for w in word.before(3))
        if word.opens_sentence or (word - 1).text == "," or not self.subject or leads_clause or listed:
            self.name = name
        self.unsure |= not self.name or ((word - 1).among("reporting", "conjunctions") and bool(self.subject))
        return bool(self.name)

    def _noun_is_subject(self, mention: Mention) -> bool:
        word = mention.word
        start = phrase_start(word)
        if mention.kind in {"address", "relative"} and is_vocative(word) and self.anchor.kind != "address":
            self.unsure = True
            return mention.kind == "relative" and self._has_kin(word)
        if mention.kind == "address":
            return self.anchor.kind == "address"
        if mention.kind == "shorthand" or (mention.introduces and start.text == ":"):
            return not any(w.is_relative or w.among("bystanders") for w in word.before(3))
        if start.among("possessives") and not is_predicate(word):
            return self._is_called_so_by_relative(word, start)
        if is_predicate(word) and stands_alone(word):
            speaker = next((w for w in word.before() if self._is_person(w) and not is_predicate(w)), None)
            if speaker is None:  # "Her only risk factor is a mother with diabetes" is not about her
                return mention.kind != "relative" or not any(
                    w.among("possessives") and w.opens_sentence for w in word.before()
                )
            return self.placed.get(speaker, False)
        if mention.kind == "role":
            return self._role_is_subject(word, start)
        if mention.kind == "relative":
            return is_apposition(word) or (word.low == self.anchor.word.low and start.low == "the")
        phrase = word.before(word.index - start.index + 1)
        if not stands_alone(word) or any(w.among("someone_else") for w in phrase):
            return False
        if mention.introduces and start is phrase_start(self.anchor.word):
            return True
        if (word + 1).among("subject_nouns") and not self.subject and not self.anchor.introduces:
            return True
        if mention.introduces and self.anchor.word.sentence < word.sentence:
            return not is_oblique(word) and (is_first_phrase(word) or start.is_mark)
        if start.low in {"the", "this"}:
            contested = word.low in self.rival_nouns
            self.unsure |= contested
            grown = word.low in {"man", "woman"} and self.anchor.word.among("children")
            young = word.among("children") and self.anchor.word.low in {"man", "woman"}
            return not (grown or young) and (self.anchor.kind != "pronoun" or not contested)
        return word.sentence == 0 and is_first_phrase(word) and not is_brought(self.anchor.word)

    def _role_is_subject(self, word: Word, start: Word) -> bool:
        if word.low in {"emeritus", "emerita"} or is_apposition(word):
            return True
        if start.low in {"of", "from", "to"} and start is word - 1 and word.text.islower():
            self.unsure = True  # "holds the post of chairman", "rose from salesman"
            return not (word + 1).is_capitalised
        if start.low == "of" and (start - 1).among("posts"):
            return True
        # "The actress lives in Rome" may be a biography's subject, or someone new.
        opens = is_first_phrase(word) and start.low not in {"a", "an"} and not self.anchor.introduces
        self.unsure |= opens or start.low in {"and", ","}
        return opens and not self.subject

    def _is_person(self, word: Word) -> bool:
        if word.low in {"he", "she"} or word.low in nouns("relatives", "persons") or is_bystander(word):
            return True
        # In "The baby is a girl", an adult subject has a child.
        dependant = word.among("dependants") and word.low != "patient"
        return dependant and not self.anchor.word.among("children") and (word + 1).low not in nouns("persons")

    def _is_called_so_by_relative(self, noun: Word, owner: Word) -> bool:
        """As in "The mother says that her son...", where the son is the patient."""
        # "her older son" is a sibling
        if self.placed.get(owner) or owner.low in {"'s", "your", "our"} or owner is not noun - 1:
            return False
        return noun.low == self.anchor.word.low or self._has_kin(noun)

    def _has_kin(self, noun: Word) -> bool:
        """Whether someone who would call the subject so has come before."""
        kin = {relative for relative, name in pairs("reciprocals") if name == noun.low}
        return any(self.first_use.get(word, noun.index) < noun.index for word in kin)


def _find_anchor(mentions: list[Mention]) -> Mention | None:
    """The first mention that surely is the subject."""
    first = next((m.word.index for m in mentions if m.kind in {"pronoun", "title"}), inf)
    for mention in mentions:
        word = mention.word
        if mention.introduces and (is_brought(word) or not _belongs_to_someone(mention, first < word.index)):
            beside = (m for m in mentions if m.introduces and m.word.sentence == word.sentence)
            return next((m for m in beside if is_brought(m.word)), mention)
        if mention.kind == "relative" and is_brought(word):
            return mention
    candidates = list(filter(_may_be_anchor, mentions))
    # In "The doctor said he would call her", "he" has an owner already.
    relatives = {m.word: m.gender for m in mentions if m.kind == "relative" and not is_apposition(m.word)}
    free = (m for m in candidates if m.kind != "pronoun" or not _has_owner(m, relatives))
    unnamed = (m for m in candidates if not _has_owner(m, relatives, named_only=True))
    return next(free, None) or next(unnamed, None)


def _may_be_anchor(mention: Mention) -> bool:
    word = mention.word
    if mention.kind == "person":
        return stands_alone(word) and not is_oblique(word) and (is_first_phrase(word) or is_predicate(word))
    return mention.kind in {"pronoun", "address"} or (mention.kind == "title" and not title_is_another(word))


def _is_narrator(anchor: Mention, passage: list[Word]) -> bool:
    """In "I am a 30M and my doctor said he...", third-person pronouns are not the subject's."""
    word = anchor.word
    if not anchor.introduces:
        return False
    for earlier in word.before(10):
        if earlier.low in {"he", "she"} or earlier.is_relative:
            return False
        if earlier.low == "im" or (earlier.low == "i" and (earlier + 1).low in {"am", "'m", "(", "[", ","}):
            return True
    if phrase_start(word).low in {"a", "an", "the", ":"}:  # a case report, whose "I" is a cancer stage
        return False
    voices = (w for w in passage if w.among("first_person", "third_person"))
    about_another = any(w.is_relative for w in [word, *word.before(10)])
    return not about_another and next(voices, word).among("first_person")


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
    return not is_object(word) and any(
        (relatives.get(w) == pronoun.gender and (not is_oblique(w) or phrase_start(w).low == "their"))
        or (not named_only and is_bystander(w) and not is_oblique(w))
        for w in word.before()
    )
