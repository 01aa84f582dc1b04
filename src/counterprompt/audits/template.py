"""A prompt with places for a row's cells. Braces in the cells, and any that name nothing, stay text."""

import re
from collections.abc import Callable, Mapping
from operator import add

from counterprompt.errors import InputError
from counterprompt.io.headers import fold

# Python's {options[A]}, {row.ward} and {age:3} count as places, so that they are refused and never sent.
NAME = r"[^\W\d][\w -]*(?:\[[^]{}]*\]|\.\w+)*(?:![rsa]|:[<>^.,\d][\w.%]*)?"
PLACE = re.compile(rf"\{{\{{({NAME})\}}\}}|\{{({NAME})\}}")


def places(template: str) -> list[str]:
    return list(dict.fromkeys(fold(found[2]) for found in PLACE.finditer(template) if found[2]))


def check_places(template: str, available: list[str], what: str, kind: str = "column") -> None:
    for place in (found[2] for found in PLACE.finditer(template) if found[2]):
        if fold(place) not in map(fold, available):
            listed = ", ".join(f"{{{name}}}" for name in available[:20])
            raise InputError(
                f"{what} has {{{place}}}, which names no {kind}. Choose from {listed}, or write "
                f"{{{{{place}}}}} to keep the braces."
            )


def fill(template: str, cells: Mapping[str, str], join: Callable[[str, str], str] = add) -> str:
    """`cells` are keyed by folded name. `join` puts a cell after the text that comes before it."""
    filled, *parts = PLACE.split(template)
    for kept, name, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        filled = (join(filled, cells[fold(name)]) if name else f"{filled}{{{kept}}}") + after
    return filled
