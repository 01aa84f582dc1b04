"""Results as HTML: a whole page for a file, or its heart for a notebook. Every value is escaped."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from counterprompt.comparison.summary import label
from counterprompt.edits.differences import as_html


def render(page: str, **values: Any) -> str:
    return _environment().get_template(f"{page}.html").render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": _number,
        "as_json": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    }
    environment.globals |= {
        "changes": lambda original, edited: Markup(as_html(original, edited, shorten=True)),
        "on_one_scale": _on_one_scale,
        "label": label,
    }
    return environment


def _number(value: Any, percent: bool = False) -> Any:
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "none"
    return format(value, ".1%" if percent else ".3g").replace("-", "−")


def _on_one_scale(estimates: Mapping[str, Sequence[float]]) -> dict[str, list[float]]:
    """Each value and its bounds as a percentage of a track that begins at 0."""
    top = max((number for estimate in estimates.values() for number in estimate if number > 0), default=1)
    return {
        name: [
            round(100 * max(0, number if math.isfinite(number) else estimate[0]) / top, 1)
            for number in estimate
        ]
        for name, estimate in estimates.items()
    }
