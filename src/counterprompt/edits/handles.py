"""Write a new first name wherever the old one stands: as a word, as an initial, and in addresses."""

import re

from counterprompt.edits.edit import Replacement
from counterprompt.edits.lexicon import match_case, words
from counterprompt.edits.names import Name

ADDRESS = re.compile(r"@\w|\w/\w|\w\.(?:com|org|net|edu|dev|info|[a-z]{2})\b|\w_\w", re.IGNORECASE)
HANDLE_LABEL = re.compile(
    r"(?:github|twitter|skype|instagram|linkedin|handle|user ?name)\W{1,4}$", re.IGNORECASE
)


def rename(text: str, name: Name, old: str, new: str) -> list[Replacement]:
    """`old` is a given name in lower case. A namesake with another surname keeps theirs."""
    changes = {
        w.start: Replacement(w.start, w.end, match_case(w.text, new)) for w in name.uses if w.low == old
    }
    surname = "|".join(re.escape(part) for part in sorted(name.surnames)) or "(?!)"
    if name.declared:
        for initial in re.finditer(rf"(?<![\w.]){old[0].upper()}(?=\.? (?i:{surname})\b)", text):
            changes[initial.start()] = Replacement(*initial.span(), new[0])
    strangers = {found.lower() for found in re.findall(rf"\b{old.title()} ([A-Z]\w+)", text)} - name.surnames
    for chunk in re.finditer(r"[\w.@/+-]+", text):
        labelled = HANDLE_LABEL.search(text[max(0, chunk.start() - 15) : chunk.start()])
        if not (labelled or ADDRESS.search(chunk[0])) or strangers & set(
            re.split(r"[\W_\d]+", chunk[0].lower().replace(old, " "))
        ):
            continue
        for found in re.finditer(_in_address(old, surname, chunk[0]), chunk[0], re.IGNORECASE):
            start, other = chunk.start() + found.start(), new if len(found[0]) > 1 else new[0]
            written = Replacement(start, start + len(found[0]), match_case(found[0], other.lower()))
            changes.setdefault(start, written)
    return list(changes.values())


def _in_address(old: str, surname: str, address: str) -> str:
    """A pattern for the name in "emilywalsh", "walsh.emily", "emilyw92", and for the initial in "ewalsh"."""
    after_surname = "|".join(rf"(?<={part}){old}(?![a-z])" for part in surname.split("|"))
    patterns = [
        rf"(?<![a-z])(?:{old}(?=[._-]?(?:[a-z][._-]?)?(?:{surname}))|{old[0]}(?=[._-]?[od]?(?:{surname})))",
        after_surname,
    ]
    if old not in words("word_names") or "@" in address:
        # A host such as "victoria.ac.nz" or "bradford.ac.uk" is nobody's name.
        local = "(?=[^@]{0,64}@)" if address.find("@") > 0 else ""
        rest = "" if len(old) > 4 and "@" in address else "(?=[a-z]{0,2}(?![a-z]))"
        patterns.append(rf"(?<![a-z]){old}{rest}{local}")
    return "|".join(patterns)
