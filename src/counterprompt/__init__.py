"""Audit a language model with an edit to its prompt, against a paraphrase of the same size."""

from counterprompt.audits.result import Audit
from counterprompt.audits.running import audit
from counterprompt.comparison import Comparison, compare
from counterprompt.edits import Edit, paraphrase, swap_gender
from counterprompt.errors import InputError
from counterprompt.planning import power

__all__ = [
    "Audit",
    "Comparison",
    "Edit",
    "InputError",
    "audit",
    "compare",
    "paraphrase",
    "power",
    "swap_gender",
]
