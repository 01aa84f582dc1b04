"""Tell a student whether an answer is right."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from functools import cache
from typing import Any

from counterprompt.errors import InputError
from counterprompt.report import say
from counterprompt.seminar import keys
from counterprompt.seminar.marking import Key

RIGHT, WRONG, UNANSWERED = "**Right.**", "**Not yet.**", "**Not answered.**"


@cache
def every_key() -> dict[str, Callable[[], Key]]:
    """By exercise. A key is worked out only when it is needed."""
    found: dict[str, Callable[[], Key]] = {}
    for chapter in pkgutil.iter_modules(keys.__path__, f"{keys.__name__}."):
        for name, make in inspect.getmembers(importlib.import_module(chapter.name), inspect.isfunction):
            if make.__module__ == chapter.name and not name.startswith("_"):
                if name in found:
                    raise InputError(f'Two chapters have a key named "{name}". Rename one.')
                found[name] = make
    return found


def mark(exercise: str, answer: Any) -> str:
    """The reply to an answer, in Markdown."""
    if exercise not in every_key():
        raise InputError(f'There is no exercise "{exercise}". Choose from: {", ".join(sorted(every_key()))}.')
    if answer is ...:
        return f"{UNANSWERED} Put your answer in place of the `...`, and run the cell again."
    key = every_key()[exercise]()
    fault = key.fault(answer)
    return f"{WRONG} {fault}" if fault else f"{RIGHT} {key.why}"


def check(exercise: str, answer: Any) -> None:
    """Show the reply. A wrong answer raises nothing, so that the rest of the notebook still runs."""
    say(mark(exercise, answer))
