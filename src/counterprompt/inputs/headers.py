"""Find the header among a sheet's rows, and make a table of what follows it."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import islice

import pandas as pd

from counterprompt.errors import InputError
from counterprompt.inputs.cells import tidy

Rows = Mapping[int, Sequence[object]]  # by the number that a person sees; blank rows are left out
TITLE_ROWS = 50


def fold(header: object) -> str:
    """What two spellings of a column's name have in common."""
    return re.sub(r"[ _-]+", "_", tidy(str(header)).casefold())


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def find_header(rows: Rows, expected: Collection[str]) -> tuple[int, int]:
    """The header's number, and how many expected names it has. With none, it is the first full row."""
    first, wanted = dict(islice(rows.items(), TITLE_ROWS)), set(map(fold, expected))
    hits = {number: len(wanted & {fold(cell) for cell in row}) for number, row in first.items()}
    filled = {number: sum(not is_blank(cell) for cell in row) for number, row in first.items()}
    if not any(hits.values()):
        return next((number for number in first if filled[number] > 1), next(iter(first))), 0
    # A title may be the very word that heads a column, with the real header right below it.
    number = max(first, key=lambda number: (hits[number], filled[number] > 1))
    return number, hits[number]


def ragged_row(rows: Rows, header: int) -> int | None:
    """The first row whose cells cannot be matched with the header's."""
    width = max(place for place, cell in enumerate(rows[header], 1) if not is_blank(cell))
    for number, row in rows.items():
        if number > header and (len(row) < width or not all(map(is_blank, row[len(rows[header]) :]))):
            return number
    return None


def to_table(rows: Rows, expected: Collection[str], name: str) -> pd.DataFrame:
    if not rows:
        raise InputError(f"{name} is empty.")
    at, hits = find_header(rows, expected)
    header = list(rows[at])
    if not hits:  # the caller will say which column is missing, which matters more than any ragged row
        return pd.DataFrame([[None] * len(header)], columns=header)
    if ragged := ragged_row(rows, at):
        raise InputError(
            f"{name}, row {ragged}: {len(rows[ragged])} cells, but the header has {len(header)}. Remove any "
            "note below the table, and put a text that holds the separator in quotation marks."
        )
    # Files that were joined end to end repeat their header.
    body = {
        n: row[: len(header)] for n, row in rows.items() if n > at and (len(header) < 2 or row != rows[at])
    }
    padded = [[*row, *[None] * (len(header) - len(row))] for row in body.values()]
    return pd.DataFrame(padded, index=list(body), columns=header, dtype=object)
