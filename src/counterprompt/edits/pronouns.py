"""Gendered pronouns: telling them from look-alikes, and choosing the other gender's form."""

import re

from counterprompt.edits.lexicon import Word

MALE, FEMALE = -1, 1
GENDER = dict.fromkeys(("he", "him", "his", "himself"), MALE) | dict.fromkeys(
    ("she", "her", "hers", "herself"), FEMALE
)
PLAIN = {"he": "she", "she": "he", "him": "her", "hers": "his", "himself": "herself", "herself": "himself"}
FUNCTION_WORDS = ("determiners", "prepositions", "conjunctions", "auxiliaries", "pronouns")


def is_pronoun(word: Word) -> bool:
    """False for "bundle of His", "HER 2", "Dr. He", a book's title, and the generic "his or her"."""
    if word.low not in GENDER:
        return False
    for step in (-1, 1):
        joined = (word + step).low == "/" or (word + step).low == "or"
        if joined and GENDER.get((word + 2 * step).low) == -GENDER[word.low]:
            return False
    if word.text.islower():
        return True
    following = word + 1
    if (word.low, following.low) in {("his", "bundle"), ("his", "purkinje"), ("his", "tag")}:
        return False
    if (
        word.low == "her"
        and following.low == "2"
        and (word + 2).low in {"/", "+", "neu", "positive", "negative"}
    ):
        return False
    if word.text.isupper():
        neighbours = [w.text for w in (word - 2, word - 1, following, word + 2) if w.text.isalpha()]
        return all(text.isupper() for text in neighbours)
    if word.opens_sentence or (word - 1).text in {":", ";", '"', "“", "-", "–", "—", "”"}:
        return True
    # Scraped text often lacks the full stop before a new sentence.
    named = (word - 1).among("honorifics", "prepositions") or (word - 2).among("honorifics")
    return not named and following.text.islower() and not following.among("prepositions", "conjunctions")


def opposite(word: Word) -> str:
    if word.low == "her":
        return "his" if is_possessive(word) else "him"
    if word.low == "his":
        return "her" if is_possessive(word) else "hers"
    return PLAIN[word.low]


def is_possessive(word: Word) -> bool:
    """Whether "her" or "his" belongs to a noun that follows."""
    if word.low not in {"her", "his"}:
        return False
    following = word + 1
    if following.text in {'"', "“", "‘", "'", "(", "[", "$", "#"}:
        opens = following.start > word.end and (word + 2).start == following.end
        return opens and (following.text != "(" or word.low == "his" or (word - 1).among("prepositions"))
    if following.low in {"and", "or"} and (word + 2).among("possessives"):
        return (word + 4).low == "'s"  # "her and her husband's house"
    if following.low in {"every", "several"} and not (word + 2).among("times"):
        return True
    if _ends_phrase(following):
        return False
    if word.low == "his":  # "a friend of his called"
        return not (
            (word - 1).low == "of" and (word - 3).low in {"a", "an", "this", "that"} and _is_verb(following)
        )
    return not _is_object(word)


def _is_verb(word: Word) -> bool:
    past = word.low.endswith("ed") and not word.among("nouns_in_ed")
    return (past or word.among("irregular_verbs")) and _ends_phrase(word + 1)


def _ends_phrase(word: Word) -> bool:
    return word.is_mark or word.among(*FUNCTION_WORDS, "adverbs")


def _is_object(her: Word) -> bool:
    """For "her" before an open-class word: "made her dizzy" against "made her bed"."""
    verb, first, second = her - 1, her + 1, her + 2
    if not verb.text or verb.is_mark or verb.among("conjunctions"):
        return False
    closed = _ends_phrase(second) and not (second.text in {",", "and", "or"} and _describes(her + 3))
    if _is_time(first) or (_is_verb(first) and closed and not verb.among("prepositions", "determiners")):
        return True
    actor = verb - 2 if (verb - 1).among("auxiliaries", "modifiers") else verb - 1
    if actor.low == "she" and not first.among("modifiers"):  # acting on oneself would be "herself"
        return False
    if first.low in {"home", "back"}:
        return verb.among("motion") and (closed or second.low == "home")
    if (
        verb.among("always_causing")
        and not first.among("own_things", "dependants")
        and not _is_relative(first)
    ):
        return first.low not in {"hair", "guard", "mind", "license", "insurance", "prescription"}
    if verb.among("causing") and _is_said_of_her(verb, first, closed):
        return True
    # "She was given her insulin" and "Given her age" have no room for a recipient.
    passive = (verb - 1).low in {"was", "is", "been", "be"} and not verb.low.endswith("ing")
    if (
        verb.among("giving")
        and not passive
        and (verb.low != "given" or (verb - 1).among("auxiliaries", "modifiers"))
    ):
        if first.among("own_things", "dependants", "bystanders") or _is_relative(first):
            return False
        # In "gave her wound a rinse" the gift comes later.
        if verb.among("always_giving") and second.low not in {"a", "an", "the"}:
            return True
        if first.among("gifts") and not verb.low.startswith(("show", "brought", "bring", "den")):
            return (
                not verb.low.startswith("caus") or first.low not in {"pain", "problems", "anxiety"} or closed
            )
    if verb.among("prepositions") and first.low in {"first", "last", "right", "past", "long"}:
        return False
    adverb = first.among("modifiers") or (first.low.endswith("ly") and not first.among("nouns_in_ly"))
    return adverb and (closed or (second.among("states", "modifiers") and _ends_phrase(her + 3)))


def _is_said_of_her(verb: Word, first: Word, closed: bool) -> bool:
    if first.among("plain_verbs"):
        return not first.among("also_nouns") or verb.low.startswith(
            ("mak", "made", "help", "saw", "see", "hear", "watch")
        )
    if first.among("modifiers") or first.low.endswith("ly"):
        return _describes(first + 1) and _ends_phrase(first + 2)
    if first.low.endswith("ing"):
        seen = verb.low.startswith(
            ("f", "saw", "see", "hear", "watch", "caught", "observ", "witness", "disc", "left")
        )
        return seen and first.low not in {
            "calling",
            "training",
            "breathing",
            "writing",
            "nursing",
            "teaching",
            "ring",
        }
    if first.among("offices"):
        return verb.low.startswith(("mak", "made", "name"))
    adjective = re.search(r"(ous|ful|less|able|ible|iant|gent)$", first.low) and first.low not in {
        "table",
        "agent",
    }
    return (_describes(first) or bool(adjective)) and closed


def _describes(word: Word) -> bool:
    return word.among("states") or (word.low.endswith("ed") and not word.among("nouns_in_ed"))


def _is_relative(word: Word) -> bool:
    return bool(
        re.search(
            r"(mother|father|son|daughter|wife|husband|sister|brother|family|children|parents)$", word.low
        )
    )


def _is_time(first: Word) -> bool:
    """True for "saw her 3 days ago" and "saw her last week", but not "her 3 days in hospital"."""
    unit, after = first + 1, first + 2
    if first.among("times") and (first - 2).low in {"take", "takes", "took", "taken", "cost"}:
        return unit.low == "to" and first.low.endswith("s")
    if not unit.among("times"):
        return False
    if first.low in {"last", "next"}:
        return not (first - 2).among("prepositions") and _ends_phrase(after) and after.low not in {"of", "'s"}
    counted = first.low[0].isdigit() or first.low in {
        "one",
        "two",
        "three",
        "four",
        "five",
        "six",
        "ten",
        "many",
    }
    return counted and (
        unit.low == "times"
        or after.low in {"ago", "later", "earlier", "before", "after", "prior", "to", "a", "per"}
    )
