"""Read a column as text or as numbers."""

import re
import unicodedata
from decimal import Decimal

import pandas as pd

from counterprompt.errors import InputError

INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
# A comma is always a decimal mark here: probabilities, directions and edit sizes have no thousands.
NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d{1,3})?) ?(%?)")
# How R, pandas, SQL, SAS, spreadsheets and people write that there is no value.
MISSING = frozenset(
    ("na", "n/a", "n.a.", "nan", "<na>", "none", "null", "\\n", "missing", ".", "-", "--", "–", "—", "?")
) | {"#n/a", "#nv", "#null!", "#value!", "#div/0!", "#num!", "#ref!", "#name?"}


def tidy(text: str) -> str:
    """Without what the eye cannot see: outer and repeated spaces, and ways to encode one letter."""
    return " ".join(unicodedata.normalize("NFC", text).translate(INVISIBLE).split())


def as_text(column: pd.Series) -> pd.Series:
    """Tidy text, with "" for a missing value. 1 and 1.0 read the same."""

    def text(value: object) -> str:
        return str(int(value)) if isinstance(value, float) and value.is_integer() else tidy(str(value))

    codes, values = pd.factorize(column)
    return pd.Series(pd.Index([*map(text, values), ""], dtype=object).take(codes), column.index, dtype=object)


def to_decimal(text: str) -> Decimal | None:
    """None for what is no number. "0,25" and "25%" are both 0.25."""
    found = NUMBER.fullmatch(text.replace("−", "-"))
    return Decimal(found[1].replace(",", ".")) / 100 ** len(found[2]) if found else None


def to_numbers(column: pd.Series) -> pd.Series:
    """NaN for what is no number."""
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    if pd.api.types.is_numeric_dtype(column):
        return numbers
    unread = as_text(column[numbers.isna()])
    return numbers.fillna(unread.map({text: to_decimal(text) for text in unread.unique()}).astype(float))


def as_numbers(column: pd.Series, name: str) -> pd.Series:
    """Numbers, with NaN for a blank; anything else is an error."""
    numbers = to_numbers(column)
    if not pd.api.types.is_numeric_dtype(column):
        blank = as_text(column[numbers.isna()]).str.lower().isin(["", *MISSING])
        require(blank, column, name, "is not a number")
    return numbers


def require(fine: pd.Series, column: pd.Series, name: str, complaint: str) -> None:
    """Stop at the first row that is not `fine`, and cite it."""
    if not fine.all():
        row = fine.index[~fine][0]
        value = str(column[row])
        shown = value if len(value) <= 60 else value[:60] + "…"
        raise InputError(f'{name}, row {row}: "{shown}" in column {column.name} {complaint}.')
