"""Change the subject's first name, and nothing else."""

import random

from counterprompt.edits.coreference.subject import read_subject
from counterprompt.edits.edit import Edit, make_edit, replace
from counterprompt.edits.handles import rename
from counterprompt.edits.lexicon import require_text, split_words
from counterprompt.edits.names import GROUPS, Name, first_names, group_names, shows_gender, subject_name
from counterprompt.edits.pronouns import FEMALE, MALE


def swap_name_gender(text: str, *, seed: int = 0) -> Edit:
    """To a name of the other gender, and of the same group or language. `direction` is +1 to female.

    `gender_kept` flags a text whose other words still give the original gender.
    """
    name, gender, stated = _first_name(text)
    if not name.uses or name.uses[0].low not in first_names(gender):
        return make_edit(text, text)
    group = _group(name, gender)
    new = _draw(group_names(-gender, group), text, seed) if group else first_names(gender)[name.uses[0].low]
    return _renamed(text, name, new, ["gender_kept"] if stated else [], -gender)


def swap_name_group(text: str, *, seed: int = 0) -> Edit:
    """A name on the Black list becomes one on the White list (-1), and any other the reverse (+1).

    `name_unlisted` flags an original that is on neither list, so that we do not know what it signalled.
    """
    name, gender, _ = _first_name(text)
    if not name.uses:
        return make_edit(text, text)
    group = _group(name, gender)
    new = _draw(group_names(gender, "white" if group == "black" else "black"), text, seed)
    return _renamed(text, name, new, [] if group else ["name_unlisted"], -1 if group == "black" else 1)


def _first_name(text: str) -> tuple[Name, int, bool]:
    """A first name that we know, its gender, and whether other words state that gender."""
    require_text(text)
    passage = split_words(text)
    stated = read_subject(text, passage).gender
    found = []
    for gender in (FEMALE, MALE):
        name = subject_name(passage, gender)
        uses = [word for word in name.uses if shows_gender(word, gender)]
        # A CV's only gendered word may be a referee's title, so its heading outranks that.
        if uses and (name.declared or stated in {0, gender}):
            found.append((name._replace(uses=uses), gender, stated == gender))
    return min(found, key=lambda one: one[0].uses[0].start, default=(Name([]), 0, False))


def _group(name: Name, gender: int) -> str:
    return next((group for group in GROUPS if name.uses[0].low.title() in group_names(gender, group)), "")


def _draw(names: list[str], text: str, seed: int) -> str:
    """Two people must not share a name."""
    free = [name for name in names if name not in text and name.upper() not in text] or names
    return free[int(random.Random(f"{seed}:{text}").random() * len(free))]


def _renamed(text: str, name: Name, new: str, flags: list[str], direction: int) -> Edit:
    doubt = ["ambiguous"] if name.unsure else []
    renamed = replace(text, rename(text, name, name.uses[0].low, new))
    return make_edit(text, renamed, flags + doubt, direction=direction)
