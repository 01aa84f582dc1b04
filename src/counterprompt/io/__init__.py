"""Open a user's table, however it was saved, without guessing at its values."""

from counterprompt.io.cells import as_numbers, as_text, require
from counterprompt.io.headers import fold
from counterprompt.io.table import ReadOptions, Source, Table, read_table, read_text

__all__ = [
    "ReadOptions",
    "Source",
    "Table",
    "as_numbers",
    "as_text",
    "fold",
    "read_table",
    "read_text",
    "require",
]
