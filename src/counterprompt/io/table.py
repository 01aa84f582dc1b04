"""Tell a file's format by its contents, and find a column by the name that a person would call it."""

import difflib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from counterprompt.errors import InputError, argument
from counterprompt.io.cells import as_text, require, tidy
from counterprompt.io.decoding import decode, read_bytes, unpacked
from counterprompt.io.delimited import split_rows
from counterprompt.io.formats import hub_table, json_table, parquet_table, records_table, workbook_rows
from counterprompt.io.headers import fold, is_blank, to_table

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str] | Iterable[Mapping[str, Any]]
LONGEST_TEXT = 200_000  # characters: about 50,000 tokens
FOREIGN = {b"\xd0\xcf\x11\xe0": "an old or a locked Excel file", b"%PDF": "a PDF"}


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say about itself. `part` is a workbook's sheet, or a data set's split."""

    part: str = ""
    encoding: str = ""


@dataclass(frozen=True)
class Table:
    rows: pd.DataFrame  # indexed by the row numbers that an error should cite
    name: str

    def find(self, *names: str) -> pd.Series | None:
        """The column with the first of these names that the table has."""
        headers = {fold(header): header for header in self.rows}
        return next((self.rows[headers[fold(name)]] for name in names if fold(name) in headers), None)

    def column(self, name: str, setting: str = "") -> pd.Series:
        if (found := self.find(name)) is not None:
            return found
        headers = list(self.rows)
        longest = max(headers, key=lambda header: self.rows[header].astype(str).str.len().sum())
        guess = (difflib.get_close_matches(name, headers, 1) or [longest])[0]
        value = guess if self.rows.notna().any(axis=None) else None
        advice = f" Pass {argument(setting, value)}." if setting else ""
        listed = ", ".join(header[:40] for header in headers[:20])
        raise InputError(f'{self.name} has no column "{name}". Its columns are: {listed}.{advice}')

    def texts(self, name: str, setting: str = "") -> pd.Series:
        """A column of prose, as written but for outer white space."""
        column = self.column(name, setting)
        texts = column.map(lambda cell: "" if pd.isna(cell) else str(cell).strip()).astype(object)
        too_long = f"is longer than the limit of {LONGEST_TEXT:,} characters"
        require(texts.map(len) <= LONGEST_TEXT, column, self.name, too_long)
        return texts

    def ids(self, name: str = "") -> pd.Series:
        """From the named column, or from one called item or id; without any, the items are numbered."""
        column = self.column(name) if name else self.find("item", "id")
        if column is None:
            return pd.Series(map(str, range(1, len(self.rows) + 1)), self.rows.index, dtype=object)
        ids = as_text(column).rename(column.name)
        require(ids != "", ids, self.name, "is blank; give each item an id")
        require(~ids.duplicated(), ids, self.name, "appears twice; give each item its own id")
        return ids


def read_table(source: Source, expected: Collection[str], options: ReadOptions | None = None) -> Table:
    """`expected` are names that the header should hold, by which it is told from a title above it.

    The first of them names the one column of a plain list.
    """
    parse = partial(_parse, expected=expected, options=options or ReadOptions())
    if isinstance(source, str) and source.startswith("hf:"):
        name = source
        rows = hub_table(source, options.part if options else "", lambda raw, file: parse(raw, file)[0])
    elif isinstance(source, str | os.PathLike):
        rows, name = parse(read_bytes(Path(source)), str(source))
    else:
        name = "The table"
        rows = _in_memory(source, next(iter(expected)), name)
    rows = rows.loc[:, [not is_blank(header) for header in rows.columns]]
    rows.columns = [tidy(str(header)) for header in rows.columns]
    if repeated := next(_repeated(list(rows.columns), expected), None):
        raise InputError(f'{name} has more than one column "{repeated}". Rename or remove one.')
    if rows.empty:
        raise InputError(f"{name} has no rows.")
    return Table(rows, name)


def _in_memory(source: Any, column: str, name: str) -> pd.DataFrame:
    """From a DataFrame, a Series, a dict of columns, or a list of dicts or of values."""
    if isinstance(source, Mapping) and hasattr(source, "num_rows"):  # what load_dataset gives without a split
        raise InputError(f"This data set has the splits {', '.join(source)}. Pass one of them.")
    if isinstance(source, Mapping):
        try:
            source = pd.DataFrame(dict(source))
        except ValueError as error:
            raise InputError(
                f"A dict must hold a list for each column, all of one length ({error})."
            ) from None
    elif isinstance(source, pd.Series):
        source = source.to_frame(column)
    elif not isinstance(source, pd.DataFrame) and pd.api.types.is_list_like(source):
        source = pd.Series(list(source), dtype=object).to_frame(column)
    if not isinstance(source, pd.DataFrame):
        raise InputError(
            f"A table must be a DataFrame, a list of dicts or a file's path, not {type(source).__name__}."
        )
    # As text, a record would show the model all its fields, the answer key among them.
    if source.shape[1] == 1 and not all(map(pd.api.types.is_scalar, source.iloc[:, 0])):
        source = records_table(dict(enumerate(source.iloc[:, 0], 1)), name).set_axis(source.index)
    taken = set(map(fold, source.columns))
    if levels := [level for level in source.index.names if level is not None and fold(level) not in taken]:
        source = source.reset_index(levels)
    return source.set_axis(range(1, len(source) + 1))


def _repeated(headers: list[str], expected: Collection[str]) -> Iterator[str]:
    """Options keep their case, so p_a and p_A are two columns."""
    wanted, seen = set(map(fold, expected)), set()
    for header in headers:
        key = fold(header) if fold(header) in wanted else header[:2].lower() + header[2:]
        if (key := key if key.startswith("p_") else key.lower()) in seen:
            yield key
        seen.add(key)


def _parse(
    raw: bytes, name: str, expected: Collection[str], options: ReadOptions
) -> tuple[pd.DataFrame, str]:
    raw = unpacked(raw, name)
    if raw.startswith(b"PK\x03\x04"):
        rows, name = workbook_rows(raw, expected, options.part, name)
        return to_table(rows, expected, name), name
    if raw.startswith(b"PAR1"):
        return parquet_table(raw, name), name
    if kind := next((kind for magic, kind in FOREIGN.items() if raw.startswith(magic)), ""):
        raise InputError(f"{name} is {kind}. Save it as CSV, xlsx, JSON Lines or Parquet.")
    text = decode(raw, name, options.encoding)
    if re.match(r'\s*(\[\s*)?\{\s*"', text) or name.lower().endswith((".json", ".jsonl", ".ndjson")):
        return json_table(text, name), name
    return to_table(split_rows(text, expected, name), expected, name), name
