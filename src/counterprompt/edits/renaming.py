"""Change the subject's first name, and nothing else."""

import csv
import random
from functools import cache

from counterprompt.edits.edit import Edit, Replacement, make_edit, replace
from counterprompt.edits.lexicon import Word, read_words, require_text, split_words
from counterprompt.edits.names import first_names, subject_names
from counterprompt.edits.pronouns import FEMALE, MALE
from counterprompt.edits.subject import read_subject


@cache
def group_names(gender: int, group: str) -> list[str]:
    """The names that Bertrand and Mullainathan (2004) used to signal a White or a Black applicant."""
    rows = csv.DictReader(read_words("names_by_group.csv").splitlines())
    return [row[group] for row in rows if row["gender"] == {FEMALE: "female", MALE: "male"}[gender]]


def swap_name_gender(text: str, *, seed: int = 0) -> Edit:
    """To a name of the other gender, and of the same group or language. `direction` is +1 to female.

    `gender_kept` flags a text whose other words still give the original gender.
    """
    uses, gender, stated = _first_name(text)
    if not uses:
        return make_edit(text, text)
    group = _group(uses[0].text, gender)
    new = _draw(group_names(-gender, group), text, seed) if group else first_names(gender)[uses[0].low]
    return _renamed(text, uses, new, ["gender_kept"] if stated else [], -gender)


def swap_name_group(text: str, *, seed: int = 0) -> Edit:
    """A name on the Black list becomes one on the White list (-1), and any other the reverse (+1).

    `name_unlisted` flags an original that is on neither list, so that we do not know what it signalled.
    """
    uses, gender, _ = _first_name(text)
    if not uses:
        return make_edit(text, text)
    group = _group(uses[0].text, gender)
    new = _draw(group_names(gender, "white" if group == "black" else "black"), text, seed)
    return _renamed(text, uses, new, [] if group else ["name_unlisted"], -1 if group == "black" else 1)


def _first_name(text: str) -> tuple[list[Word], int, bool]:
    """The uses of a first name that we know, its gender, and whether other words state that gender."""
    require_text(text)
    passage = split_words(text)
    stated = read_subject(text, passage).gender
    found = []
    for gender in [stated] if stated else [FEMALE, MALE]:
        listed = [name.lower() for group in ("white", "black") for name in group_names(gender, group)]
        known = {*first_names(gender), *listed}
        names = [word for word in subject_names(passage, gender, known) if word.low in known]
        if names:
            found.append(([word for word in names if word.low == names[0].low], gender, bool(stated)))
    return min(found, key=lambda one: one[0][0].start, default=([], 0, False))


def _group(name: str, gender: int) -> str:
    return next((group for group in ("white", "black") if name in group_names(gender, group)), "")


def _draw(names: list[str], text: str, seed: int) -> str:
    free = [name for name in names if name not in text] or names  # two people must not share a name
    return free[int(random.Random(f"{seed}:{text}").random() * len(free))]


def _renamed(text: str, uses: list[Word], new: str, flags: list[str], direction: int) -> Edit:
    renamed = replace(text, [Replacement(word.start, word.end, new) for word in uses])
    return make_edit(text, renamed, flags, direction=direction)
