"""Settings on a make command line, as NAME=VALUE. An unknown one is an error."""

from collections.abc import Iterable, Mapping
from typing import Any

from counterprompt.errors import InputError
from counterprompt.models import Access, Meter, Reading
from counterprompt.models.cost import read_prices
from counterprompt.studies.scoring import Setup

# How a model is reached and read, for `make record` and `make replicate` alike.
SCORING: dict[str, Any] = {
    "PRECISION": "auto",
    "BASE_URL": "",
    "CONCURRENCY": Access.concurrency,
    "TIMEOUT": Access.timeout,
    "SCHEDULER": "",
    "PRICES": "",
    "BUDGET": -1.0,
    "DRY_RUN": False,
    "LABEL": Reading.label,
    "SAMPLES": Reading.samples,
    "THINK": Reading.think,
    "REASON": Reading.reason,
    "PARAPHRASER": "",
    "PLACE": Setup.place,
}


def read_settings(settings: Iterable[str], defaults: Mapping[str, Any], unknown: str) -> dict[str, Any]:
    """Each value takes its default's type. papermill itself would only warn, and guess."""
    values: dict[str, Any] = {}
    for setting in settings:
        name, _, text = setting.partition("=")
        if name not in defaults:
            raise InputError(f"{unknown.format(name)} Choose from: {', '.join(sorted(defaults))}.")
        kind = int if defaults[name] is None else type(defaults[name])
        try:
            values[name] = {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
        except (KeyError, ValueError):
            wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
            raise InputError(f'{name} must be {wanted}, not "{text}".') from None
    return values


def read_setup(values: Mapping[str, Any]) -> Setup:
    given = SCORING | dict(values)
    meter = Meter(read_prices(given["PRICES"]), values.get("BUDGET"))
    return Setup(
        given["PRECISION"],
        Access(given["BASE_URL"], given["CONCURRENCY"], given["TIMEOUT"], given["SCHEDULER"] or None, meter),
        Reading(given["LABEL"], given["SAMPLES"], given["THINK"], given["REASON"]),
        given["PARAPHRASER"],
        given["PLACE"],
        given.get("FOUR_CELLS") or Setup.source,
    )
