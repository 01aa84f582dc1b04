"""Open a user's table, however it was saved, without guessing at its values."""

from counterprompt.inputs.cells import as_numbers, as_text, require
from counterprompt.inputs.headers import fold
from counterprompt.inputs.table import Source, Table, Where, read_table, read_text

__all__ = ["Source", "Table", "Where", "as_numbers", "as_text", "fold", "read_table", "read_text", "require"]
