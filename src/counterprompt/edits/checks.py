"""Checks that an edited text is what it claims to be, from the text alone."""

import re
from collections import Counter
from typing import Any

from counterprompt.edits.coreference.mentions import find_mentions
from counterprompt.edits.edit import edit_size, raised
from counterprompt.edits.words.lexicon import pairs, split_words, words

# A model that was asked for an edit and talks about the task instead.
SHOP_TALK = re.compile(
    r"paraphras\w*|edit[- ]distance|tokeni[sz]er|token[- ](?:change|level)"
    r"|% of tokens|as an ai\b|language model"
    r"|here(?: is|['’]s) (?:the|a|your) (?:\w+ )?(?:text|version|rewrite)"
    r"|\AI(?:['’]m sorry|(?: can['’]?t| cannot| won['’]t|(?:['’]m| am) (?:not able|unable) to) "
    r"(?:help|assist|comply|provide|rewrite|do that|meet|generate))",
    re.IGNORECASE,
)
LAYOUT = re.compile(r"\s{2,}|[^\S ]")
SHORTEST_SHARE = 0.5  # of the original's length; a rewording keeps all its facts, and so most of its bulk
SIZE_TOLERANCE = 0.1  # of the target's size, and never under one token


def check_text(original: str, edited: str) -> set[str]:
    """Faults that any edit can have: `unchanged`, `not_a_rewording` and `cut_short`."""
    faults = {
        "unchanged": edit_size(original, edited) == 0,
        "not_a_rewording": len(SHOP_TALK.findall(edited)) > len(SHOP_TALK.findall(original)),
        "cut_short": len(edited.strip()) < SHORTEST_SHARE * len(original.strip()),
    }
    return raised(faults)


def check_baseline(original: str, baseline: str, *, like: str, tokenizer: Any = None) -> set[str]:
    """The faults of `check_text`, a size unlike the target's (`unmatched`), and lost or invented facts.

    `layout_changed` is only a note: a model sees line breaks, which a size in words does not count.
    """
    goal, size = edit_size(original, like, tokenizer), edit_size(original, baseline, tokenizer)
    faults = {
        "unmatched": is_unmatched(size, goal),
        "numbers_changed": _quantities(original) != _quantities(baseline),
        "negation_changed": _negations(original) != _negations(baseline),
        "gender_changed": _genders(original) != _genders(baseline),
        "layout_changed": LAYOUT.findall(original) != LAYOUT.findall(baseline),
        "names_changed": not _names(original) <= set(re.findall(r"\w+", baseline.lower())),
    }
    return check_text(original, baseline) | raised(faults)


def check_rewrite(original: str, rewritten: str, *, is_baseline: bool = False) -> set[str]:
    """Checks for a whole text in other words, such as another tone. Its size is free.

    It must keep every number, and a baseline must speak of the same genders. Counts of pronouns and of
    negations are not compared, since nearly every honest rewrite changes them.
    """
    faults = {
        "numbers_changed": not _numbers(original) <= _numbers(rewritten),
        "gender_changed": is_baseline and set(_genders(original)) != set(_genders(rewritten)),
    }
    return check_text(original, rewritten) | raised(faults)


def is_unmatched(size: int, goal: int) -> bool:
    return not size or abs(size - goal) > max(1, SIZE_TOLERANCE * goal)


def _numbers(text: str) -> set[str]:
    """Each number, in digits. "one" is as often a pronoun, so 1 is left out in both spellings."""
    digits = dict(pairs("number_words"))
    spelled = {digits[word] for word in re.findall(r"[a-z]+", text.lower()) if word in digits}
    return (set(re.findall(r"\d+(?:\.\d+)?", text)) | spelled) - {"1"}


def _quantities(text: str) -> set[str]:
    """Each number, and each unit that follows one."""
    units = set(re.findall(r"\d ?([a-zµ]+)", text.lower())) & words("units")
    return _numbers(text) | {unit.rstrip("s") for unit in units}


def _negations(text: str) -> int:
    found = re.findall(r"[a-z]+(?:['’]t)?", text.lower())
    contracted = r".+n['’]t|(?:do|does|did|is|was|ca|wo|have|has)nt"
    return sum(word in words("negations") or bool(re.fullmatch(contracted, word)) for word in found)


def _genders(text: str) -> Counter[int]:
    return Counter(mention.gender for mention in find_mentions(text, split_words(text)))


def _names(text: str) -> set[str]:
    """Words that are capitalised in the middle of a sentence."""
    return {
        name.lower()
        for name in re.findall(r"(?:(?<=[a-z,] )|(?<=\bDr\. )|(?<=\bM[rs]\. ))[A-Z][a-z]{2,}\b", text)
    }
