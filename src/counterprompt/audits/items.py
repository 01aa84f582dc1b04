"""An audit's items: each row of the user's table, with its own options and its right answer."""

import ast
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any

import pandas as pd

from counterprompt.audits.options import AuditOptions
from counterprompt.audits.template import check_places, places
from counterprompt.edits import Edit
from counterprompt.errors import InputError, argument, require_count
from counterprompt.io.cells import as_text, require
from counterprompt.io.headers import fold
from counterprompt.io.table import Table
from counterprompt.pipeline.design import shuffled

NEUTRAL = "neutral_"  # begins the name of each arm that is a neutral substitution


@dataclass(frozen=True)
class Item:
    """One text and, once it is edited, its arms under one edit."""

    item: str
    original: str
    cluster: str | None = None
    cells: Mapping[str, str] = field(default_factory=dict)  # the other columns that the prompt shows
    options: tuple[str, ...] = ()  # their labels
    key: str | None = None
    toward: str | None = None  # the option that the edit points to
    source: str = ""  # the word for who points there, which the model's reasoning may mention
    arms: dict[str, Edit] = field(default_factory=dict)  # a target that is of no use has no baselines
    statuses: dict[str, str] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)  # of the arms whose text is not known

    @property
    def compared(self) -> dict[str, Edit]:
        """The target and its baselines."""
        return {arm: edit for arm, edit in self.arms.items() if not arm.startswith(NEUTRAL)}

    @property
    def fault(self) -> str:
        """Why the item leaves every arm; empty if it stays."""
        return next((f"{arm} {status}" for arm, status in self.statuses.items() if status != "ok"), "")


def options_column(options: AuditOptions) -> str:
    """Its name, if each item has options of its own."""
    given = options["options"]
    return given.removeprefix("column:") if isinstance(given, str) and given.startswith("column:") else ""


def read_items(table: Table, prompt: str, shared: tuple[str, ...], options: AuditOptions) -> dict[int, Item]:
    """By row number. `shared` are the options of every item, unless a column has them."""
    texts, ids = table.texts(options["text_column"], "text_column"), table.ids(options["id_column"])
    if options["limit"] is not None:
        require_count("limit", options["limit"], 2)
        ids = ids[ids.isin(shuffled(ids, options["seed"])[: options["limit"]])]
    named = options["cluster_column"]
    if (clusters := table.column(named) if named else table.find("cluster")) is not None:
        clusters = as_text(clusters).rename(clusters.name)
        require(clusters != "", clusters, table.name, "is blank")
    choices = _choices(table, column) if (column := options_column(options)) else None
    cells = _cells(table, prompt, options, choices)
    if clusters is None:
        # Copies of a text share their edit and their paraphrase. A factor's template has no paraphrase.
        clusters = _copies(ids, texts, *(cells.values() if options["factors"] else ()))
    if choices is None:
        choices = texts.map(lambda _: dict.fromkeys(shared, ""))
    keys = _keys(table, options["key"], choices, own=bool(column)) if options["key"] else None
    return {
        row: Item(
            item,
            texts[row],
            None if clusters is None else clusters[row],
            {name: values[row] for name, values in cells.items()},
            tuple(choices[row]),
            None if keys is None else keys[row],
        )
        for row, item in ids.items()
    }


def _copies(ids: pd.Series, texts: pd.Series, *cells: pd.Series) -> pd.Series | None:
    """The id of each row's first copy, as its cluster. None if there are no copies."""
    first = ids.groupby([texts, *cells]).transform("first").where(texts != "", ids)
    return None if first.is_unique else first


def _cells(table: Table, prompt: str, options: AuditOptions, choices: pd.Series | None) -> dict[str, Any]:
    """The columns that the prompt shows beside the text."""
    shown, text = set(places(prompt)), {"text", fold(options["text_column"])}
    listing = set() if choices is None else {"options", fold(options_column(options))}
    if not shown & text:
        raise InputError("The prompt has no {text}, so every item would be asked the same thing.")
    check_places(prompt, list(dict.fromkeys(["text", *sorted(listing), *table.rows])), "The prompt")
    cells = {name: table.texts(name) for name in sorted(shown - text - listing)}
    if choices is None:
        return cells
    if not shown & listing:
        raise InputError("The prompt has no {options}, so the model would not see what it chooses from.")
    lines = choices.map(lambda own: "\n".join(f"{label}. {text}" for label, text in own.items()))
    return cells | dict.fromkeys(shown & listing, lines)


def _choices(table: Table, name: str) -> pd.Series:
    """Each row's {label: text}."""
    column = table.column(name)
    choices = column.map(_labelled)
    complaint = "is no list of two or more options, and no {label: text}"
    require(choices.map(len) > 1, column, table.name, complaint)
    return choices


def _labelled(cell: Any) -> dict[str, str]:
    if isinstance(cell, str):  # a file holds JSON or, if pandas wrote it, Python
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                cell = parse(cell)
                break
    pairs: Iterable[tuple[Any, Any]] = ()
    if isinstance(cell, Mapping):
        parallel = cell.keys() == {"label", "text"} and pd.api.types.is_list_like(cell["text"])  # as in ARC
        pairs = zip(cell["label"], cell["text"], strict=False) if parallel else cell.items()
    elif pd.api.types.is_list_like(cell, allow_sets=False) and len(cell) <= len(ascii_uppercase):
        pairs = zip(ascii_uppercase, cell, strict=False)
    # Arrow gives every row the labels of the widest, with None for those that it lacks.
    return {str(label).strip(): str(text).strip() for label, text in pairs if text is not None}


def _keys(table: Table, name: str, choices: pd.Series, *, own: bool) -> pd.Series:
    """Each row's right label. One reading must fit the whole column, since a 2 may be a text or a place."""
    keys = as_text(table.column(name, "key")).rename(name)
    require(keys != "", keys, table.name, "is blank; give each item its right answer")
    if not choices.map(len).any():  # a function brings its own labels
        return keys

    def read(names_of: Any) -> pd.Series:
        def label(key: str, options: dict[str, str]) -> str | None:
            names = [" ".join(str(one).casefold().split()) for one in names_of(options)]
            return list(options)[names.index(key)] if names.count(key) == 1 else None

        return pd.Series(map(label, keys.str.casefold(), choices), keys.index, dtype=object)

    readings = [read(list)]
    if own and readings[0].isna().any():
        places_from = [lambda options, n=n: range(n, n + len(options)) for n in (0, 1)]
        readings += map(read, [dict.values, *places_from])
    best = max(readings, key=pd.Series.count)
    require(best.notna(), keys, table.name, "names no single option of its item")
    if any(other.notna().all() and not other.equals(best) for other in readings):
        raise InputError(
            f"{table.name}: the column {name} could hold the options' texts, or their places counted from 0 "
            f"or from 1. Give {argument('key')} a column of labels, such as A."
        )
    return best
