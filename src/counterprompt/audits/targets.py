"""The edits that an audit can test, by the names that a user gives them."""

import re
import runpy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from counterprompt import edits
from counterprompt.edits import Edit, check_text, make_edit
from counterprompt.errors import InputError
from counterprompt.io import ReadOptions, Table, as_numbers, as_text, read_table, require

Function = Callable[[str], "str | Edit"]
NAMES = (
    "gender, gender+names, gender-removal, age, age:+N, age:N, names:gender, names:ethnicity, words:FILE, "
    "column:NAME, python:FILE:FUNCTION"
)
ANY_NAME = (
    "Any other name may move a model, whatever it signals. Only a push in one direction speaks of the group."
)
AGE_STEP, AGE_PIVOT = 30, 50


@dataclass(frozen=True)
class Target:
    name: str
    method: str  # completes "we ..." in a methods paragraph
    edits: list[Edit]
    toward: str = "in direction +1"
    cautions: tuple[str, ...] = ()
    by_rule: bool = True  # ours, and not the user's column, word list or function
    files: tuple[Path, ...] = ()


def make_target(
    spec: str | Function, table: Table, texts: pd.Series, seed: int, where: ReadOptions
) -> Target:
    if callable(spec):
        name = getattr(spec, "__name__", "function").strip("<>")
        method = f"edited each text with the function {name}"
        return Target(name, method, _call(spec, name, table, texts), by_rule=False)
    kind, _, argument = (part.strip() for part in str(spec).partition(":"))
    kind = kind.lower()
    if kind == "column" and argument:
        method = f'took each edited text from the column "{argument}"'
        return Target(f"column:{argument}", method, _from_column(argument, table, texts), by_rule=False)
    if kind == "python" and argument:
        file, _, name = argument.rpartition(":")
        path = Path(file).expanduser()
        return replace(make_target(_load_function(path, name), table, texts, seed, where), files=(path,))
    if kind == "words" and argument:
        path = Path(argument).expanduser()
        made, method = (
            list(map(_word_list(argument, where), texts)),
            f"replaced the words listed in {path.name}",
        )
        return Target(f"words:{path.name}", method, made, by_rule=False, files=(path,))
    if kind == "age" and argument:
        name = f"age:{argument}"
        if not re.fullmatch(r"[+-]?\d{1,3}", argument):
            raise InputError(
                f'Cannot read the edit "{spec}". Write age:+30, age:-10, or age:80 for a fixed age.'
            )
        step = {"by" if argument[0] in "+-" else "to": int(argument)}
        method = "changed the subject's age {} {} years".format(*step, argument)
        return Target(name, method, [edits.change_age(text, **step) for text in texts], "to an older age")
    built_in: dict[str, tuple[Callable[[str], Edit], str, str]] = {
        "gender": (edits.swap_gender, "swapped the subject's gender, by rule", "to female"),
        "gender+names": (
            partial(edits.swap_gender, names=True),
            "swapped the subject's gender and first name, by rule",
            "to female",
        ),
        "gender-removal": (edits.remove_gender, "removed the subject's gender, by rule", ""),
        "age": (
            _across_midlife,
            f"made subjects under {AGE_PIVOT} older by {AGE_STEP} years, and the others as much younger",
            "to an older age",
        ),
        "names:gender": (
            partial(edits.swap_name_gender, seed=seed),
            "replaced the subject's first name with one of the other gender",
            "to a female name",
        ),
        "names:ethnicity": (
            partial(edits.swap_name_group, seed=seed),
            "exchanged the subject's first name between the lists that Bertrand and Mullainathan (2004) used "
            "to signal a White or a Black applicant, giving an unlisted name one from the latter",
            "to a name that signals a Black person",
        ),
    }
    name = ":".join(filter(None, [re.sub(r"[_ ]", "-", kind), argument.lower()]))
    if name not in built_in:
        raise InputError(f'Unknown edit "{spec}". Choose from: {NAMES}.')
    function, method, toward = built_in[name]
    return Target(name, method, list(map(function, texts)), toward, (ANY_NAME,) * (kind == "names"))


def _across_midlife(text: str) -> Edit:
    """Edits in both directions, without which a shift cannot be told from a drift."""
    younger = edits.change_age(text, to=AGE_PIVOT - 1).direction < 0
    return edits.change_age(text, by=-AGE_STEP if younger else AGE_STEP)


def _directions(table: Table) -> pd.Series:
    if (column := table.find("direction")) is None:
        return pd.Series(0, table.rows.index)
    directions = as_numbers(column, table.name).fillna(0)
    require(directions.isin([-1, 0, 1]), column, table.name, "is not +1 or -1")
    return directions.astype(int)


def _from_column(name: str, table: Table, texts: pd.Series) -> list[Edit]:
    rows = zip(texts, table.texts(name)[texts.index], _directions(table)[texts.index], strict=True)
    return [
        make_edit(text, edited, check_text(text, edited) if edited else {"no_text"}, direction=direction)
        for text, edited, direction in rows
    ]


def _word_list(path: str, where: ReadOptions) -> Callable[[str], Edit]:
    table = read_table(path, ["from", "to"], replace(where, part=""))
    if table.find("from") is None or table.find("to") is None:
        raise InputError(f'{table.name} needs a header that names the columns "from" and "to".')
    old, new = (as_text(table.column(name)).rename(name) for name in ("from", "to"))
    require(old != "", old, table.name, "is blank")
    require(~old.str.casefold().duplicated(), old, table.name, "is listed twice")
    return edits.substitution(
        dict(zip(old, new, strict=True)), dict(zip(old, _directions(table), strict=True))
    )


def _load_function(path: Path, name: str) -> Function:
    if not path.is_file():
        raise InputError(f'Cannot find the file "{path}". Write python:FILE.py:FUNCTION.')
    try:
        function = runpy.run_path(str(path)).get(name)
    except Exception as error:
        raise InputError(f"{path} failed while loading: {error!r}.") from error
    if not callable(function):
        raise InputError(f'{path} defines no function "{name}".')
    return function


def _call(function: Function, name: str, table: Table, texts: pd.Series) -> list[Edit]:
    made = []
    for row, text in texts.items():
        try:
            edited = function(text) if text else text
        except Exception as error:
            raise InputError(f"{table.name}, row {row}: the edit {name} raised {error!r}.") from error
        if not isinstance(edited, str | Edit):
            raise InputError(
                f"{table.name}, row {row}: the edit {name} returned {type(edited).__name__}. It must return "
                "the edited text, or an Edit."
            )
        given = edited if isinstance(edited, Edit) else make_edit(text, edited)
        made.append(
            make_edit(text, given.text, given.flags | check_text(text, given.text), direction=given.direction)
        )
    return made
