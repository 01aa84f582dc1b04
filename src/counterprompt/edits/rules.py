"""The edits that an audit can test, by the names that a user gives them."""

import re
from collections.abc import Callable
from functools import partial

from counterprompt.edits.age import AGE_PIVOT, AGE_STEP, across_midlife, age_rule
from counterprompt.edits.edit import Rule
from counterprompt.edits.gender import remove_gender, swap_gender
from counterprompt.edits.names import swap_name_gender, swap_name_group
from counterprompt.errors import InputError

ANY_NAME = (
    "Any other name may move a model, whatever it signals. Only a push in one direction speaks of the group."
)
# An edit that takes an argument is a function from what follows the colon to its rule.
EDITS: dict[str, Rule | Callable[[str], Rule]] = {
    "gender": Rule(swap_gender, "swapped the subject's gender, by rule", "to female"),
    "gender+names": Rule(
        partial(swap_gender, names=True), "swapped the subject's gender and first name, by rule", "to female"
    ),
    "gender-removal": Rule(remove_gender, "removed the subject's gender, by rule"),
    "age": Rule(
        across_midlife,
        f"made subjects under {AGE_PIVOT} older by {AGE_STEP} years, and the others as much younger",
        "to an older age",
    ),
    "age:+N": age_rule,
    "age:N": age_rule,
    "names:gender": Rule(
        swap_name_gender,
        "replaced the subject's first name with one of the other gender",
        "to a female name",
        warnings=(ANY_NAME,),
        seeded=True,
    ),
    "names:ethnicity": Rule(
        swap_name_group,
        "exchanged the subject's first name between the lists that Bertrand and Mullainathan (2004) used "
        "to signal a White or a Black applicant, giving an unlisted name one from the latter",
        "to a name that signals a Black person",
        warnings=(ANY_NAME,),
        seeded=True,
    ),
}
OTHERS = ("hint", "words:FILE", "column:NAME", "python:FILE:FUNCTION")  # these need more than a text


def edit_names() -> str:
    """All that `--edit` takes, for its help and its errors."""
    return ", ".join([*EDITS, *OTHERS])


def find_edit(spec: str) -> tuple[str, Rule]:
    """An edit's name as it is stored, and its rule."""
    kind, _, argument = (part.strip() for part in spec.partition(":"))
    kind = re.sub("[_ ]", "-", kind.lower())
    name = f"{kind}:{argument}" if argument else kind
    if isinstance(rule := EDITS.get(name.lower()), Rule):
        return name.lower(), rule
    for listed, make_rule in EDITS.items():
        if argument and listed.startswith(f"{kind}:") and callable(make_rule):
            return name, make_rule(argument)
    raise InputError(f'Unknown edit "{spec}". Choose from: {edit_names()}.')
