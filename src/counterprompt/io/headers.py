"""Find the header among a sheet's rows, and make a table of what follows it."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import islice, takewhile

import pandas as pd

from counterprompt.errors import InputError, notify
from counterprompt.io.cells import tidy

Rows = Mapping[int, Sequence[object]]  # by the number that a person sees; blank rows are left out
TITLE_ROWS = 50


def fold(header: object) -> str:
    """What two spellings of a column's name have in common."""
    return re.sub(r"[ _-]+", "_", tidy(str(header)).casefold())


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def find_header(rows: Rows, expected: Collection[str]) -> tuple[int, int]:
    """The first row with an expected name, and how many it has. With none, it is the first full row."""
    first, wanted = dict(islice(rows.items(), TITLE_ROWS)), set(map(fold, expected))
    hits = {number: len(wanted & {fold(cell) for cell in row}) for number, row in first.items()}
    named = [number for number in first if hits[number]]
    if not named:
        return next((number for number in first if _filled(first[number]) > 1), next(iter(first))), 0
    at, below = named[0], named[:2][-1]
    # A title may hold the very word that heads a column, with a wider header below it or after a gap.
    wider = _filled(rows[below]) > _filled(rows[at]) and hits[below] >= hits[at]
    if wider and not is_blank(rows[at][0]) and (below - 1 == at or below - 1 not in rows):
        at = below
    return at, hits[at]


def _filled(row: Sequence[object]) -> int:
    return sum(not is_blank(cell) for cell in row)


def _require_title(rows: Rows, header: int, hits: int, name: str) -> None:
    """Rows as full as the header may be data, unless a blank row sets them off or they are comments."""
    width, above = _filled(rows[header]), list(takewhile(rows.__contains__, range(header - 1, 0, -1)))
    lone_title = len(above) == 1 and hits == width <= 2  # it may hold a comma
    full = [n for n in above if _filled(rows[n]) >= width and not str(rows[n][0]).startswith("#")]
    if full and not lone_title:
        raise InputError(
            f"{name}, row {header}: this looks like the header, but the rows above it look like a table too, "
            f"starting with: {', '.join(str(cell)[:40] for cell in rows[full[-1]][:20])}. Put the header "
            "in the first row, with the names that are asked for."
        )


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
    _require_title(rows, at, hits, name)
    if ragged := ragged_row(rows, at):
        raise InputError(
            f"{name}, row {ragged}: {len(rows[ragged])} cells, but the header has {len(header)}. Remove any "
            "note below the table, and put a text that holds the separator in quotation marks."
        )
    # Files that were joined end to end repeat their header.
    body = {
        n: row[: len(header)] for n, row in rows.items() if n > at and (len(header) < 2 or row != rows[at])
    }
    if skipped := [str(number) for number in rows if number != at and number not in body]:
        notify(f"{name}: skipped row {', '.join(skipped)}, as a title or a repeat of the header (row {at}).")
    padded = [[*row, *[None] * (len(header) - len(row))] for row in body.values()]
    return pd.DataFrame(padded, index=list(body), columns=header, dtype=object)
