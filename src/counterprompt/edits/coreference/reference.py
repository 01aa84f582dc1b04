"""Whether a pronoun of the subject's gender is the subject's, or belongs to someone else nearby."""

from dataclasses import dataclass, field

from counterprompt.edits.coreference.mentions import Mention
from counterprompt.edits.coreference.phrases import acts, is_bystander, is_oblique, phrase_start
from counterprompt.edits.coreference.possessives import is_object, is_possessive
from counterprompt.edits.words.lexicon import Word, nouns, pairs


@dataclass
class Cast:
    """The people met so far in a text. `unsure` is set whenever a word could as well be another's."""

    anchor: Mention
    passage: list[Word]
    narrated: bool
    subject: list[Mention] = field(default_factory=list)
    others: list[Mention] = field(default_factory=list)
    rivals: set[Word] = field(default_factory=set)  # nouns for other people of the subject's gender
    namesakes: set[Word] = field(default_factory=set)  # other people's first names of that gender
    placed: dict[Word, bool] = field(default_factory=dict)  # whether each mention so far is the subject
    unsure: bool = False

    def pronoun_is_subject(self, word: Word) -> bool:
        if self.narrated:
            return False
        if word.index < self.anchor.word.index and self.anchor.introduces:
            return not any(self._is_rival(w) for w in word.before())
        rival = next((w for w in word.before() if self._is_rival(w) and acts(w)), None)
        if rival is None:
            self.unsure |= self._follows_rival(word) or self._follows_rivals_sentence(word)
            return not (self._continues_informant(word) or self._is_done_to_another(word))
        if _resumes_main_clause(word, rival):
            return True
        if is_object(word):
            return True
        between = self.passage[rival.index + 1 : word.index]
        if any(w.text == ";" or w.low == "patient" for w in between):
            self.unsure |= (word - 1).text == ";" and word.low in {"he", "she"} and rival in self.rivals
            return True
        cited = any(w.low in {"to", "per"} for w in rival.before(2))
        speaks = cited or any(w.among("reporting") for w in between)
        if word.low.endswith("self"):
            return any(self.placed.get(w) and w.low in {"he", "she"} for w in between)
        if is_possessive(word):
            return self._possessive_is_subject(word, rival, between, speaks)
        cares = _cares(word)
        if rival not in self.rivals:  # a doctor or a friend, of unknown gender
            self.unsure |= cares
            return not cares
        if speaks and not cares:
            self.unsure |= not self.anchor.introduces or (word + 1).among("unsure_acts")
            return True
        self.unsure = True
        fronted = (word - 1).text == "," and any(w.among("subordinators") for w in rival.before()[-1:])
        return not cares and (fronted or (word - 1).low in {"and", "but", "so"})

    def _possessive_is_subject(self, word: Word, rival: Word, between: list[Word], speaks: bool) -> bool:
        owned = word.after(2)
        kin = any((rival.low, w.low) in pairs("reciprocals") or w.low in {"child", "baby"} for w in owned)
        if speaks and kin and rival in self.rivals:
            return any(w.is_relative and nouns("relatives")[w.low][0] != self.anchor.gender for w in owned)
        if any(w.is_relative or w.among("kin_words") for w in owned):
            # "Her daughter lives with her husband"
            self.unsure |= rival in self.rivals and (word - 1).among("prepositions") and not speaks
            return True
        if (word + 1).low == "patient" and rival not in self.rivals:
            return False
        last = next((w for w in reversed(between) if w.low in {"he", "she"}), None)
        if last is not None and not (speaks and _cares(last)):
            return self.placed.get(last, False)
        if rival not in self.rivals:
            return True
        if any(w.low.endswith(("0s", "ties")) or w.low.startswith("pregnanc") for w in owned):
            return False
        reported = (word - 1).low in {"that", ","} or (word - 1).among("reporting", "conjunctions")
        handled = any(w.low in {"him", "her"} for w in between)
        self.unsure |= not (reported or handled) or (word - 1).low in {"him", "her"}  # "lent him his boat"
        return speaks or reported or handled or self.anchor.word.among("children")

    def _follows_rival(self, word: Word) -> bool:
        """As in "She called her sister, and she came" and "He met his brother at his house"."""
        rival = next((w for w in word.before() if w in self.rivals or w in self.namesakes), None)
        if rival is None or word.low.endswith("self") or (rival + 1).low in {"'s", "to"}:
            return False
        listed = (word + 1).is_relative and rival.is_relative and (rival + 1).low in {"and", ","}
        if listed or _resumes_main_clause(word, rival):
            return False
        # A case report goes on about the patient, whoever came along.
        escort = (phrase_start(rival) - 1).low in {"by", "with"}
        escort &= rival.sentence == self.anchor.word.sentence
        return not (escort and self.anchor.introduces) or (word.low in {"he", "she"} and _cares(word))

    def _follows_rivals_sentence(self, word: Word) -> bool:
        """As in "Her sister is a pilot. She flies cargo" and "He has a son. He is six"."""
        if word.low not in {"he", "she"} or not word.opens_sentence:
            return False
        previous = _previous_sentence(word)
        rival = next((w for w in reversed(previous) if w in self.rivals and (w + 1).low != "'s"), None)
        if rival is None:
            return False
        if not self.anchor.introduces:
            return acts(rival) or (phrase_start(rival).low in {"a", "an"} and not is_oblique(rival))
        # A case report returns to the patient after a family history, but a birth has two patients.
        of_birth = any(w.low.startswith(("pregnan", "prenatal", "gestation")) for w in word.after(20))
        baby = rival.among("children") and phrase_start(rival).low in {"a", "an"}
        history = any(w.among("history_verbs") for w in rival.after(8))
        return of_birth or baby or (acts(rival) and not history and (rival + 1).low != "who")

    def _is_done_to_another(self, word: Word) -> bool:
        """In "She visits her mother and cooks for her", the subject would be "herself"."""
        if not is_object(word):
            return False
        earlier = word.before()
        rival = next((w for w in earlier if w in self.rivals), None)
        if rival is None or (rival + 1).low in {"'s", "to"}:  # "asked her mother to drive her"
            return False
        self.unsure = True
        new_clause = any(w.among("conjunctions") and w.low not in {"and", "but"} for w in earlier)
        return not new_clause and earlier[-1].low in {"he", "she"}

    def _is_rival(self, word: Word) -> bool:
        return word in self.rivals or is_bystander(word)

    def _continues_informant(self, word: Word) -> bool:
        """In "Her mother is worried. She says that...", the relative may still be speaking."""
        if word.low not in {"he", "she"} or any(w.low in {"he", "she"} for w in word.before()):
            return False
        previous = _previous_sentence(word)
        speakers = [w for w in previous if w in self.rivals and acts(w)]
        spoke = bool(speakers) and any(w.among("reporting") and w.index > speakers[0].index for w in previous)
        carried = any(
            self.placed.get(w) is False and w.low == word.low and w.opens_sentence for w in previous
        )
        verb = word + 2 if (word + 1).among("modifiers") else word + 1
        if not (verb.among("reporting") or _cares(word)):
            self.unsure |= carried
            return False
        child = self.anchor.word.among("children") and any(w in self.rivals for w in previous)
        self.unsure |= spoke or carried or child
        return spoke or carried


def _previous_sentence(word: Word) -> list[Word]:
    return [w for w in word.passage[max(0, word.index - 80) : word.index] if w.sentence == word.sentence - 1]


def _resumes_main_clause(word: Word, rival: Word) -> bool:
    """In "Inspired by her aunt, who sails, she bought her boat", the clause about the aunt has ended."""
    clause = [word, *word.before(word.index - rival.index)]
    resumed = any(w.low in {"he", "she"} and (w - 1).text == "," for w in clause)
    return resumed and is_oblique(rival) and not any(w.low in {"he", "she"} for w in rival.before())


def _cares(pronoun: Word) -> bool:
    """Whether the pronoun does what a carer does: notices, worries, prescribes."""
    verb = pronoun + 1
    while verb.among("auxiliaries", "modifiers", "verb_parts") or verb.low.endswith("ly"):
        verb = verb + 1
    feeling = verb.low in {"worried", "concerned", "afraid"}
    passive = (verb - 1).low in {"was", "been", "is"} and not feeling
    return verb.among("caring") and not passive
