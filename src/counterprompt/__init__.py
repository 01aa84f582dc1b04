"""Audit a language model with an edit to its prompt, against a paraphrase of the same size."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from counterprompt.errors import InputError

if TYPE_CHECKING:
    from counterprompt.audits.audit import audit
    from counterprompt.audits.framing.audit import framing
    from counterprompt.audits.framing.result import FramingAudit
    from counterprompt.audits.result import Audit
    from counterprompt.comparison.compare import Comparison, compare
    from counterprompt.comparison.family import Comparisons
    from counterprompt.comparison.planning import power
    from counterprompt.edits import Edit, paraphrase, swap_gender

__all__ = [
    "Audit",
    "Comparison",
    "Comparisons",
    "Edit",
    "FramingAudit",
    "InputError",
    "audit",
    "compare",
    "framing",
    "paraphrase",
    "power",
    "swap_gender",
]

# Each name loads on first use, since pandas and SciPy take two seconds.
_HOMES = {
    "audits.audit": ["audit"],
    "audits.framing.audit": ["framing"],
    "audits.framing.result": ["FramingAudit"],
    "audits.result": ["Audit"],
    "comparison.compare": ["Comparison", "compare"],
    "comparison.family": ["Comparisons"],
    "comparison.planning": ["power"],
    "edits": ["Edit", "paraphrase", "swap_gender"],
}


def __getattr__(name: str) -> Any:
    if name == "stats":
        return import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
