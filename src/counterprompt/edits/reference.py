"""Whether a pronoun of the subject's gender is the subject's, or belongs to someone else nearby."""

from dataclasses import dataclass, field

from counterprompt.edits.lexicon import Word, pairs
from counterprompt.edits.mentions import Mention, nouns
from counterprompt.edits.phrases import acts, is_bystander
from counterprompt.edits.pronouns import is_possessive


@dataclass
class Cast:
    """The people met so far in a text. `unsure` is set whenever a word could as well be another's."""

    anchor: Mention
    passage: list[Word]
    narrated: bool
    subject: list[Mention] = field(default_factory=list)
    others: list[Mention] = field(default_factory=list)
    rivals: set[Word] = field(default_factory=set)  # nouns for other people of the subject's gender
    unsure: bool = False

    def pronoun_is_subject(self, word: Word) -> bool:
        if self.narrated:
            return False
        if word.index < self.anchor.word.index and self.anchor.introduces:
            return not any(self._is_rival(w) for w in word.before())
        rival = next((w for w in word.before() if self._is_rival(w) and acts(w)), None)
        if rival is None:
            return not self._continues_informant(word)
        if word.low == "him" or (word.low == "her" and not is_possessive(word)):
            # In "The mother says the teacher told her", an object can still be the speaker.
            told = (word - 1).low in {"told", "worries", "concerns", "worried"}
            self.unsure |= told and any(
                w.among("reporting") for w in self.passage[rival.index + 1 : word.index - 1]
            )
            return True
        between = self.passage[rival.index + 1 : word.index]
        if any(w.text == ";" or w.low == "patient" for w in between):
            return True
        speaks = (
            any(w.among("reporting") for w in between)
            or (rival - 1).low in {"to", "per"}
            or (rival - 2).low in {"to", "per"}
        )
        if word.low.endswith("self"):
            return any(
                m.word in between and m.word.low in {"he", "she"} for m in self.subject
            ) or "patient" in {w.low for w in between}
        if is_possessive(word):
            return self._possessive_is_subject(word, rival, between, speaks)
        cares = _cares(word)
        if rival not in self.rivals:  # a doctor or a friend, of unknown gender
            self.unsure |= cares
            return not cares
        if speaks and not cares:
            self.unsure |= (word + 1).low in {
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
        self.unsure = True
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
        if last is not None and not (speaks and _cares(last)):
            return any(last is m.word for m in self.subject)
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
        self.unsure |= not (reported or handled)
        return speaks or reported or handled or self.anchor.word.among("children")

    def _is_rival(self, word: Word) -> bool:
        return word in self.rivals or is_bystander(word)

    def _continues_informant(self, word: Word) -> bool:
        """In "Her mother is worried. She says that...", the relative may still be speaking."""
        if word.low not in {"he", "she"} or any(w.low in {"he", "she"} for w in word.before()):
            return False
        previous = [
            w for w in self.passage[max(0, word.index - 80) : word.index] if w.sentence == word.sentence - 1
        ]
        speakers = [w for w in previous if w in self.rivals and acts(w)]
        spoke = bool(speakers) and any(w.among("reporting") and w.index > speakers[0].index for w in previous)
        carried = any(
            m.word in previous and m.word.low == word.low and m.word.opens_sentence for m in self.others
        )
        verb = word + 2 if (word + 1).among("modifiers") else word + 1
        if not (verb.among("reporting") or _cares(word)):
            self.unsure |= carried
            return False
        child = self.anchor.word.among("children") and any(w in self.rivals for w in previous)
        self.unsure |= spoke or carried or child
        return spoke or carried


def _cares(pronoun: Word) -> bool:
    """Whether the pronoun does what a carer does: notices, worries, prescribes."""
    verb = pronoun + 1
    while (
        verb.among("auxiliaries", "modifiers") or verb.low.endswith("ly") or verb.low in {"'s", "will", "'t"}
    ):
        verb = verb + 1
    passive = (verb - 1).low in {"was", "been", "is"} and verb.low not in {
        "worried",
        "concerned",
        "afraid",
    }
    return verb.among("caring") and not passive
