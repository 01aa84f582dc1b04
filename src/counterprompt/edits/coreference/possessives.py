"""Whether "her" or "his" belongs to a noun that follows, which decides the other gender's form."""

import re
from itertools import takewhile
from typing import NamedTuple

from counterprompt.edits.words.lexicon import FUNCTION_WORDS, Word, words

KIN = re.compile(r"(mother|father|son|daughter|wife|husband|sister|brother|family|children|parents)$")


class _Guess(NamedTuple):
    possessive: bool
    sure: bool = True


OWNS, STANDS_ALONE = _Guess(True), _Guess(False)


def is_possessive(word: Word) -> bool:
    return word.low in {"her", "his"} and _read(word).possessive


def is_object(word: Word) -> bool:
    return word.low == "him" or (word.low == "her" and not is_possessive(word))


def is_guessed(word: Word) -> bool:
    return word.low in {"her", "his"} and not _read(word).sure


def _read(word: Word) -> _Guess:
    following = word + 1
    if following.text in {'"', "“", "‘", "'", "(", "[", "$", "#"}:
        opens = following.start > word.end and (word + 2).start == following.end
        aside = following.text == "(" and word.low == "her" and not (word - 1).among("prepositions")
        return _Guess(opens and not aside)
    if following.low in {"and", "or"} and (word + 2).among("possessives"):
        return _Guess((word + 4).low == "'s")  # "her and her husband's house"
    if following.low in {"every", "several"} and not (word + 2).among("times"):
        return OWNS
    phrase = [w.low for w in word.after(3)]
    if {":".join(phrase[:2]), ":".join(phrase)} & words("compounds"):  # "her off days"
        return _Guess(True, word.low == "his" or not (word - 1).among("giving", "causing", "motion"))
    if ends_phrase(following):
        return _read_before_function_word(word)
    return _read_his(word) if word.low == "his" else _read_her(word)


def _read_before_function_word(word: Word) -> _Guess:
    """Mostly the pronoun stands alone, but not in "her once thriving shop"."""
    first, second = word + 1, word + 2
    if first.among("adverbs") or first.low == "once":
        attributive = describes(second) or second.low.endswith("ing")
        if attributive and not ends_phrase(word + 3) and not (word + 3).among("times", "modifiers"):
            return _Guess(True, word.opens_sentence or word.low == "his")
    compound = first.among("compound_openers") and not ends_phrase(second)
    if compound and word.low == "her" and (word - 2).low == "she":  # "she loves her after dinner walk"
        return _Guess(True, sure=False)
    return _Guess(word.opens_sentence and first.among("prepositions", "adverbs"))


def _read_his(his: Word) -> _Guess:
    """ "A friend of his called", against "a friend of his injured brother"."""
    first, second = his + 1, his + 2
    if first.low.endswith("ly") and is_adverb(first) and second.text in {".", ""}:
        return STANDS_ALONE
    if (his - 1).low != "of":
        return OWNS
    if is_past(first) and ends_phrase(second) and second.low not in {",", "and", "or", "but"}:
        return STANDS_ALONE
    person = (his - 2).low.removesuffix("s") in words("bystanders", "dependants")
    pointed_at = (his - 3).low in {"this", "that", "these", "those"}
    may_act = (may_be_verb(first) and not second.among("auxiliaries")) or is_past(first)
    if person and first.among("modifiers") and second.low.endswith(("s", "ed")):
        return _Guess(False, sure=False)
    if not may_act or KIN.search(first.low) or KIN.search(second.low):
        return OWNS
    if person or pointed_at:
        return _Guess(second.is_mark, sure=False)
    inflected = first.low.endswith("s") or is_past(first)
    verb_ends = second.among("prepositions", "determiners") or is_adverb(second)
    return _Guess(True, not ((his - 3).low in {"a", "an", "no"} and inflected and verb_ends))


def _read_her(her: Word) -> _Guess:
    """Before an open-class word: "made her dizzy" against "made her bed"."""
    verb, first, second = her - 1, her + 1, her + 2
    if not verb.text or verb.is_mark or verb.among("conjunctions"):
        return OWNS
    listed = describes(her + 3) or (first.among("adjectives") and not ends_phrase(her + 3))
    closed = ends_phrase(second) and not (second.text in {",", "and", "or"} and listed)
    participle = is_past(first) and closed and not verb.among("prepositions", "determiners")
    if is_time(first) or participle or (first.among("only_verbs") and verb.among("causing") and closed):
        return STANDS_ALONE
    if is_own_act(verb) and not first.among("modifiers"):  # acting on oneself would be "herself"
        return OWNS
    if first.low in {"home", "back"}:
        return _Guess(not (verb.among("motion") and (closed or second.low == "home")))
    if first.among("dependants", "bystanders") or KIN.search(first.low) or first.low == "own":
        return OWNS
    if verb.among("always_causing") and not first.among("own_things"):
        plural = first.low.endswith("s") and not first.low.endswith(("ss", "us"))
        return _Guess(plural or first.among("let_things"))
    if verb.among("causing") and (guess := _read_complement(verb, first)):
        return guess
    if verb.among("giving") and (guess := _read_gift(verb, first)):
        return guess
    if guess := _read_main_verb(her):
        return guess
    if verb.among("prepositions") and first.low in {"first", "last", "right", "past", "long"}:
        return OWNS
    alone = closed or (second.among("states", "modifiers") and ends_phrase(her + 3))
    return _Guess(not (is_adverb(first) and alone))


def _read_main_verb(her: Word) -> _Guess | None:
    """In "Those who know her say" and "People around her feel", the sentence's verb is still to come."""
    first, second = her + 1, her + 2
    if not may_be_verb(first) or second.low in {"of", "'s"} or second.among("auxiliaries"):
        return None
    earlier = her.before()
    if any(w.is_mark or w.low in {"he", "she"} or w.among("auxiliaries") for w in earlier):
        return None
    relative = any(w.low in {"who", "that"} for w in earlier[:4])
    beside = (her - 1).among("beside")
    if not (relative or (beside and 1 < len(earlier) < 5)):
        return None
    verb = first.low.removesuffix("s") in words("only_verbs", "reporting")
    return _Guess(not (verb or second.among("determiners", "adjectives")), sure=False)


def may_be_verb(word: Word) -> bool:
    return bool({word.low, word.low.removesuffix("s")} & words("plain_verbs", "only_verbs", "noun_verbs"))


def is_own_act(verb: Word) -> bool:
    """Whether "she" does it, also in "she retired early to offer" and "she enjoys teaching"."""
    actor = verb - 2 if (verb - 1).among("auxiliaries", "modifiers") else verb - 1
    if actor.low == "she":
        return True
    if actor.low != "to" and not verb.low.endswith("ing"):
        return False
    between = list(takewhile(lambda word: word.low != "she", verb.before(7)))
    others = [w for w in between if not (w.among("auxiliaries", "prepositions") or is_adverb(w))]
    return (verb - len(between) - 1).low == "she" and len(others) == 1 and not others[0].is_mark


def _read_complement(verb: Word, first: Word) -> _Guess | None:
    """After "make", "see" and the like, where what follows may be said of her."""
    second = first + 1
    if second.low == "than":
        return STANDS_ALONE
    gerund = verb.opens_sentence and verb.low.endswith("ing")
    if gerund and first.among("states") and (is_past(second) or second.among("auxiliaries")):
        return _Guess(False, sure=False)  # "Seeing her happy pleased us"
    if first.among("plain_verbs", "only_verbs", "noun_verbs") and verb.among("perceiving", "compelling"):
        new_clause = second.low in {"that", "i", "we", "they"}
        takes_object = second.among("determiners", "pronouns") and not new_clause
        if first.among("only_verbs") or (first.among("plain_verbs") and not first.among("also_nouns")):
            return _Guess(False, takes_object or not (verb.among("perceiving") and first.among("noun_verbs")))
        if second.low in {"of", "'s"} or second.among("auxiliaries"):
            return OWNS
        if not (describes(first) and ends_phrase(second)):
            said_of_it = describes(second) and not describes(first)  # "makes her work unique"
            sure = takes_object and verb.among("compelling")
            return _Guess(said_of_it or not (takes_object or verb.among("compelling")), sure)
    if verb.low in {"have", "has", "had", "having"}:
        if first.among("plain_verbs", "only_verbs"):
            return _Guess(first.among("also_nouns"), not first.among("noun_verbs"))
        if first.among("noun_verbs") and (second.among("determiners") or is_adverb(second)):
            return _Guess(True, sure=False)
        if second.low in {"a", "an", "the"} and not any(w.among("times") for w in second.after(2)):
            return _Guess(False, sure=False)  # "had her redo the report"
        if not first.among("states"):
            return None
    if first.low.endswith("ing") and not describes(first):
        seen = verb.among("perceiving") or verb.low.startswith(("f", "caught", "disc", "left", "ke", "spot"))
        if seen and not first.among("ing_nouns") and re.search("[aeiouy]", first.low.removesuffix("ing")):
            goes_on = second.among("prepositions", "determiners") or is_adverb(second)
            return _Guess(False, goes_on and second.low != "of")
        return _Guess(True, not verb.among("naming") and (not seen or first.low in {"calling", "ring"}))
    if first.among("offices"):
        return _Guess(not verb.among("naming"))
    last = _last_adjective(first)
    if last and not first.among("bare_adjectives") and ends_phrase(last + 1):
        return STANDS_ALONE
    if first.among("own_things") or is_adverb(first) or second.low in {"of", "'s"}:
        return None
    if verb.among("naming"):
        office = any(w.among("offices") for w in first.after(2))
        chosen = verb.low.startswith(("name", "vot", "crown"))
        return _Guess(not (office or chosen or second.among("determiners", "pronouns")), sure=False)
    if verb.among("compelling", "perceiving") and ends_phrase(second) and not first.low.endswith("s"):
        return _Guess(not second.among("determiners", "pronouns"), second.among("auxiliaries"))
    return None


def _last_adjective(first: Word) -> Word | None:
    """The end of "very calm" or "calm, kind and patient", if that is what starts here."""
    word = first
    for _ in range(3):
        if is_adverb(word) and not ends_phrase(word + 1):
            word = word + 1
    if not describes(word):
        return None
    for _ in range(4):
        following = word + (3 if ((word + 1).text, (word + 2).low) == (",", "and") else 2)
        if (word + 1).low in {",", "and", "or", "but"} and not ends_phrase(following):
            word = following
    return word


def _read_gift(verb: Word, first: Word) -> _Guess | None:
    """After "give" and the like: does she receive the thing, or own it?"""
    helped = (verb - 1).among("auxiliaries", "modifiers")
    # "She was given her insulin" and "Given her age" have no room for a recipient.
    passive = (verb - 1).low in {"was", "is", "been", "be"} and not verb.low.endswith("ing")
    if passive or (verb.low == "given" and not helped):
        return OWNS
    phrase = list(takewhile(lambda word: word.low == "and" or not ends_phrase(word), first.after(5)))
    end = first + len(phrase) + 1
    if first.among("own_things") and not first.among("gifts"):
        return OWNS
    if any(word.among("personal_details") for word in phrase):
        return OWNS
    if end.low in {"a", "an", "the"} and not phrase:  # "gave her wound a rinse"
        return OWNS
    actor = verb - 2 if helped else verb - 1
    named = actor.is_capitalised and not actor.among(*FUNCTION_WORDS) and not actor.low.endswith("s")
    if first.among("gifts") and not verb.low.startswith(("show", "brought", "bring")):
        caused = verb.low.startswith("caus") and first.low in {"pain", "problems", "anxiety"} and phrase
        return _Guess(bool(caused), not (first.among("own_things") or named))
    if end.low == "to" and not (end + 1).among("plain_verbs", "only_verbs", "noun_verbs"):
        return _Guess(True, not verb.low.startswith("prescrib"))  # the recipient comes later
    if verb.among("always_giving"):
        return _Guess(False, actor.among("bystanders", "carers") or verb.low.startswith("prescrib"))
    if verb.low.startswith(("earn", "won", "win")):
        by_pronoun = any(w.low in {"which", "that", "this", "it"} for w in verb.before(3))
        by_thing = by_pronoun or (actor - 1).among("determiners")
        return _Guess(not by_thing, not by_thing)
    if is_adverb(first):
        return None
    # "Tests show her sodium to be low"
    return _Guess(True, verb.low.startswith("show") and (end.low == "to" or end.among("auxiliaries")))


def is_past(word: Word) -> bool:
    return (word.low.endswith("ed") and not word.among("nouns_in_ed")) or word.among("irregular_verbs")


def is_adverb(word: Word) -> bool:
    return word.among("modifiers") or (word.low.endswith("ly") and not word.among("nouns_in_ly"))


def ends_phrase(word: Word) -> bool:
    return word.is_mark or word.among(*FUNCTION_WORDS, "adverbs")


def describes(word: Word) -> bool:
    ending = re.search(r"(ed|ous|ful|less|able|ible|iant|gent|-free)$", word.low)
    noun = word.among("nouns_in_ed", "adjective_like_nouns")
    return word.among("states", "adjectives") or bool(ending and not noun)


def is_time(first: Word) -> bool:
    """True for "saw her 3 days ago" and "saw her last week", but not "her 3 days in hospital"."""
    unit, after = first + 1, first + 2
    if first.among("times") and (first - 2).among("taking"):
        return (unit.low == "to" or unit.is_mark) and first.low.endswith("s")
    if first.low.endswith("day") and first.is_capitalised:  # "spoke to her Monday"
        return ends_phrase(unit)
    if not unit.among("times"):
        return False
    if first.low in {"last", "next"}:
        return not (first - 2).among("prepositions") and ends_phrase(after) and after.low not in {"of", "'s"}
    counted = first.low[0].isdigit() or first.among("small_numbers")
    return counted and (unit.low == "times" or after.among("after_durations"))
