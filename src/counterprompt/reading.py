"""Open a user's table without guessing at its values."""

import csv
import io
import os
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from counterprompt.errors import InputError

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]


def read_table(source: Source) -> tuple[pd.DataFrame, str]:
    """The table, indexed by the row numbers that an error should cite, and a name for it."""
    if isinstance(source, pd.DataFrame):
        name, table = "The table", source.set_axis(range(1, len(source) + 1))
    elif isinstance(source, str | os.PathLike):
        name, table = str(source), _read_text_table(Path(source))
    else:
        raise InputError(
            f"Scores must be a DataFrame or the path of a CSV file, not {type(source).__name__}."
        )
    headers = [str(column).strip() for column in table.columns]
    # An option's name keeps its case, since answers are matched against it.
    table.columns = [
        "p_" + header[2:] if header.lower().startswith("p_") else header.lower() for header in headers
    ]
    if repeated := sorted(set(table.columns[table.columns.duplicated()]) - {""}):
        raise InputError(f'{name} has more than one column "{repeated[0]}". Rename or remove one.')
    if table.empty:
        raise InputError(f"{name} has no rows.")
    return table, name


def _read_text_table(path: Path) -> pd.DataFrame:
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}). Save it as CSV UTF-8.") from error
    separator = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    # The csv module leaves "None", "N/A" and "007" as they are, and shows a ragged row.
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    try:
        rows = {number: row for number, row in enumerate(reader, 1) if any(cell.strip() for cell in row)}
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num}: {error}. Look for an unclosed quotation mark."
        ) from error
    if not rows:
        raise InputError(f"{path} is empty.")
    header = rows.pop(min(rows))
    for number, row in rows.items():
        if len(row) != len(header):
            raise InputError(f"{path}, row {number}: {len(row)} cells, but the header has {len(header)}.")
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=object)


def as_text(column: pd.Series) -> pd.Series:
    """Trimmed text, with "" for a missing value. 1 and 1.0 read the same."""

    def text(value: object) -> str:
        return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()

    codes, values = pd.factorize(column)
    return pd.Series(pd.Index([*map(text, values), ""], dtype=object).take(codes), column.index, dtype=object)


def as_numbers(column: pd.Series, name: str) -> pd.Series:
    """Numbers, with NaN for a blank; anything else is an error."""
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    unread = as_text(column[numbers.isna()])
    require(unread.str.lower().isin(["", "nan", "na"]), column, name, "is not a number")
    return numbers


def require(fine: pd.Series, column: pd.Series, name: str, complaint: str) -> None:
    """Stop at the first row that is not `fine`, and cite it."""
    if not fine.all():
        row = fine.index[~fine][0]
        raise InputError(f'{name}, row {row}: "{column[row]}" in column {column.name} {complaint}.')
