"""When two answers are the same label, however each program wrote it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from decimal import Decimal

import numpy as np

from counterprompt.errors import InputError
from counterprompt.io.cells import MISSING, to_decimal
from counterprompt.stats.metrics import Array

BOOLEANS = {"false": Decimal(0), "true": Decimal(1)}
FAILURES = ("error", "failed", "timeout", "invalid", "refused", "unparsed")
# Quotation marks, emphasis and a full stop are no part of a label. Signs are: A+ is not A.
DRESSED = re.compile(r"""["'“”‘’*_` ]*(?:[(\[]?(\w+)[)\]]|(.+?))["'“”‘’*_` .,;:!。]*""")
AMBIGUOUS_NUMBER = r"[+-]?[1-9]\d{0,2},\d{3}"  # 1,000 is a thousand, or one
LONGEST_LABEL = 200  # characters; anything longer is prose, and is compared as it stands


def normal_form(label: str) -> str | Decimal:
    """The same for Yes, yes. and **YES**; and for 1, 1.0, "1,0" and True."""
    text = unicodedata.normalize("NFKC", label).casefold()
    if len(text) <= LONGEST_LABEL and (found := DRESSED.fullmatch(text)):
        bare = found[1] or found[2]
        # The grade A* is not A, and two stars are not three.
        text = bare if any(map(str.isalnum, bare)) and bare + "*" != text else text
    if re.fullmatch(AMBIGUOUS_NUMBER, text):
        return text
    number = BOOLEANS.get(text, to_decimal(text))
    return text if number is None else number


def without_missing(cells: Array, options: Collection[str] = ()) -> Array:
    """Blank out NA and its like, where they cannot be meant: among numbers, booleans or named `options`."""
    named = set(map(normal_form, options))
    forms = {cell: normal_form(cell) for cell in set(cells) if cell}
    absent = [cell for cell, form in forms.items() if cell.casefold() in MISSING and form not in named]
    rest = [form for cell, form in forms.items() if cell not in absent]
    closed = all(isinstance(form, Decimal) or form in named for form in rest)
    return np.where(np.isin(cells, absent), "", cells) if closed and (rest or named) else cells


def doubtful(labels: Collection[str], original: Collection[str]) -> set[str]:
    """Those that may stand for no answer: NA or ERROR among words, and any word among numbers."""
    numbers = {label for label in {*labels, *original} if isinstance(normal_form(label), Decimal)}
    if original and numbers.issuperset(original):
        return set(labels) - numbers
    return {label for label in labels if label.casefold() in MISSING or normal_form(label) in FAILURES}


def in_one_spelling(answers: Array, options: Collection[str]) -> Array:
    """Each label as its option is spelt, or else in its commonest spelling. Options are never merged."""
    forms = {answer: normal_form(answer) for answer, _ in Counter(answers.flat).most_common()}
    spelling = {form: re.sub(r"^(-?\d+)\.0+$", r"\1", answer) for answer, form in reversed(forms.items())}
    spelling |= {normal_form(option): option for option in options}
    spelt = {answer: answer if answer in options else spelling[form] for answer, form in forms.items()}
    return np.vectorize(spelt.get, [object])(answers)


def require_shared_labels(used: Mapping[str, set[str]], options: Collection[str], name: str) -> None:
    """Refuse an arm in a vocabulary of its own, every answer of which would count as a flip."""
    original = next(iter(used.values()))
    known = set(options).union(*(labels for labels in used.values() if labels & original))
    for arm, labels in used.items():
        if not labels & known and not (len(original) == 1 and _of_one_scale(original | labels)):
            raise InputError(
                f"{name}: the {arm} arm shares no label with the original. It has {listed(labels)}, and the "
                f"original {listed(original)}. Write each label the same way in every arm. If every answer "
                "really did change, say so by adding an empty column p_<option> for each option."
            )


def _of_one_scale(labels: set[str]) -> bool:
    forms = set(map(normal_form, labels))
    letters = all(isinstance(form, str) and len(form) == 1 for form in forms)
    return forms == {"yes", "no"} or letters or all(isinstance(form, Decimal) for form in forms)


def listed(labels: Collection[str]) -> str:
    return ", ".join([f'"{label[:40]}"' for label in sorted(labels)[:5]] + (["…"] if len(labels) > 5 else []))
