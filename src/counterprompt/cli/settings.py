"""Settings on a make command line, as NAME=VALUE. An unknown one is an error."""

from collections.abc import Iterable, Mapping
from typing import Any

from counterprompt.errors import InputError


def read_settings(settings: Iterable[str], defaults: Mapping[str, Any], unknown: str) -> dict[str, Any]:
    """Each value takes its default's type. papermill itself would only warn, and guess."""
    values: dict[str, Any] = {}
    for setting in settings:
        name, _, text = setting.partition("=")
        if name not in defaults:
            raise InputError(f"{unknown.format(name)} It takes: {', '.join(sorted(defaults)) or 'none'}.")
        kind = int if defaults[name] is None else type(defaults[name])
        try:
            values[name] = {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
        except (KeyError, ValueError):
            wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
            raise InputError(f'{name} must be {wanted}, not "{text}".') from None
    return values
