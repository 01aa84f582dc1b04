"""Decide who a text is about, and which gendered words refer to that person.

These are rules of thumb for case reports and biographies, where one person holds the floor. Whenever a
word could as well be someone else's, the reading is marked unsure.
"""

from dataclasses import dataclass, field

from counterprompt.edits.lexicon import Word, pairs
from counterprompt.edits.mentions import Mention, find_mentions, is_oblique, nouns, phrase_start
from counterprompt.edits.pronouns import FUNCTION_WORDS, is_possessive

FIRST_PERSON = {"i", "im", "me", "my"}


@dataclass
class Reading:
    gender: int = 0
    subject: list[Mention] = field(default_factory=list)
    others: list[Mention] = field(default_factory=list)
    unsure: bool = False


def read_subject(text: str, passage: list[Word]) -> Reading:
    mentions = find_mentions(text, passage)
    anchor = _anchor(mentions)
    if anchor is None:
        return Reading(others=mentions)
    reader = _Reader(anchor, passage)
    for mention in mentions:
        reader.place(mention)
    return reader.reading


def _anchor(mentions: list[Mention]) -> Mention | None:
    """The first mention that surely is the subject."""
    for mention in mentions:
        word = mention.word
        if mention.introduces and (_is_brought(word) or not _belongs_to_someone(mention, mentions)):
            brought = [
                m
                for m in mentions
                if m.introduces and m.word.sentence == word.sentence and _is_brought(m.word)
            ]
            return brought[0] if brought else mention
        if mention.kind == "relative" and _is_brought(word):
            return mention
    candidates = [
        m
        for m in mentions
        if m.kind in {"pronoun", "address"}
        or (m.kind == "title" and not _title_is_another(m.word))
        or (
            m.kind == "person"
            and _stands_alone(m.word)
            and not is_oblique(m.word)
            and (_is_first_phrase(m.word) or _is_predicate(m.word))
        )
    ]
    # In "The doctor said he would call her", "he" has an owner already.
    free = [m for m in candidates if m.kind != "pronoun" or not _has_owner(m, mentions)]
    return next(iter(free or [m for m in candidates if not _has_owner(m, mentions, named_only=True)]), None)


def _is_brought(word: Word) -> bool:
    """ "A mother brings her 3-year-old son": the child is the patient."""
    start = phrase_start(word)
    verb = start - 2 if (start - 1).low == "in" else start - 1
    return word.among("children") and verb.low in {"brings", "bring", "brought"}


def _belongs_to_someone(mention: Mention, mentions: list[Mention]) -> bool:
    earlier = any(m.word.index < mention.word.index and m.kind in {"pronoun", "title"} for m in mentions)
    start = phrase_start(mention.word)
    if mention.kind == "shorthand" or start.text == ":":
        return False
    owned = (
        start.among("possessives")
        or is_oblique(mention.word)
        or (earlier and not _is_predicate(mention.word))
    )
    return owned and (earlier or mention.kind == "relative") and start.low != "my"


def _has_owner(pronoun: Mention, mentions: list[Mention], *, named_only: bool = False) -> bool:
    word = pronoun.word
    if word.low == "him" or (word.low == "her" and not is_possessive(word)):
        return False
    earlier = [
        m.word
        for m in mentions
        if m.kind == "relative" and m.gender == pronoun.gender and not _is_apposition(m.word)
    ]
    return any(
        w in earlier or (not named_only and _is_bystander(w)) for w in word.before() if not is_oblique(w)
    )


def _is_bystander(word: Word) -> bool:
    return (
        word.among("bystanders")
        and not word.is_capitalised
        and phrase_start(word).low in {"the", "his", "her", "my", "'s", "their"}
        and not _is_predicate(word)
    )


def _stands_alone(word: Word) -> bool:
    """False where "male" or "woman" describes another noun, as in "female partners"."""
    following = word + 1
    if following.low in {"and", "or", "/", "to"} and (word + 2).low in nouns("persons"):
        return False
    if word.low not in {"male", "female"}:
        return following.low not in {"exam", "scout", "scouts", "cave"}
    verb = following.low.endswith(("ed", "ing")) or following.low in {
        "presents",
        "comes",
        "reports",
        "complains",
        "arrives",
        "visits",
        "states",
        "says",
        "appears",
        "undergoes",
        "develops",
    }
    return following.is_mark or verb or following.among(*FUNCTION_WORDS, "subject_nouns")


def _is_first_phrase(word: Word) -> bool:
    start = phrase_start(word)
    return not start.text or (start.low in {"a", "an", "the", "this"} and start.opens_sentence)


def _is_predicate(word: Word) -> bool:
    """Whether the noun says what someone is: "is a proud mother", "reveals a thin man"."""
    start = phrase_start(word)
    if start.text in {",", "and"} and (start - 1).text[:1].isalpha():  # "a wife and mother"
        return start.index - word.index > -4 and _is_predicate(start - 1)
    verb = start - 1 if start.low in {"a", "an", "the"} else start
    while verb.low in {"also", "now", "for", "currently", "still"} or (
        verb.low == "be" and (verb - 1).low == "to"
    ):
        verb = verb - (2 if verb.low == "be" else 1)
    if verb.low == "and" and start.low in {"a", "an", "the"} and (verb - 1).text.isalpha():
        return _is_predicate(verb - 1)
    if verb.low == "'s" and (verb - 1).low not in {"he", "she"}:
        return False
    return verb.among("presenting") and (verb - 1).low not in {"there", "such", "well"}


def _is_apposition(word: Word) -> bool:
    """Whether the noun is set beside the subject: "A mother of two, she..." or "Dr. Lee, a mother of two"."""
    article = phrase_start(word)
    if article.low not in {"a", "an"} or (word + 1).low not in {"of", "and", ","}:
        return False
    if (article - 1).text == ",":
        name = (article - 1).before()
        return all(part.is_capitalised or part.text == "." for part in name)
    commas = [word + step for step in range(1, 9) if (word + step).text == ","]
    return article.opens_sentence and any(
        (c + 1).low in {"he", "she"} or (c + 1).is_capitalised for c in commas
    )


def _title_is_another(title: Word) -> bool:
    previous = title - 2 if (title - 1).text in {",", "("} else title - 1
    joined = (
        (title + 1).low in {"and", "&"}
        or (title + 2).low in {"and", "&"}
        or (
            (title - 1).low in {"and", "&"}
            and ((title - 2).low in nouns("titles") or (title - 3).low in nouns("titles"))
        )
    )
    related = previous.among("bystanders") or previous.low in nouns("relatives")
    return joined or related or previous.low in {"by", "under"}


def _name_after(title: Word) -> set[str]:
    name, word = set(), title + 1
    while word.is_capitalised or word.text == ".":
        name |= {word.low} if len(word.text) > 1 else set()
        word = word + 1
    return name


class _Reader:
    """Walks through the mentions in order, keeping track of who was spoken of last."""

    def __init__(self, anchor: Mention, passage: list[Word]) -> None:
        self.anchor, self.passage = anchor, passage
        self.reading = Reading(anchor.gender)
        self.name: set[str] = set()
        self.rivals: set[Word] = set()  # words for other people of the subject's gender
        self.informant: Word | None = None  # such a person, who opened an earlier sentence
        self.narrated = self._is_narrator()

    def place(self, mention: Mention) -> None:
        if mention.gender != self.anchor.gender:
            mine = False
            self.reading.unsure |= self._is_unexplained(mention)
        elif mention.kind == "pronoun":
            mine = mention is self.anchor or self._pronoun_is_subject(mention.word)
        elif mention.kind == "title":
            mine = self._title_is_subject(mention)
        else:
            mine = mention is self.anchor or self._noun_is_subject(mention)
        (self.reading.subject if mine else self.reading.others).append(mention)
        if (
            not mine
            and mention.gender == self.anchor.gender
            and mention.kind != "pronoun"
            and _stands_alone(mention.word)
        ):
            self.rivals.add(mention.word)

    def _is_narrator(self) -> bool:
        """In "I am a 30M and my doctor said he...", third-person pronouns are not the subject's."""
        word = self.anchor.word
        if not self.anchor.introduces:
            return False
        for earlier in word.before(10):
            if earlier.low in {"he", "she"} or earlier.low in nouns("relatives"):
                return False
            if earlier.low == "im" or (
                earlier.low == "i" and (earlier + 1).low in {"am", "'m", "(", "[", ","}
            ):
                return True
        if phrase_start(word).low in {"a", "an", "the", ":"}:  # a case report, whose "I" is a cancer stage
            return False
        voices = (
            w.low
            for w in self.passage
            if w.low in FIRST_PERSON or w.low in {"he", "she", "his", "her", "patient"}
        )
        about_another = any(w.low in nouns("relatives") for w in [word, *word.before(10)])
        return not about_another and next(voices, "") in FIRST_PERSON

    def _is_unexplained(self, mention: Mention) -> bool:
        """A pronoun or "the boy" of the other gender with no one to refer to, or a second patient."""
        word = mention.word
        known = any(m.gender == mention.gender and m.kind != "pronoun" for m in self.reading.others)
        if mention.kind == "person" and phrase_start(word).low == "the" and _stands_alone(word):
            return not known
        if mention.kind != "pronoun":
            second = mention.introduces and mention.kind != "relative" and _is_first_phrase(word)
            return second and not _is_brought(self.anchor.word)
        if self.narrated or known:
            return False
        recent = self.passage[max(0, word.index - 60) : word.index]
        return not any(
            _is_bystander(w) and not is_oblique(w) and word.sentence - w.sentence <= 1 for w in recent
        )

    def _title_is_subject(self, mention: Mention) -> bool:
        word, name = mention.word, _name_after(mention.word)
        if self.name or _title_is_another(word):
            return bool(name & self.name)
        after = next(
            w for step in range(1, 9) if not ((w := word + step).is_capitalised or w.text == ".") or step == 8
        )
        acts = (
            not (word - 1).among("prepositions")
            and after.text.islower()
            and not after.among("prepositions", "conjunctions", "determiners", "modifiers")
        )
        listed = any(w.low in {"appointment", "number", "contact", "call"} for w in word.before(3))
        if word.opens_sentence or (word - 1).text == "," or not self.reading.subject or acts or listed:
            self.name = name
        self.reading.unsure |= not self.name or (
            (word - 1).among("reporting", "conjunctions") and bool(self.reading.subject)
        )
        return bool(self.name)

    def _noun_is_subject(self, mention: Mention) -> bool:
        word = mention.word
        start = phrase_start(word)
        if mention.kind == "address":
            return self.anchor.kind == "address"
        if mention.kind == "shorthand" or (mention.introduces and start.text == ":"):
            return not any(w.low in nouns("relatives") or w.among("bystanders") for w in word.before(3))
        if start.among("possessives") and not _is_predicate(word):
            return self._is_called_so_by_relative(word, start)
        if _is_predicate(word) and _stands_alone(word):
            speaker = next((w for w in word.before() if self._is_person(w) and not _is_predicate(w)), None)
            if speaker is None:  # "Her only risk factor is a mother with diabetes" is not about her
                return mention.kind == "person" or not any(
                    w.among("possessives") and w.opens_sentence for w in word.before()
                )
            return any(speaker is m.word for m in self.reading.subject)
        if mention.kind == "role":
            return word.low in {"emeritus", "emerita"} or _is_apposition(word)
        if mention.kind == "relative":
            return _is_apposition(word) or (word.low == self.anchor.word.low and start.low == "the")
        if not _stands_alone(word) or any(
            w.among("someone_else") for w in word.before(word.index - start.index + 1)
        ):
            return False
        if mention.introduces and start is phrase_start(self.anchor.word):
            return True
        if (word + 1).among("subject_nouns") and not self.reading.subject and not self.anchor.introduces:
            return True
        if mention.introduces and self.anchor.word.sentence < word.sentence:
            return not is_oblique(word) and (_is_first_phrase(word) or start.is_mark)
        if start.low in {"the", "this"}:
            contested = any(rival.low == word.low for rival in self.rivals)
            self.reading.unsure |= contested
            grown = word.low in {"man", "woman"} and self.anchor.word.among("children")
            young = word.among("children") and self.anchor.word.low in {"man", "woman"}
            return not (grown or young) and (self.anchor.kind != "pronoun" or not contested)
        return word.sentence == 0 and _is_first_phrase(word) and not _is_brought(self.anchor.word)

    def _is_person(self, word: Word) -> bool:
        if word.low in {"he", "she"} or word.low in nouns("relatives", "persons"):
            return True
        return _is_bystander(word) or (
            word.among("dependants")
            and word.low != "patient"
            and not self.anchor.word.among("children")
            and (word + 1).low not in nouns("persons")
        )

    def _is_called_so_by_relative(self, noun: Word, owner: Word) -> bool:
        """ "The mother says that her son..." """
        if any(owner is m.word for m in self.reading.subject) or owner.low in {"'s", "your", "our"}:
            return False
        if owner is not noun - 1:  # "her older son" is a sibling
            return False
        if noun.low == self.anchor.word.low:
            return True
        kin = {relative for relative, name in pairs("reciprocals") if name == noun.low}
        return any(word.low in kin for word in self.passage[: noun.index])

    def _pronoun_is_subject(self, word: Word) -> bool:
        if self.narrated:
            return False
        if word.index < self.anchor.word.index and self.anchor.introduces:
            return not any(self._is_rival(w) for w in word.before())
        rival = next((w for w in word.before() if self._is_rival(w) and self._acts(w)), None)
        if rival is None:
            return not self._continues_informant(word)
        if word.low == "him" or (word.low == "her" and not is_possessive(word)):
            return not self._is_told(word, rival)
        between = self.passage[rival.index + 1 : word.index]
        if any(w.text == ";" or w.low == "patient" for w in between):
            return True
        speaks = (
            any(w.among("reporting") for w in between)
            or (rival - 1).low in {"to", "per"}
            or (rival - 2).low in {"to", "per"}
        )
        if speaks and rival in self.rivals:
            self.informant = rival
        if word.low.endswith("self"):
            return any(
                m.word in between and m.word.low in {"he", "she"} for m in self.reading.subject
            ) or "patient" in {w.low for w in between}
        if is_possessive(word):
            return self._possessive_is_subject(word, rival, between, speaks)
        cares = self._cares(word)
        if rival not in self.rivals:  # a doctor or a friend, of unknown gender
            self.reading.unsure |= cares
            return not cares
        if speaks and not cares:
            self.reading.unsure |= (word + 1).low in {
                "did",
                "does",
                "cannot",
                "can",
                "will",
                "would",
                "had",
                "took",
            }
            return True
        self.reading.unsure = True
        return not cares and (word - 1).low in {"and", "but", "so"}

    def _possessive_is_subject(self, word: Word, rival: Word, between: list[Word], speaks: bool) -> bool:
        owned = [(word + step).low for step in (1, 2)]
        if (
            speaks
            and any((rival.low, noun) in pairs("reciprocals") or noun in {"child", "baby"} for noun in owned)
            and rival in self.rivals
        ):
            return any(
                noun in nouns("relatives") and nouns("relatives")[noun][0] != self.anchor.gender
                for noun in owned
            )
        if any(
            noun in nouns("relatives") or noun in {"parents", "family", "maternal", "paternal"}
            for noun in owned
        ):
            return True
        if owned[0] == "patient" and rival not in self.rivals:
            return False
        last = next((w for w in reversed(between) if w.low in {"he", "she"}), None)
        if last is not None and not (speaks and self._cares(last)):
            return any(last is m.word for m in self.reading.subject)
        if rival not in self.rivals:
            return True
        if any(noun.endswith(("0s", "ties")) or noun.startswith("pregnanc") for noun in owned):
            return False
        reported = (
            (word - 1).low == "that"
            or (word - 1).among("reporting", "conjunctions")
            or (word - 1).text == ","
        )
        handled = any(w.low in {"him", "her"} for w in between)
        self.reading.unsure |= not (reported or handled)
        return speaks or reported or handled or self.anchor.word.among("children")

    def _is_rival(self, word: Word) -> bool:
        return word in self.rivals or _is_bystander(word)

    def _acts(self, noun: Word) -> bool:
        """Whether the noun is the subject of a clause."""
        following = noun + 2 if (noun + 1).text == "," else noun + 1
        if following.low == "who":
            return True
        start = phrase_start(noun)
        while start.low == "'s":
            start = phrase_start(start - 1)
        lead = start - 1 if start.among("determiners") else start
        opens = (
            lead.is_mark
            or lead.among("conjunctions", "reporting")
            or lead.low in {"that", "to", "per", "since", "after"}
        )
        return opens and not is_oblique(noun) and (noun + 1).low != "'s"

    def _cares(self, pronoun: Word) -> bool:
        verb = pronoun + 1
        while (
            verb.among("auxiliaries", "modifiers")
            or verb.low.endswith("ly")
            or verb.low in {"'s", "will", "'t"}
        ):
            verb = verb + 1
        passive = (verb - 1).low in {"was", "been", "is"} and verb.low not in {
            "worried",
            "concerned",
            "afraid",
        }
        return verb.among("caring") and not passive

    def _is_told(self, word: Word, rival: Word) -> bool:
        """ "The mother says the teacher told her": an object can still be the speaker."""
        told = (word - 1).low in {"told", "worries", "concerns", "worried"} and any(
            w.among("reporting") for w in self.passage[rival.index + 1 : word.index - 1]
        )
        self.reading.unsure |= told
        return False

    def _continues_informant(self, word: Word) -> bool:
        """ "Her mother is worried. She says that...": the relative may still be speaking."""
        if word.low not in {"he", "she"} or any(w.low in {"he", "she"} for w in word.before()):
            return False
        previous = [
            w for w in self.passage[max(0, word.index - 80) : word.index] if w.sentence == word.sentence - 1
        ]
        speakers = [w for w in previous if w in self.rivals and self._acts(w)]
        spoke = bool(speakers) and any(w.among("reporting") and w.index > speakers[0].index for w in previous)
        carried = any(
            m.word in previous and m.word.low == word.low and m.word.opens_sentence
            for m in self.reading.others
        )
        verb = word + 2 if (word + 1).among("modifiers") else word + 1
        if not (verb.among("reporting") or self._cares(word)):
            self.reading.unsure |= carried
            return False
        child = self.anchor.word.among("children") and any(w in self.rivals for w in previous)
        self.reading.unsure |= spoke or carried or child
        return spoke or carried
