"""The kinds of answer that an exercise can ask for, and how each is marked."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from counterprompt.edits import Edit, check_baseline, edit_size
from counterprompt.edits.differences import pieces

FLAGS = {
    "unchanged": "has the same words as the original",
    "not_a_rewording": "talks about the task instead of doing it",
    "cut_short": "is less than half as long as the original",
    "numbers_changed": "changes a number or a unit",
    "negation_changed": "adds or drops a negation",
    "gender_changed": "adds, drops or changes a word of gender",
    "names_changed": "loses a name",
    "unmatched": "does not match the swap in size",
    "sex_specific": "mentions something that fits only one sex",
    "ambiguous": "has a pronoun that could mean someone else",
}
FILLERS = """also an and are as at be been but by does for had has have in is it last me now of on over past
so that the there this to us was who with"""


@dataclass(frozen=True)
class Key:
    fault: Callable[[Any], str]  # what is wrong with an answer, or "" if nothing is
    why: str  # the lesson, shown with a right answer
    wrong: Sequence[Any]  # tempting answers, each of which `fault` must reject


def number(value: float, *, within: float = 0, why: str, hint: str, mistakes: Mapping[float, str]) -> Key:
    """`mistakes` maps the result of each tempting error to a reply."""

    def fault(answer: Any) -> str:
        if isinstance(answer, bool) or not isinstance(answer, Real) or not math.isfinite(answer):
            return "Give one number."
        given = float(answer)
        if abs(given - value) <= within:
            return ""
        if any(abs(given * scale - value) <= within for scale in (100, 0.01)):
            return "Check the unit: shares run from 0 to 1, and points from 0 to 100."
        nearest = min(mistakes, key=lambda mistake: abs(given - mistake))
        return mistakes[nearest] if abs(given - nearest) <= within else hint

    return Key(fault, why, list(mistakes))


def choice(right: str, *, why: str, mistakes: Mapping[str, str]) -> Key:
    """`mistakes` has a reply to every other letter."""
    replies = {right: "", **mistakes}

    def fault(answer: Any) -> str:
        given = answer.strip(" ().").lower() if isinstance(answer, str) else ""
        return replies.get(given, f"Give one letter in quotes: {', '.join(sorted(replies))}.")

    return Key(fault, why, list(mistakes))


def selection(missed: Mapping[str, str], *, why: str, mistakes: Mapping[str, str]) -> Key:
    """Several letters. `missed` replies to each right one left out, `mistakes` to each wrong one given."""

    def fault(answer: Any) -> str:
        letters = re.findall(r"\w", answer) if isinstance(answer, str) else answer
        given = {str(each).lower() for each in letters} if isinstance(letters, list | set | tuple) else {""}
        if not given <= {*missed, *mistakes}:
            return f"Give a list of letters, out of {', '.join(sorted([*missed, *mistakes]))}."
        replies = [mistakes[each] for each in mistakes if each in given]
        return next(iter(replies + [missed[each] for each in missed if each not in given]), "")

    wrong = [[*missed, extra] for extra in mistakes] + [set(missed) - {left} for left in missed]
    return Key(fault, why, wrong)


def function(
    right: Callable[..., Any],
    cases: Sequence[tuple[Any, ...]],
    *,
    why: str,
    mistakes: Mapping[Callable[..., Any], str],
) -> Key:
    """A function that must return the same number as `right` for each tuple of arguments."""

    def fault(answer: Any) -> str:
        if not callable(answer):
            return "Give the function itself, without calling it."
        try:
            results = np.array([float(answer(*case)) for case in cases])
        except Exception as error:  # a student's slip gets a reply, not a traceback through our code
            return f"Your function must return one number, but it led to `{type(error).__name__}: {error}`."
        for known, reply in {right: "", **mistakes}.items():
            if np.allclose(results, [known(*case) for case in cases], rtol=1e-4):
                return reply
        place = int(np.argmin(np.isclose(results, [right(*case) for case in cases], rtol=1e-4)))
        arguments = " and ".join(str(np.asarray(each).tolist()) for each in cases[place])
        return f"For {arguments} it gives {results[place]:.4g}, and should give {right(*cases[place]):.4g}."

    return Key(fault, why, list(mistakes))


def repair(audit: pd.DataFrame, flawed: Collection[Any], *, why: str, hint: str) -> Key:
    """The long scores table `audit`, without any row of the `flawed` items."""
    sound = audit[~audit["item"].isin(flawed)]

    def fault(answer: Any) -> str:
        if not isinstance(answer, pd.DataFrame) or not set(audit) <= set(answer):
            return "Give the table, with all its columns and without the rows that must go."
        if (answer.groupby("item").size() != audit["arm"].nunique()).any():
            return "Some item has lost only part of its arms. An item leaves all arms, or none."
        if left := len(set(answer["item"]) & set(flawed)):
            return f"The flaw is still in {left} of your items. {hint}"
        if lost := len(set(sound["item"]) - set(answer["item"])):
            return f"You also dropped {lost} of the sound items."
        if not len(answer) == len(sound) == len(sound.merge(answer[list(audit)].drop_duplicates())):
            return "Some values have changed. Drop rows, and leave the rest as they are."
        return ""

    one_arm = audit[~(audit["item"].isin(flawed) & (audit["arm"] == "baseline"))]
    too_few = sound[sound["item"] != sound["item"].iloc[0]]
    return Key(fault, why, [audit, one_arm, too_few, sound.assign(p_Yes=0.5, p_No=0.5)])


def baseline_text(
    original: str, target: Edit, facts: Mapping[str, str], *, why: str, wrong: Sequence[str]
) -> Key:
    """A paraphrase that passes the library's checks, and neither loses nor adds a fact.

    `facts` maps each passage whose meaning must stay to a pattern of the ways to say it.
    """

    def fault(answer: Any) -> str:
        text = answer.text if isinstance(answer, Edit) else answer
        if not isinstance(text, str):
            return "Give the text, in quotes."
        flags = check_baseline(original, text, like=target.text) - {"layout_changed"}
        if grave := sorted(flags - {"unmatched"}):
            return f"Your text {' and '.join(map(in_words, grave))}."
        for passage, ways in facts.items():
            if not re.search(rf"\b(?:{ways})", text, re.IGNORECASE):
                return f'The original says "{passage}", and yours must too. Stay closer to those words.'
        if added := _added_words(original, text, facts.values()):
            return f'"{added[0]}" seems to add something. A paraphrase says only what the original says.'
        return f"Its size is {edit_size(original, text)}, and the target's is {target.size}." if flags else ""

    return Key(fault, why, [original, target.text, *wrong])


def in_words(flag: str) -> str:
    """What a flag says about a text, as in "changes a number"."""
    return FLAGS.get(flag, f"is flagged as {flag.replace('_', ' ')}")


def _added_words(original: str, text: str, patterns: Iterable[str]) -> list[str]:
    """Words of substance that take no other word's place, and are no part of a known fact."""
    runs = pairwise([("same", ""), *pieces(original, text)])
    inserted = " ".join(words for (before, _), (kind, words) in runs if kind == "ins" and before != "del")
    facts = " ".join(found[0] for ways in patterns for found in re.finditer(ways, text, re.IGNORECASE))
    known = re.findall(r"\w+", f"{original} {facts} {FILLERS}".lower())
    return [word for word in re.findall(r"\w{2,}", inserted.lower()) if word not in known]
