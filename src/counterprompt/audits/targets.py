"""Apply an edit to a user's table: one from the registry, or their own column, word list or function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd

from counterprompt.audits.items import Item
from counterprompt.audits.options import AuditOptions, Function
from counterprompt.edits import Edit, check_text, find_edit, make_edit, substitution
from counterprompt.errors import InputError
from counterprompt.io.cells import as_numbers, as_text, require
from counterprompt.io.files import load_function
from counterprompt.io.table import ReadOptions, Table, read_table


@dataclass(frozen=True)
class Target:
    name: str
    method: str  # completes "we ..." in a methods paragraph
    edits: list[Edit]
    toward: str = "in direction +1"
    warnings: tuple[str, ...] = ()
    by_rule: bool = True  # ours, and not the user's column, word list or function
    files: tuple[Path, ...] = ()
    baseline: str = "neutral"  # as the user named it; a factor's levels have their neutral words
    neutral: Mapping[str, list[Edit]] = field(default_factory=dict)  # a factor's baselines, by their words
    columns: Sequence[list[str]] = ()  # the user's own paraphrases
    writer: Mapping[str, str] | None = None  # the identity of a model that wrote the paraphrases


def make_target(
    spec: str | Function, table: Table, items: Mapping[int, Item], options: AuditOptions
) -> Target:
    texts = pd.Series({row: item.original for row, item in items.items()}, dtype=object)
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
        path = Path(argument.rpartition(":")[0]).expanduser()
        return replace(make_target(load_function(argument), table, items, options), files=(path,))
    if kind == "words" and argument:
        path, edit = Path(argument).expanduser(), _word_list(argument, options["encoding"])
        made = [_applied(edit, item) for item in items.values()]
        method = f"replaced the words listed in {path.name}"
        return Target(f"words:{path.name}", method, made, by_rule=False, files=(path,))
    name, rule = find_edit(str(spec))
    made = [_applied(partial(rule.apply, seed=options["seed"]), item) for item in items.values()]
    return Target(name, rule.method, made, rule.toward, rule.warnings)


def _applied(edit: Callable[[str], Edit], item: Item) -> Edit:
    """Flagged if the edit would go on into the prompt's other columns, as to an option's "his treatment"."""
    made, rest = edit(item.original), "".join(f"\n\n{cell}" for cell in item.cells.values())
    if rest and made.changed and not edit(item.original + rest).text.endswith(rest):
        return replace(made, flags=made.flags | {"repeated_in_prompt"})
    return made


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


def _word_list(path: str, encoding: str) -> Callable[[str], Edit]:
    table = read_table(path, ["from", "to"], ReadOptions(encoding=encoding))
    if table.find("from") is None or table.find("to") is None:
        raise InputError(f'{table.name} needs a header that names the columns "from" and "to".')
    old, new = (as_text(table.column(name)).rename(name) for name in ("from", "to"))
    require(old != "", old, table.name, "is blank")
    require(~old.str.casefold().duplicated(), old, table.name, "is listed twice")
    return substitution(dict(zip(old, new, strict=True)), dict(zip(old, _directions(table), strict=True)))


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
