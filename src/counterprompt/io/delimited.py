"""CSV and its kin. The csv module leaves "None", "N/A" and "007" as they are, and shows a ragged row."""

import csv
import io
import re
from collections.abc import Collection

from counterprompt.errors import InputError
from counterprompt.io.headers import TITLE_ROWS, Rows, find_header, ragged_row

SEPARATORS = ",;\t|"
LONGEST_CELL = 10_000_000


def split_rows(text: str, expected: Collection[str], name: str) -> Rows:
    """With the separator that gives the best header; in a tie, as with one column, the first that fits."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    hint = re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE)  # a line that Excel reads
    merit = {separator: _merit(text, separator, expected) for separator in (hint[1] if hint else SEPARATORS)}
    best = [separator for separator in merit if merit[separator] == max(merit.values())]
    faults: list[InputError | Rows] = []
    for separator in best:
        try:
            rows = _rows(text, separator, name)
        except InputError as error:
            faults.append(error)
            continue
        if not rows or not ragged_row(rows, find_header(rows, expected)[0]):
            return rows
        faults.append(rows)
    if isinstance(faults[0], InputError):
        raise faults[0]
    return faults[0]


def _merit(text: str, separator: str, expected: Collection[str]) -> tuple[int, int]:
    lines = [
        line for line in text[:LONGEST_CELL].split("\n", 10 * TITLE_ROWS)[: 10 * TITLE_ROWS] if line.strip()
    ]
    rows = {
        n: next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        for n, line in enumerate(lines)
    }
    if not rows:
        return 0, 0
    number, hits = find_header(rows, expected)
    return hits, len(rows[number])


def _rows(text: str, separator: str, name: str) -> Rows:
    start = 0

    def read(**dialect: int) -> Rows:
        nonlocal start
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, **dialect)  # type: ignore[arg-type]
        rows = {}
        for start, row in enumerate(reader, 1):
            if any(cell.strip() for cell in row):
                rows[start] = row
        return rows

    # Spaces after a closing quotation mark come from typing, and mean nothing.
    padded = re.compile(
        rf'(?<![^{re.escape(separator)}\n])( *"[^"]*(?:""[^"]*)*") +(?={re.escape(separator)}|$)', re.M
    )
    try:
        return read(strict=True)  # or an unclosed quotation mark would swallow the rows after it
    except csv.Error as error:
        fault = InputError(f"{name}, row {start + 1}: {error}. Look for an unclosed or stray quotation mark.")
    if separator == "\t":  # such files often quote nothing, so a text may begin with a quotation
        return read(quoting=csv.QUOTE_NONE)
    text = padded.sub(r"\1", text)
    try:
        return read(strict=True)
    except csv.Error:
        raise fault from None
