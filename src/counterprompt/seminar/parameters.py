"""A chapter's parameter is checked where it is set, so that a slip gets a message."""

from collections.abc import Collection
from numbers import Integral, Real

from counterprompt.errors import InputError


def between(name: str, value: object, least: float, most: float) -> None:
    """Whole bounds ask for a whole number."""
    whole = isinstance(least, int) and isinstance(most, int)
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most):  # type: ignore[operator]
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind} from {least:,} to {most:,}, not {value!r}.")


def among(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
