"""Keep a text from being run as a formula when its CSV file is opened in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

FORMULA = re.compile(r"(?![+-]\d+(?:\.\d+)?\Z)'*\s*[=+@\t\r-]")


def as_inert(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before each cell that a spreadsheet would evaluate."""
    inert = table.copy()
    for name in table.columns[table.dtypes.map(lambda kind: not pd.api.types.is_numeric_dtype(kind))]:
        inert[name] = table[name].map(lambda cell: f"'{cell}" if _is_formula(cell) else cell)
    return inert


def read_as_written(path: Path) -> pd.DataFrame:
    """A CSV file of ours, with every cell as the text that `as_inert` was given."""
    return pd.read_csv(path, dtype=object, na_filter=False, lineterminator="\n").map(_as_written)


def _as_written(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and bool(FORMULA.match(cell))
