"""CSV and its kin. The csv module leaves "None", "N/A" and "007" as they are, and shows a ragged row."""

import csv
import io
import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import Any

from counterprompt.errors import InputError
from counterprompt.io.headers import TITLE_ROWS, Rows, find_header, ragged_row

SEPARATORS = ",;\t|"
LONGEST_CELL = 10_000_000
FIRST_LINES = 10 * TITLE_ROWS  # a cell may span several
_reader = partial(csv.reader, skipinitialspace=True)


def split_rows(text: str, expected: Collection[str], name: str) -> Rows:
    """With the separator that gives the best header; in a tie, as with one column, the first that fits."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    hint = re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE)  # a line that Excel reads
    merit = {separator: _merit(text, separator, expected) for separator in (hint[1] if hint else SEPARATORS)}
    best = [separator for separator in merit if merit[separator] == max(merit.values())]
    for separator in best:
        with suppress(InputError):
            rows = _rows(text, separator, name)
            if not rows or not ragged_row(rows, find_header(rows, expected)[0]):
                return rows
    return _rows(text, best[0], name)  # none fits, so the first one's fault is reported


def _merit(text: str, separator: str, expected: Collection[str]) -> tuple[int, int]:
    lines = filter(str.strip, text[:LONGEST_CELL].split("\n", FIRST_LINES)[:FIRST_LINES])
    rows = dict(enumerate(next(_reader([line], delimiter=separator)) for line in lines))
    if not rows:
        return 0, 0
    number, hits = find_header(rows, expected)
    return hits, len(rows[number])


def _rows(text: str, separator: str, name: str) -> Rows:
    with suppress(InputError):
        return _read(text, separator, name)
    if separator == "\t":  # such files often quote nothing, so a text may begin with a quotation
        return _read(text, separator, name, csv.QUOTE_NONE)
    # Spaces after a closing quotation mark come from typing, and mean nothing.
    edge = re.escape(separator)
    padded = re.compile(rf'(?<![^{edge}\n])( *"[^"]*(?:""[^"]*)*") +(?={edge}|$)', re.MULTILINE)
    return _read(padded.sub(r"\1", text), separator, name)


def _read(text: str, separator: str, name: str, quoting: Any = csv.QUOTE_MINIMAL) -> Rows:
    rows = []
    try:
        # Strict, or an unclosed quotation mark would swallow the rows after it.
        for row in _reader(io.StringIO(text), delimiter=separator, quoting=quoting, strict=True):
            rows.append(row)
    except csv.Error as error:
        advice = "Look for an unclosed or stray quotation mark."
        raise InputError(f"{name}, row {len(rows) + 1}: {error}. {advice}") from None
    return {number: row for number, row in enumerate(rows, 1) if any(map(str.strip, row))}
