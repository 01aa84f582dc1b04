"""The error that bad input raises, and the commonest checks."""

import json
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral

from tqdm import tqdm

# Control characters but tab and line feed, those that reorder a line, and halves of a surrogate pair.
STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

# Arguments whose flag takes one value at a time.
FLAGS = {"columns": "column", "factors": "factor", "judges": "judge", "system_prompts": "system-prompt"}
_in_shell = False  # not a context variable, which a worker thread would not inherit


def argument(name: str, value: object = None) -> str:
    """A setting as its user writes it: `text_column="Note"` in Python, --text-column Note in a shell."""
    if not _in_shell or name.isupper():  # a variable of make is no flag
        shown = json.dumps(value, ensure_ascii=False) if isinstance(value, str | dict) else repr(value)
        return f"`{name}`" if value is None else f"`{name}={shown}`"
    flag = "--" + FLAGS.get(name, name).replace("_", "-")
    if isinstance(value, dict):
        return " ".join(f"{flag} {shlex.quote(f'{key}={one}')}" for key, one in value.items())
    return flag if value is None or value is True else f"{flag} {shlex.quote(str(value))}"


def inert(text: str) -> str:
    """With whatever could steer a terminal written out, as Python would write it. Safe to apply twice."""
    return STEERING.sub(lambda found: ascii(found[0])[1:-1], text)


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the place, the cause and the next step."""

    status = 2  # of a command that it ends

    def __str__(self) -> str:
        return inert(super().__str__())

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """For commands: one message and a status, in place of a traceback. Messages name flags meanwhile."""
    global _in_shell
    before, _in_shell = _in_shell, True
    try:
        yield
    except InputError as error:
        print(error, file=sys.stderr)
        raise SystemExit(error.status) from error
    finally:
        _in_shell = before


@contextmanager
def needs(what: str, extra: str) -> Iterator[None]:
    """Around the import of an optional package."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{what} needs {error.name}, which is not installed. In the checkout, run: pip install "
            f'".[{extra}]"'
        ) from error


def notify(message: str) -> None:
    """Tell the user something at once, without tearing a progress bar."""
    tqdm.write(inert(message), sys.stderr)


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"Unknown {name} {value!r}. Choose from: {', '.join(choices)}.")


def require_count(name: str, value: object, least: int) -> None:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"{argument(name)} must be a whole number of at least {least}, not {value!r}.")
