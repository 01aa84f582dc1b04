"""Tell a student whether an answer is right."""

import tomllib
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from inspect import getmembers, isfunction
from typing import Any

from counterprompt.errors import InputError
from counterprompt.report import say
from counterprompt.seminar import keys
from counterprompt.seminar.marking import Key, choice

RIGHT, WRONG, UNANSWERED = "**Right.**", "**Not yet.**", "**Not answered.**"
KEYS: dict[str, Callable[[], Key]] = {
    name: make for name, make in getmembers(keys, isfunction) if make.__module__ == keys.__name__
}
CHOICES = tomllib.loads(files(__package__).joinpath("choices.toml").read_text(encoding="utf-8"))
KEYS |= {name: partial(choice, **key) for name, key in CHOICES.items()}


def mark(exercise: str, answer: Any) -> str:
    """The reply to an answer, in Markdown."""
    if exercise not in KEYS:
        raise InputError(f'There is no exercise "{exercise}". Choose from: {", ".join(sorted(KEYS))}.')
    if answer is ...:
        return f"{UNANSWERED} Put your answer in place of the `...`, and run the cell again."
    key = KEYS[exercise]()
    fault = key.fault(answer)
    return f"{WRONG} {fault}" if fault else f"{RIGHT} {key.why}"


def check(exercise: str, answer: Any) -> None:
    """Show the reply. A wrong answer raises nothing, so that the rest of the notebook still runs."""
    say(mark(exercise, answer))
