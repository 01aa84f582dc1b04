"""The error that bad input raises."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the place, the cause and the next step."""


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """For commands: one message and status 2, in place of a traceback."""
    try:
        yield
    except InputError as error:
        print(error, file=sys.stderr)
        raise SystemExit(2) from error
