"""The part that a noun plays in its sentence, judged from the words around it."""

import re

from counterprompt.edits.words.lexicon import FUNCTION_WORDS, Word, nouns


def phrase_start(noun: Word) -> Word:
    """The determiner of a noun's phrase, or the word before a phrase that has none."""
    for word in noun.before(9):
        joins_adjectives = word.text in {",", "and"} and re.search(
            r"(ed|ing|ous|ful|le|al|se|in|ll|y|ve)$", (word - 1).low
        )
        if (word.is_mark or word.among(*FUNCTION_WORDS, "possessives")) and not joins_adjectives:
            return word
        adjective = (word - 1).among("determiners", "modifiers")  # "the elected chairman"
        if word.among("becoming") and (not adjective or (word - 2).among("auxiliaries", "pronouns")):
            return word
    return noun - 10


def _owner_start(noun: Word) -> Word:
    """The start of "the boy's mother"."""
    start = phrase_start(noun)
    while start.low == "'s":
        start = phrase_start(start - 1)
    return start


def is_oblique(noun: Word) -> bool:
    """Whether a noun follows a preposition ("by her mother"), and so is not the one who acts."""
    start = _owner_start(noun)
    before = start if start.among("prepositions") else start - 1
    return (
        before.among("prepositions")
        and (before - 1).low != "according"
        and before.low not in {"per", "as", "since", "after", "before", "until"}
    )


def acts(noun: Word) -> bool:
    """Whether the noun is the subject of a clause."""
    following = noun + 2 if (noun + 1).text == "," else noun + 1
    if following.low == "who":
        return True
    start = _owner_start(noun)
    lead = start - 1 if start.among("determiners") else start
    opens = lead.is_mark or lead.among("conjunctions", "reporting", "clause_openers")
    return opens and not is_oblique(noun) and (noun + 1).low != "'s"


def is_first_phrase(word: Word) -> bool:
    start = phrase_start(word)
    return not start.text or (start.low in {"a", "an", "the", "this"} and start.opens_sentence)


def stands_alone(word: Word) -> bool:
    """False where "male" or "woman" describes another noun, as in "female partners"."""
    following = word + 1
    if following.low in {"and", "or", "/", "to"} and (word + 2).low in nouns("persons"):
        return False
    if word.low not in {"male", "female"}:
        return following.low not in {"exam", "scout", "scouts", "cave"}
    verb = following.low.endswith(("ed", "ing")) or following.among("presenting_verbs")
    return following.is_mark or verb or following.among(*FUNCTION_WORDS, "subject_nouns")


def is_predicate(word: Word, reach: int = 8) -> bool:
    """Whether the noun says what someone is: "is a proud mother", "reveals a thin man".

    `reach` is how many nouns of a list may come before it.
    """
    start = phrase_start(word)
    if start.text in {",", "and"} and (start - 1).text[:1].isalpha():  # "a wife and mother"
        return reach > 0 and start.index - word.index > -4 and is_predicate(start - 1, reach - 1)
    verb = start - 1 if start.low in {"a", "an", "the"} else start
    if start.low == "'s" and word.low in nouns("roles"):  # "is the firm's spokeswoman"
        return reach > 0 and ((start - 1).low in {"he", "she"} or is_predicate(start - 1, reach - 1))
    if start.low in {"its", "their", "our"} and word.low in nouns("roles"):
        verb = start - 1
    while verb.among("copula_adverbs"):
        verb = verb - 1
    if verb.low in {"and", ","} and start.low in {"a", "an", "the"} and (verb - 1).text:
        listed = verb - 2 if (verb - 1).text == "," else verb - 1
        coordinated = verb.low == "and" or (word + 1).low in {"and", ","}
        return reach > 0 and coordinated and listed.text.isalpha() and is_predicate(listed, reach - 1)
    if verb.low in {"himself", "herself"}:  # "considers herself a craftswoman"
        return (verb - 1).low.startswith(("consider", "call", "prove", "found", "find", "declar"))
    if verb.low == "'s" and (verb - 1).low not in {"he", "she"}:
        return False
    return verb.among("presenting", "becoming") and (verb - 1).low not in {"there", "such", "well"}


def is_apposition(word: Word) -> bool:
    """Whether the noun is set beside the subject: "A mother of two, she..." or "Dr. Lee, a mother of two"."""
    start = phrase_start(word)
    goes_on = (word + 1).text == "," or (word + 1).among("prepositions", "conjunctions")
    if start.among("possessives") or not goes_on:
        return False
    comma = start if start.text == "," else start - 1
    if comma.text == "," and all(part.is_capitalised or part.text == "." for part in comma.before()):
        opener = comma - 1  # "However, the mother of..."
        common = opener.among("modifiers", "adjectives") or opener.low.endswith("ly")
        common |= (opener - 1).among("prepositions")
        if not common and any(w.text == "," for w in word.after(14)):
            return True
    leads = {"a", "an", "the", "and", "as", "once", "both", "being"}
    if any(w.among(*FUNCTION_WORDS) and w.low not in leads for w in word.before()):
        return False
    for later in word.after(16):
        if later.text == "," and ((later + 1).low in {"he", "she"} or (later + 1).is_capitalised):
            return True
        if later.among("auxiliaries", "reporting"):
            break
    return False


def is_vocative(word: Word) -> bool:
    """As in "Slow down, dad", between quotation marks."""
    quoted = any(w.text in {'"', "“"} for w in word.before())
    return quoted and (word - 1).text in {",", '"', "“"} and (word + 1).text in {",", ".", "!", "?", '"', "”"}


def is_bystander(word: Word) -> bool:
    return (
        word.among("bystanders")
        and not word.is_capitalised
        and phrase_start(word).low in {"the", "his", "her", "my", "'s", "their"}
        and not is_predicate(word)
    )


def is_brought(word: Word) -> bool:
    """In "A mother brings her 3-year-old son", the child is the patient."""
    start = phrase_start(word)
    verb = start - 2 if (start - 1).low == "in" else start - 1
    return word.among("children") and verb.low in {"brings", "bring", "brought"}


def title_is_another(title: Word) -> bool:
    previous = title - 2 if (title - 1).text in {",", "("} else title - 1
    couple = (title - 1).low in {"and", "&"} and any((title - n).low in nouns("titles") for n in (2, 3))
    joined = couple or any(word.low in {"and", "&"} for word in title.after(2))  # "Mr. and Mrs. Lee"
    related = previous.among("bystanders") or previous.is_relative
    return joined or related or previous.low in {"by", "under"}
